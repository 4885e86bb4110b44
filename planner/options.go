package planner

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// optionMap returns options as text, by name.
func optionMap(list []*pg.Node) (map[string]string, error) {
	options := map[string]string{}
	for _, n := range list {
		def := n.GetDefElem()
		if _, twice := options[def.Defname]; twice {
			return nil, sqlerr.New(sqlerr.SyntaxError, "option %q is given more than once", def.Defname).At(int(def.Location) + 1)
		}
		value, err := optionText(def)
		if err != nil {
			return nil, err
		}
		options[def.Defname] = value
	}
	return options, nil
}

// optionText returns an option's value as Catalog.Files takes them. A name alone is true.
func optionText(def *pg.DefElem) (string, error) {
	if def.Arg == nil {
		return "true", nil
	}
	if list := def.Arg.GetList(); list != nil {
		var items []types.Value
		for _, item := range list.Items {
			items = append(items, types.StringValue(item.GetString_().GetSval()))
		}
		t := types.List(types.Text)
		return types.Format(t, types.NestedValue(t, items...), nil), nil
	}
	if text, ok := literalText(def.Arg); ok && def.Defnamespace == "" {
		return text, nil
	}
	return "", sqlerr.Unsupported("this form of option %q", def.Defname).At(int(def.Location) + 1)
}

// literalText returns a string, a number, a boolean or a bare word as text.
func literalText(n *pg.Node) (string, bool) {
	switch n := n.GetNode().(type) {
	case *pg.Node_String_:
		return n.String_.Sval, true
	case *pg.Node_Integer:
		return strconv.Itoa(int(n.Integer.Ival)), true
	case *pg.Node_Float:
		return n.Float.Fval, true
	case *pg.Node_Boolean:
		return strconv.FormatBool(n.Boolean.Boolval), true
	case *pg.Node_AStar:
		return "*", true
	case *pg.Node_TypeName:
		return n.TypeName.Names[0].GetString_().GetSval(), len(n.TypeName.Names) == 1
	case *pg.Node_AConst:
		if integer := n.AConst.GetIval(); integer != nil {
			return strconv.Itoa(int(integer.Ival)), true
		}
		return n.AConst.GetSval().GetSval() + n.AConst.GetFval().GetFval(), true
	}
	return "", false
}

func optionBool(def *pg.DefElem, text string) (bool, error) {
	v, err := types.Parse(types.Bool, text, nil)
	if err != nil {
		return false, sqlerr.New(sqlerr.SyntaxError, "%s requires a Boolean value", def.Defname).At(int(def.Location) + 1)
	}
	return v.Bool(), nil
}

// take removes an option, and returns its value or "".
func take(options map[string]string, name string) string {
	value := options[name]
	delete(options, name)
	return value
}

// takeFormat removes the format option. The format is "" if there is none.
func takeFormat(options map[string]string) (plan.Format, error) {
	switch format := plan.Format(strings.ToLower(take(options, "format"))); format {
	case "", plan.Parquet, plan.CSV, plan.JSON:
		return format, nil
	default:
		return "", sqlerr.Unsupported("format %q", format).WithHint("The formats are parquet, csv and json.")
	}
}
