package catalog

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// maxTableTriggers bounds the triggers of one table.
const maxTableTriggers = 16

// A Trigger is a function that sees a native table's new rows. Its JSON is a stored format.
type Trigger struct {
	Name  string       `json:"name"`
	Table plan.TableID `json:"table"`
	// Birth tells it from an earlier one of its name.
	Birth    string `json:"birth"`
	After    bool   `json:"after,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	// Function is the function's key, and Columns its arguments.
	Function string         `json:"function"`
	Columns  []plan.FieldID `json:"columns"`
	// Into is 0 unless it emits rows, which have values for that table's IntoColumns.
	Into        plan.TableID   `json:"into,omitempty"`
	IntoColumns []plan.FieldID `json:"into_columns,omitempty"`
}

// triggerCode is the part of a userFunction that returns trigger. It is a stored format.
type triggerCode struct {
	// Params and Emits are as the manifest names types.
	Params     []string `json:"params"`
	Emits      []string `json:"emits,omitempty"`
	Stateful   bool     `json:"stateful,omitempty"`
	Optimistic bool     `json:"optimistic,omitempty"`
}

// fits reports whether the triggers of c can have other in its place. Either may be nil.
func (c *triggerCode) fits(other *triggerCode) bool {
	if c == nil || other == nil {
		return c == other
	}
	return slices.Equal(c.Params, other.Params) && slices.Equal(c.Emits, other.Emits)
}

func newTriggerCode(command *planner.CreateFunction, entry wasm.Entry) (*triggerCode, error) {
	if entry.Kind != wasm.Trigger || len(entry.Params) == 0 {
		return nil, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module has %.300s, and not a trigger that takes columns", entry)
	}
	return &triggerCode{entry.Params, entry.Emits(), command.Stateful, command.Optimistic}, nil
}

var triggers = Kind[*Trigger]("trigger") // by triggerKey

func triggerKey(table plan.TableID, name string) string { return tableKey(table) + separator + name }

func (t *Trigger) ref() Ref { return triggers.Ref(triggerKey(t.Table, t.Name)) }

// AllTriggers yields those of every table.
func (s *State) AllTriggers() iter.Seq2[string, *Trigger] { return triggers.All(s) }

// Triggers returns those of a table, disabled ones too, in the order in which they fire.
func (s *State) Triggers(table plan.TableID) []*Trigger {
	var before, after []*Trigger
	for _, t := range triggers.Within(s, triggerKey(table, "")) {
		if t.After {
			after = append(after, t)
		} else {
			before = append(before, t)
		}
	}
	return append(before, after...)
}

// TriggerNamed returns the trigger that has a cluster.TriggerName, or nil.
func (s *State) TriggerNamed(full string) *Trigger {
	schema, table, name, _ := cluster.SplitTriggerName(full)
	if on := s.TableNamed(planner.Name{Schema: schema, Name: table}); on != nil {
		t, _ := triggers.Get(s, triggerKey(on.ID, name))
		return t
	}
	return nil
}

// Instance returns a trigger as workers know it, but for its Home, and the hash of its module.
func (s *State) Instance(t *Trigger) (_ cluster.Trigger, module string) {
	f, _ := functions.Get(s, t.Function)
	table := s.Table(t.Table)
	carriers := func(table *Table, ids []plan.FieldID) (list []types.Type) {
		for _, id := range ids {
			list = append(list, function.Carrier(table.Columns[table.position(id)].Type))
		}
		return list
	}
	code := fmt.Appendf(nil, "%s %s %q %v %v", t.Birth, f.Extern.Module, f.Entry, f.Extern.Limits, *f.Trigger)
	return cluster.Trigger{
		Name: cluster.TriggerName(table.Schema, table.Name, t.Name), Revision: wasm.HashOf(code)[:24], Entry: f.Entry, Limits: f.Extern.Limits,
		Params: carriers(table, t.Columns), Emits: carriers(s.Table(t.Into), t.IntoColumns),
		After: t.After, Stateful: f.Trigger.Stateful, Optimistic: f.Trigger.Optimistic, Active: !t.Disabled,
	}, f.Extern.Module
}

// permitted finds a table that users may change, on which the user must have a privilege.
func (e *Editor) permitted(written planner.Name, privilege access.Privilege, action string) (*Table, error) {
	name, err := e.Find(written, "relation")
	if err != nil {
		return nil, err
	}
	if !e.May(e.Rights, privilege, objectOf(name)) {
		return nil, access.Denied("for table %s", name.Name).WithHint("It takes the %s privilege.", privilege)
	}
	return e.writable(name, action)
}

func (e *Editor) createTrigger(command *planner.CreateTrigger) error {
	table, err := e.permitted(command.Table, access.Trigger, "put a trigger on")
	if err != nil {
		return err
	}
	t := &Trigger{Name: command.Name, Table: table.ID, After: command.After}
	if err := e.connect(t, command); err != nil {
		return err
	}
	key := triggerKey(t.Table, t.Name)
	switch old, _ := triggers.Get(e.State, key); {
	case old == nil && len(e.Triggers(t.Table)) >= maxTableTriggers:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d triggers", maxTableTriggers)
	case old == nil:
		t.Birth = rand.Text()
	case !command.Replace:
		return sqlerr.New(sqlerr.DuplicateObject, "trigger %q for relation %q already exists", t.Name, table.Name)
	default:
		if err := e.checkTriggerOwner(old); err != nil {
			return err
		}
		same := *old
		if t.Birth, same.Disabled = old.Birth, false; !reflect.DeepEqual(&same, t) {
			t.Birth = rand.Text()
		}
	}
	needs := []Dependency{{On: TableRef(t.Table), Bond: Follow, Columns: t.Columns, ByID: true}, {On: functions.Ref(t.Function)}}
	if t.Into != 0 {
		needs = append(needs, Dependency{On: TableRef(t.Into), Columns: t.IntoColumns, ByID: true})
	}
	triggers.Put(e.Draft, key, t)
	return e.Tie(t.ref(), Ties{Owner: e.Rights.Name, Needs: needs})
}

// connect gives t its function, and checks the arguments against that.
func (e *Editor) connect(t *Trigger, command *planner.CreateTrigger) error {
	name, err := e.find(command.Function, "function", func(name planner.Name) bool { return e.function(name) != nil })
	switch {
	case sqlerr.CodeOf(err) == sqlerr.UndefinedTable:
		return sqlerr.New(sqlerr.UndefinedFunction, "function %s() does not exist", command.Function)
	case err != nil:
		return err
	case !e.mayCall(e.Rights, name):
		return access.Denied("for function %s", name.Name)
	case e.function(name).Trigger == nil:
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "function %s must return type trigger", name.Name)
	}
	code, table := e.function(name).Trigger, e.Table(t.Table)
	if t.Function = keyOfName(name); len(command.Arguments) != len(code.Params)+min(len(code.Emits), 1) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "the arguments of %s must name %s", name.Name, code.signature())
	}
	for i, carrier := range code.Params {
		at := table.index(command.Arguments[i])
		if at < 0 {
			return table.noColumn(command.Arguments[i])
		}
		if slices.Contains(t.Columns, table.Columns[at].ID) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", command.Arguments[i])
		}
		if t.Columns = append(t.Columns, table.Columns[at].ID); !carries(carrier, table.Columns[at]) {
			return table.misfit(at, name, carrier)
		}
	}
	if len(code.Emits) == 0 {
		return nil
	}
	return e.connectOutput(t, name, command.Arguments[len(code.Params)], code.Emits)
}

func (e *Editor) connectOutput(t *Trigger, function planner.Name, written string, emits []string) error {
	name, ok := bind.ParseRelationName(written)
	if !ok {
		name = planner.Name{Name: written} // such as one whose quotes the grammar has taken off
	}
	into, err := e.permitted(name, access.Insert, "emit rows into")
	switch {
	case err != nil:
		return err
	case len(into.Columns) < len(emits):
		return sqlerr.New(sqlerr.DatatypeMismatch, "%s emits %d columns, and table %s has %d", function.Name, len(emits), into.Name, len(into.Columns))
	case e.leadsTo(into.ID, t.Table, map[plan.TableID]bool{}):
		return sqlerr.New(sqlerr.InvalidRecursion, "the rows that trigger %q emits into %s would come back to its own table", t.Name, into.Name)
	}
	for i, carrier := range emits {
		if t.Into, t.IntoColumns = into.ID, append(t.IntoColumns, into.Columns[i].ID); !carries(carrier, into.Columns[i]) {
			return into.misfit(i, function, carrier)
		}
	}
	return nil
}

// leadsTo reports whether triggers, enabled or not, can take rows from one table to another.
func (s *State) leadsTo(from, to plan.TableID, seen map[plan.TableID]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(s.Triggers(from), func(t *Trigger) bool { return t.Into != 0 && s.leadsTo(t.Into, to, seen) })
}

func carries(carrier string, c Column) bool {
	return !c.Type.IsNested() && wasm.TypeName(function.Carrier(c.Type)) == carrier
}

func (t *Table) misfit(column int, function planner.Name, carrier string) error {
	c := t.Columns[column]
	return sqlerr.New(sqlerr.DatatypeMismatch, "%s is of type %s, where %s has %.40s", t.describeColumn(c), c.Type, function.Name, carrier)
}

func (c *triggerCode) signature() string {
	text := "columns of (" + strings.Join(c.Params, ", ") + ")"
	if len(c.Emits) > 0 {
		text += ", then a table for (" + strings.Join(c.Emits, ", ") + ")"
	}
	return text
}

// checkTriggerOwner admits the owner of the table too.
func (e *Editor) checkTriggerOwner(t *Trigger) error {
	if e.Rights.Has(e.Ties(t.ref()).Owner) {
		return nil
	}
	return e.CheckOwner(e.Table(t.Table).QualifiedName())
}

func (s *State) findTrigger(table planner.Name, name string) (t *Trigger, err error) {
	if on := s.TableNamed(table); on != nil {
		t, _ = triggers.Get(s, triggerKey(on.ID, name))
	}
	if t == nil {
		err = sqlerr.New(sqlerr.UndefinedObject, "trigger %q for table %q does not exist", name, table.Name)
	}
	return t, err
}

func (e *Editor) dropTrigger(command *planner.DropTrigger) error {
	table, err := e.Find(command.Table, "relation")
	t, absent := e.findTrigger(table, command.Name)
	switch {
	case command.IfExists && (IsMissing(err) || err == nil && absent != nil):
		return nil
	case err != nil || absent != nil:
		return cmp.Or(err, absent)
	}
	if err := e.checkTriggerOwner(t); err != nil {
		return err
	}
	return e.Drop(false, t.ref())
}

func (e *Editor) switchTriggers(command *planner.SwitchTriggers) error {
	name, ok, err := e.alterable(command.AlterTarget)
	if !ok {
		return err
	}
	table, err := e.writable(name, "switch the triggers of")
	if err != nil {
		return err
	}
	for _, each := range command.Switches {
		if _, err := e.findTrigger(name, each.Name); err != nil && each.Name != "" {
			return err
		}
		for _, old := range e.Triggers(table.ID) {
			if t := *old; each.Name == "" || each.Name == t.Name {
				t.Disabled = !each.Enable
				triggers.Put(e.Draft, triggerKey(t.Table, t.Name), &t)
			}
		}
	}
	return nil
}
