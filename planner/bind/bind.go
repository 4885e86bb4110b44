// Package bind resolves the names and types of a parsed query and builds its
// logical plan, in which subqueries are lateral joins. It is not a supported API.
package bind
