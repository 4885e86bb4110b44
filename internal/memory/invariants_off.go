//go:build !race && !invariants

package memory

const scrambleFreed = false
