//go:build race || invariants

package memory

// scrambleFreed makes a use after Free give wrong answers at once.
const scrambleFreed = true
