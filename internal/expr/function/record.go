package function

import (
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func records() []definition {
	return []definition{
		def("row(any?...) record", "`ROW(…)`, whose members are named f1, f2 and so on.", appending(appendMembers)).typed(typeRow).with(SeesNulls).safe(),
		def("field(record, text) any", "`(record).name`.", selectField).typed(typeField).safe(),
	}
}

func typeRow(c *Call) error {
	fields := make([]types.Field, len(c.Args))
	for i, t := range c.Args {
		fields[i] = types.Field{Name: "f" + strconv.Itoa(i+1), Type: t}
	}
	c.Result = types.Struct(fields...)
	return nil
}

func fieldIndex(c *Call) int {
	name, ok := c.constant(1)
	return slices.IndexFunc(c.Args[0].Fields(), func(f types.Field) bool { return ok && f.Name == name.Str() })
}

func typeField(c *Call) error {
	i := fieldIndex(c)
	if i < 0 {
		name, _ := c.constant(1)
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q not found in data type %s", name.Str(), c.Args[0])
	}
	c.Result = c.Args[0].Fields()[i].Type
	return nil
}

func selectField(c *Call) Kernel {
	n := int64(fieldIndex(c)) + 1
	return perRow(func(c *Call, a row) (types.Value, error) { return member(c.Args[0], a.str(0), n), nil })(c)
}
