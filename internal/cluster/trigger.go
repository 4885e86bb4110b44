package cluster

import (
	"context"
	"regexp"
	"strings"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
)

// Triggers are those that a worker has been sent. A call about one that it lacks fails with 42704.
type Triggers interface {
	// CreateTrigger compiles a trigger's module, in the place of any earlier. The state of a
	// stateful one lasts if its Revision and its Home are as they were.
	CreateTrigger(ctx context.Context, trigger Trigger, module []byte) error
	// ActivateTrigger turns it on or off. Its state lasts.
	ActivateTrigger(ctx context.Context, name string, active bool) error
	// MoveTrigger gives a stateful one another home, where it starts afresh.
	MoveTrigger(ctx context.Context, name string, home Home) error
	// DropTrigger forgets it.
	DropTrigger(ctx context.Context, name string) error
	// FireTrigger runs it on this worker. It fails with 42704 unless the trigger is as the
	// request describes, is active and, if it is stateful, has its home here.
	FireTrigger(ctx context.Context, request Firing) (Fired, error)
}

// A Trigger is what a worker knows of one.
type Trigger struct {
	// Name is from TriggerName. Revision changes whenever a field but Active and Home does.
	Name, Revision string
	// Entry is its name in the module.
	Entry  string
	Limits function.Limits
	// Params and Emits are the types of the columns that it takes and emits, among those
	// that function.Carrier gives.
	Params, Emits               []types.Type
	After, Stateful, Optimistic bool

	Active bool
	Home   Home
}

// A Home is where a stateful trigger lives.
type Home struct {
	// Address is the worker's Registration.DataNode.
	Address string
	// Tenure is new with each move, so that a worker that missed one cannot go on with an old state.
	Tenure string
}

// A Firing is a batch of rows for a trigger.
type Firing struct {
	Name string
	// Revision may be "" for any.
	Revision string
	After    bool
	// Tablet is a TsBlock of up to vector.MaxRows rows, in the types of Params.
	Tablet []byte
}

// Fired is what a trigger made of a batch.
type Fired struct {
	// Columns are those of the module's result, each a TsBlock, or empty if it has no rows.
	Columns [][]byte
	// Failure is set instead if it rejected a row, or failed. Ignore says that the insert goes on.
	Failure error
	Ignore  bool
}

// TriggerName joins the three with dots, and puts in double quotes any that needs them.
func TriggerName(schema, table, trigger string) string {
	words := []string{schema, table, trigger}
	for i, word := range words {
		if strings.ContainsAny(word, ".\"\r\n") {
			words[i] = sqltext.Name(word)
		}
	}
	return strings.Join(words, ".")
}

// triggerWord is one part of a TriggerName, quoted or bare.
const triggerWord = `("(?:[^"]|"")*"|[^."]*)`

var triggerWords = regexp.MustCompile(`^` + triggerWord + `\.` + triggerWord + `\.` + triggerWord + `$`)

// SplitTriggerName undoes TriggerName.
func SplitTriggerName(name string) (schema, table, trigger string, ok bool) {
	match := triggerWords.FindStringSubmatch(name)
	if match == nil {
		return "", "", "", false
	}
	words := match[1:]
	for i, word := range words {
		if strings.HasPrefix(word, `"`) {
			words[i] = strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
		}
	}
	if TriggerName(words[0], words[1], words[2]) != name {
		return "", "", "", false
	}
	return words[0], words[1], words[2], true
}
