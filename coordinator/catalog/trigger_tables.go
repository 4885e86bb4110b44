package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

func (t *Trigger) timing() string {
	if t.After {
		return "AFTER"
	}
	return "BEFORE"
}

func spell(words ...string) string {
	for i, word := range words {
		words[i] = planner.FormatNames(word)
	}
	return strings.Join(words, ".")
}

// triggerArguments are as CREATE TRIGGER would now have to give them.
func (s *State) triggerArguments(t *Trigger) (arguments []string) {
	table := s.Table(t.Table)
	for _, id := range t.Columns {
		arguments = append(arguments, table.Columns[table.position(id)].Name)
	}
	if into := s.Table(t.Into); into != nil {
		arguments = append(arguments, spell(into.Schema, into.Name))
	}
	return arguments
}

// TriggersTable is system.triggers, which lists those of the tables that a user may use. home
// returns the worker of a stateful one, by its cluster.TriggerName, or "".
func (c *Catalog) TriggersTable(user string, home func(name string) string) Computed {
	fields := slices.Concat(TextFields("schema_name", "table_name", "name", "timing", "function_name", "owner"),
		Fields(types.List(types.Text), "arguments"), Fields(types.Bool, "enabled", "stateful", "optimistic"), TextFields("datanode"))
	return Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		s := c.State()
		rights := s.Policy().Rights(user)
		for _, t := range s.AllTriggers() {
			table := s.Table(t.Table)
			if !s.mayUse(rights, table.QualifiedName()) {
				continue
			}
			instance, _ := s.Instance(t)
			worker := types.Null
			if name := home(instance.Name); instance.Stateful && name != "" {
				worker = types.StringValue(name)
			}
			rows = append(rows, append(TextRow(table.Schema, table.Name, t.Name, t.timing(), nameOfKey(t.Function).String(), s.Ties(t.ref()).Owner),
				types.NestedValue(types.List(types.Text), TextRow(s.triggerArguments(t)...)...),
				types.BoolValue(instance.Active), types.BoolValue(instance.Stateful), types.BoolValue(instance.Optimistic), worker))
		}
		return rows, nil
	}}
}

func (s *Snapshot) hasTriggers(c class) bool {
	return c.table != nil && len(s.state.Triggers(c.table.ID)) > 0
}

// pgTrigger also serves pg_get_triggerdef.
func (s *Snapshot) pgTrigger(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) (records []record) {
		if c.table == nil {
			return nil
		}
		for i, t := range s.state.Triggers(c.table.ID) {
			kind, enabled, arguments := planner.TriggerOnRow|planner.TriggerOnInsert, "O", s.state.triggerArguments(t)
			if !t.After {
				kind |= planner.TriggerBefore
			}
			if t.Disabled {
				enabled = "D"
			}
			for i, argument := range arguments {
				arguments[i] = sqltext.Literal(argument)
			}
			function := nameOfKey(t.Function)
			records = append(records, record{
				"oid": c.oid*maxTableTriggers + int64(i), "tgrelid": c.oid, "tgname": t.Name, "tgtype": kind, "tgenabled": enabled, "tgnargs": len(arguments),
				"definition": fmt.Sprintf("CREATE TRIGGER %s %s INSERT ON %s FOR EACH ROW EXECUTE FUNCTION %s(%s)",
					spell(t.Name), t.timing(), spell(c.Schema, c.Name.Name), spell(function.Schema, function.Name), strings.Join(arguments, ", ")),
			})
		}
		return records
	})
}
