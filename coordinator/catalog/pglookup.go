package catalog

import (
	"context"
	"strings"

	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/planner"
)

func (s *Snapshot) lookupPath(context.Context) ([]record, error) {
	return []record{
		{"implicit": false, "schemas": TextRow(s.effectivePath(false)...)},
		{"implicit": true, "schemas": TextRow(s.effectivePath(true)...)},
	}, nil
}

func (s *Snapshot) lookupClasses(ctx context.Context) ([]record, error) {
	return s.eachClassAndType(ctx, func(c class) []record {
		return []record{{"oid": c.oid, "schema": c.Schema, "name": c.Name.Name, "visible": c.visible, "definition": s.definitionOf(c)}}
	})
}

// lookupClassNames has each way in which quotes may be put on a relation's name.
func (s *Snapshot) lookupClassNames(ctx context.Context) ([]record, error) {
	return s.eachClassAndType(ctx, func(c class) (records []record) {
		names, prefixes := []string{sqltext.Name(c.Name.Name)}, []string{c.Schema + ".", sqltext.Name(c.Schema) + "."}
		if planner.FormatNames(c.Name.Name) == c.Name.Name {
			names = append(names, c.Name.Name)
		}
		if c.visible {
			prefixes = append(prefixes, "")
		}
		for _, prefix := range prefixes {
			for _, name := range names {
				records = append(records, record{"name": prefix + name, "oid": c.oid})
			}
		}
		return records
	})
}

// lookupSizes has the bytes of each table, and leaves out one that cannot be read.
func (s *Snapshot) lookupSizes(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		var bytes int64
		if c.table != nil {
			bytes = s.state.Usage(c.table.ID).Bytes
		} else if c.kind == "r" {
			relation, err := s.Relation(ctx, c.Name)
			if err != nil || relation == nil {
				return nil
			}
			for _, file := range relation.Table.Files {
				bytes += file.Size
			}
		}
		return []record{{"oid": c.oid, "bytes": bytes}}
	})
}

func isLookup(name string) bool { return strings.HasPrefix(name, lookupPrefix) }
