// Package json reads and writes JSON Lines. It is not a supported API.
package json
