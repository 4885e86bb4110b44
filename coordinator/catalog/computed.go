package catalog

import (
	"context"

	"github.com/querndb/quern/internal/types"
)

// Computed is a table whose rows are worked out when a statement names it.
type Computed struct {
	Fields []types.Field
	Rows   func(context.Context) ([][]types.Value, error)
}

// TextFields returns columns of text.
func TextFields(names ...string) []types.Field { return Fields(types.Text, names...) }

// Fields returns columns of one type.
func Fields(t types.Type, names ...string) []types.Field {
	fields := make([]types.Field, len(names))
	for i, name := range names {
		fields[i] = types.Field{Name: name, Type: t}
	}
	return fields
}

// TextRow returns a row of text.
func TextRow(values ...string) []types.Value {
	row := make([]types.Value, len(values))
	for i, value := range values {
		row[i] = types.StringValue(value)
	}
	return row
}

// TextOrNull returns text as a value, and NULL for "".
func TextOrNull(text string) types.Value {
	if text == "" {
		return types.Null
	}
	return types.StringValue(text)
}
