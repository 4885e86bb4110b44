package duck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/bench/internal/answer"
)

// Answer works out every right result of a query.
//
// Rows that tie under ORDER BY may come in any order, and LIMIT may keep any of
// those that tie at the cut. To find the ties, Answer edits the query's syntax
// tree so that it also returns its sort keys and reads on past its limit. A
// query with OFFSET keeps its limit, and so must not tie at either end.
func (db *DB) Answer(ctx context.Context, query string) (*answer.Answer, error) {
	plain, err := db.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	for i, kind := range plain.Kinds {
		if kind == answer.Double && strings.Contains(strings.ToLower(query), "round(") {
			plain.Kinds[i] = answer.Rounded
		}
	}
	tree, err := db.parse(ctx, query)
	if err != nil {
		return nil, err
	}
	root := tree.list("statements")[0].child("node")
	limit := root.modifier("LIMIT_MODIFIER")
	count := len(plain.Rows)
	cut := count > 0 && limit["offset"] == nil && limit.child("limit").integer() == count
	keys, err := root.exposeSortKeys(plain.Names)
	if err != nil {
		return nil, err
	}
	if !cut && len(keys) == 0 {
		return answer.Unordered(plain.Kinds, plain.Rows), nil
	}
	for extra := 1000; ; extra *= 100 {
		if cut {
			limit.child("limit").child("literal")["text"] = strconv.Itoa(count + extra)
		}
		keyed, err := db.run(ctx, tree)
		if err != nil {
			return nil, fmt.Errorf("with its sort keys selected: %w", err)
		}
		ties, taken := groupTies(keyed, keys, len(plain.Names), count)
		if taken < count+extra {
			a := &answer.Answer{Kinds: plain.Kinds, Count: count, Ties: ties}
			if err := a.Check(plain.Rows); err != nil {
				return nil, fmt.Errorf("DuckDB gives two different answers: %w", err)
			}
			return a, nil
		}
	}
}

// groupTies cuts rows to width and groups them by equal keys, until a group
// ends at or after count rows. It also returns how many rows it took.
func groupTies(r *Result, keys []int, width, count int) (ties [][]answer.Row, taken int) {
	for i, row := range r.Rows {
		differs := func(k int) bool { return !r.Kinds[k].Equal(r.Rows[i-1][k], row[k]) }
		if i == 0 || slices.ContainsFunc(keys, differs) {
			if i >= count {
				return ties, i
			}
			ties = append(ties, nil)
		}
		ties[len(ties)-1] = append(ties[len(ties)-1], row[:width])
	}
	return ties, len(r.Rows)
}

func (db *DB) parse(ctx context.Context, query string) (node, error) {
	var text string
	if err := db.conn.QueryRowContext(ctx, "SELECT json_serialize_sql("+Quote(query)+")::varchar").Scan(&text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // positions use all 64 bits
	var tree node
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	if len(tree.list("statements")) != 1 {
		return nil, errors.New("not a single SELECT statement")
	}
	return tree, nil
}

func (db *DB) run(ctx context.Context, tree node) (*Result, error) {
	text, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	var query string
	if err := db.conn.QueryRowContext(ctx, "SELECT json_deserialize_sql("+Quote(string(text))+")").Scan(&query); err != nil {
		return nil, err
	}
	return db.Query(ctx, query)
}

// A node is part of DuckDB's syntax tree. A missing part is nil and reads as empty.
type node map[string]any

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) list(key string) (nodes []node) {
	items, _ := n[key].([]any)
	for _, item := range items {
		child, _ := item.(map[string]any)
		nodes = append(nodes, child)
	}
	return nodes
}

func (n node) modifier(kind string) node {
	for _, m := range n.list("modifiers") {
		if m["type"] == kind {
			return m
		}
	}
	return nil
}

// integer returns the value of an integer literal, or 0 for any other expression.
func (n node) integer() int {
	text, _ := n.child("literal")["text"].(string)
	value, _ := strconv.Atoi(text)
	return value
}

// exposeSortKeys returns the output column of each ORDER BY key, first adding
// to the select list the keys that are not among names.
func (n node) exposeSortKeys(names []string) (keys []int, err error) {
	width := len(names)
	for _, order := range n.modifier("ORDER_MODIFIER").list("orders") {
		key := order.child("expression")
		selected, isSelect := n["select_list"].([]any)
		column := key.integer() - 1
		if path, _ := key["column_names"].([]any); len(path) == 1 || (len(path) > 1 && !isSelect) {
			name := fmt.Sprint(path[len(path)-1])
			column = slices.IndexFunc(names, func(s string) bool { return strings.EqualFold(s, name) })
		}
		if column < 0 {
			if !isSelect {
				return nil, errors.New("a set operation is ordered by something other than its columns")
			}
			n["select_list"] = append(selected, key)
			column = width
			width++
		}
		keys = append(keys, column)
	}
	return keys, nil
}
