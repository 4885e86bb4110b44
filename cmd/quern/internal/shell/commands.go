package shell

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const help = `Statements end with a semicolon. Tab completes, Ctrl-R searches the history,
Ctrl-C cancels, and Ctrl-D leaves.

  \d                  list tables and views
  \d NAME             show a table's columns; also \d read_csv('file') and \d (query)
  \dt, \dv, \dn       list tables, views, schemas
  \dm, \df, \du       list materialized views, functions, roles
  \format NAME        print as table, csv or json
  \null TEXT          print NULL as TEXT
  \timing [on|off]    print each statement's time
  \x [on|off]         print a line for each value
  \?                  show this
  \q                  leave

SHOW ALL lists the settings. EXPLAIN ANALYZE shows where a query's time went.
`

var commandNames = []string{`\d`, `\df`, `\dm`, `\dn`, `\dt`, `\du`, `\dv`, `\format`, `\null`, `\q`, `\timing`, `\x`}

func (s *Shell) command(ctx context.Context, line string) (err error) {
	name, argument, _ := strings.Cut(strings.TrimSuffix(line, ";"), " ")
	argument = strings.TrimSpace(argument)
	switch name {
	case `\q`, `\quit`:
		return errQuit
	case `\?`, `\h`, `\help`:
		_, err = fmt.Fprint(s.Out, help)
	case `\d`, `\d+`, `\dt`, `\dv`, `\dn`, `\dm`, `\df`, `\du`:
		if err = s.describe(ctx, name, argument); err != nil {
			unplaced := *sqlerr.From(err) // its position is in text that the user did not write
			unplaced.Position = 0
			err = &unplaced
		}
	case `\format`:
		if !slices.Contains(Formats, argument) {
			return sqlerr.New(sqlerr.InvalidParameterValue, `\format takes one of %s`, strings.Join(Formats, ", "))
		}
		s.Format = argument
	case `\null`:
		s.Null = argument
	case `\timing`:
		err = s.toggle(&s.Timer, "Timing", argument)
	case `\x`:
		err = s.toggle(&s.Expanded, "Expanded display", argument)
	default:
		err = sqlerr.New(sqlerr.SyntaxError, "unknown command %s", name).WithHint(`\? lists the commands.`)
	}
	return err
}

func (s *Shell) toggle(choice *bool, label, argument string) error {
	switch {
	case argument == "" && *choice:
		argument = "off"
	case argument == "":
		argument = "on"
	case argument != "on" && argument != "off":
		return sqlerr.New(sqlerr.InvalidParameterValue, "%q is neither on nor off", argument)
	}
	*choice = argument == "on"
	fmt.Fprintf(s.Err, "%s is %s.\n", label, argument)
	return nil
}

const builtInSchemas = "('information_schema', 'pg_catalog', 'system')"

func (s *Shell) describe(ctx context.Context, command, argument string) error {
	const relations = `SELECT CASE table_schema WHEN current_schema THEN '' ELSE table_schema || '.' END || table_name AS name,
		lower(replace(table_type, 'BASE ', '')) AS type FROM information_schema.tables
		WHERE table_schema NOT IN ` + builtInSchemas + ` AND table_type LIKE %s
		AND (table_name LIKE %[2]s OR table_schema || '.' || table_name LIKE %[2]s AND strpos(%[2]s, '.') > 0) ORDER BY 1`
	pattern := sqltext.Literal(strings.ReplaceAll(argument, "*", "%"))
	if argument == "" {
		pattern = "'%'"
	}
	switch {
	case command == `\dn`:
		return s.execute(ctx, `SELECT schema_name AS name FROM information_schema.schemata WHERE schema_name LIKE `+pattern+` ORDER BY 1`)
	case command == `\dm`:
		return s.execute(ctx, `SELECT schema_name, name, mode, state FROM system.materialized_views WHERE name LIKE `+pattern+` ORDER BY 1, 2`)
	case command == `\df`:
		return s.execute(ctx, `SELECT schema_name, name, kind, parameters, result FROM system.functions WHERE name LIKE `+pattern+` ORDER BY 1, 2`)
	case command == `\du`:
		return s.execute(ctx, `SELECT * FROM system.roles WHERE name LIKE `+pattern+` ORDER BY name`)
	case command == `\dt`:
		return s.execute(ctx, fmt.Sprintf(relations, "'BASE TABLE'", pattern))
	case command == `\dv`:
		return s.execute(ctx, fmt.Sprintf(relations, "'%VIEW'", pattern))
	case argument == "":
		return s.execute(ctx, fmt.Sprintf(relations, "'%'", pattern))
	}
	var shape collector
	if _, err := s.Session.Execute(ctx, "SELECT * FROM "+argument+" LIMIT 0", &shape); err != nil {
		return err
	}
	listing := vector.NewBatch([]types.Type{types.Text, types.Text})
	for _, column := range shape.columns {
		listing.Rows++
		listing.Columns[0].AppendValue(types.StringValue(column.Name))
		listing.Columns[1].AppendValue(types.StringValue(column.Type.String()))
	}
	out := &output{shell: s, hideProgress: func() {}}
	if err := out.Begin([]types.Field{{Name: "column", Type: types.Text}, {Name: "type", Type: types.Text}}, time.UTC); err != nil {
		return err
	}
	return out.end(out.Write(listing))
}

// A collector keeps a result's columns, and the text in the first of them.
type collector struct {
	columns []types.Field
	values  []string
}

func (c *collector) Begin(columns []types.Field, _ *time.Location) error {
	c.columns = columns
	return nil
}

func (c *collector) Write(b *vector.Batch) error {
	for row := range b.Rows {
		c.values = append(c.values, b.Columns[0].Value(row).Str())
	}
	return nil
}
