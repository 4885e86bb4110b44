package flightsql

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	schemas "github.com/apache/arrow/go/v15/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// The catalog calls are queries of information_schema, so they show what the user may see.
// A NULL parameter filters nothing.
const (
	schemasQuery = `SELECT catalog_name, schema_name FROM information_schema.schemata
		WHERE coalesce(catalog_name = $1, true) AND coalesce(schema_name LIKE $2, true) ORDER BY 2`
	tablesQuery = `SELECT table_catalog, table_schema, table_name,
		CASE WHEN table_schema IN ('information_schema', 'pg_catalog', 'system') THEN 'SYSTEM TABLE' WHEN table_type LIKE '%VIEW' THEN 'VIEW' ELSE 'TABLE' END
		FROM information_schema.tables
		WHERE coalesce(table_catalog = $1, true) AND coalesce(table_schema LIKE $2, true) AND coalesce(table_name LIKE $3, true) ORDER BY 2, 3`
)

type chunks = <-chan flight.StreamChunk

// announce returns the FlightInfo of a call whose ticket is its own command.
func announce(descriptor *flight.FlightDescriptor, schema *arrow.Schema) (*flight.FlightInfo, error) {
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, Schema: flight.SerializeSchema(schema, memory.DefaultAllocator), TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: descriptor.Cmd}}},
	}, nil
}

// answer streams rows, whose values are as JSON has them. The last of a row may be left out.
func answer(schema *arrow.Schema, rows ...[]any) (*arrow.Schema, chunks, error) {
	const rowsPerRecord = 128
	records := make(chan flight.StreamChunk, len(rows)/rowsPerRecord+1)
	defer close(records)
	for part := range slices.Chunk(rows, rowsPerRecord) {
		objects := make([]map[string]any, len(part))
		for i, row := range part {
			objects[i] = map[string]any{}
			for j, value := range row {
				objects[i][schema.Field(j).Name] = value
			}
		}
		text, _ := json.Marshal(objects) // they hold only strings, bytes and numbers
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, bytes.NewReader(text))
		if err != nil {
			return nil, nil, encodeError(err)
		}
		records <- flight.StreamChunk{Data: record}
	}
	return schema, records, nil
}

// textRows runs a query whose parameters and columns are all text.
func textRows(ctx context.Context, sql string, filters ...*string) (rows [][]any, err error) {
	parameters := make([]planner.Parameter, len(filters))
	for i, filter := range filters {
		if parameters[i] = (planner.Parameter{Type: types.Text, Value: types.Null}); filter != nil {
			parameters[i].Value = types.StringValue(*filter)
		}
	}
	statement, err := sessionOf(ctx).Prepare(ctx, sql, parameters...)
	if err != nil {
		return nil, encodeError(err)
	}
	_, err = statement.Run(ctx, func(_ context.Context, b *vector.Batch) error {
		for i := range b.Rows {
			var row []any
			for _, column := range b.Columns {
				row = append(row, column.Value(i).Str())
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, encodeError(err)
}

func (*commands) GetFlightInfoCatalogs(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.Catalogs)
}

func (*commands) DoGetCatalogs(context.Context) (*arrow.Schema, chunks, error) {
	return answer(schemas.Catalogs, []any{bind.DatabaseName})
}

func (*commands) GetFlightInfoSchemas(_ context.Context, _ arrowsql.GetDBSchemas, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.DBSchemas)
}

func (*commands) DoGetDBSchemas(ctx context.Context, command arrowsql.GetDBSchemas) (*arrow.Schema, chunks, error) {
	rows, err := textRows(ctx, schemasQuery, command.GetCatalog(), command.GetDBSchemaFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	return answer(schemas.DBSchemas, rows...)
}

func (*commands) GetFlightInfoTableTypes(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.TableTypes)
}

func (*commands) DoGetTableTypes(context.Context) (*arrow.Schema, chunks, error) {
	return answer(schemas.TableTypes, []any{"SYSTEM TABLE"}, []any{"TABLE"}, []any{"VIEW"})
}

func tablesSchema(command arrowsql.GetTables) *arrow.Schema {
	if command.GetIncludeSchema() {
		return schemas.TablesWithIncludedSchema
	}
	return schemas.Tables
}

func (*commands) GetFlightInfoTables(_ context.Context, command arrowsql.GetTables, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, tablesSchema(command))
}

// DoGetTables gives no columns for a table that cannot be read, so that one damaged file
// does not hide every other table.
func (*commands) DoGetTables(ctx context.Context, command arrowsql.GetTables) (*arrow.Schema, chunks, error) {
	rows, err := textRows(ctx, tablesQuery, command.GetCatalog(), command.GetDBSchemaFilterPattern(), command.GetTableNameFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	if wanted := command.GetTableTypes(); len(wanted) > 0 {
		rows = slices.DeleteFunc(rows, func(row []any) bool { return !slices.Contains(wanted, row[3].(string)) })
	}
	for i := 0; command.GetIncludeSchema() && i < len(rows); i++ {
		schema := arrow.NewSchema(nil, nil)
		if statement, err := sessionOf(ctx).Prepare(ctx, "TABLE "+sqltext.Name(rows[i][1].(string))+"."+sqltext.Name(rows[i][2].(string))); err == nil {
			schema = schemaOf(statement)
		}
		rows[i] = append(rows[i], flight.SerializeSchema(schema, memory.DefaultAllocator))
	}
	return answer(tablesSchema(command), rows...)
}

// No table has keys, so the calls about them have no rows.

func (*commands) GetFlightInfoPrimaryKeys(_ context.Context, _ arrowsql.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.PrimaryKeys)
}

func (*commands) DoGetPrimaryKeys(context.Context, arrowsql.TableRef) (*arrow.Schema, chunks, error) {
	return answer(schemas.PrimaryKeys)
}

func (*commands) GetFlightInfoExportedKeys(_ context.Context, _ arrowsql.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.ExportedKeys)
}

func (*commands) DoGetExportedKeys(context.Context, arrowsql.TableRef) (*arrow.Schema, chunks, error) {
	return answer(schemas.ExportedKeys)
}

func (*commands) GetFlightInfoImportedKeys(_ context.Context, _ arrowsql.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.ImportedKeys)
}

func (*commands) DoGetImportedKeys(context.Context, arrowsql.TableRef) (*arrow.Schema, chunks, error) {
	return answer(schemas.ImportedKeys)
}

func (*commands) GetFlightInfoCrossReference(_ context.Context, _ arrowsql.CrossTableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.CrossReference)
}

func (*commands) DoGetCrossReference(context.Context, arrowsql.CrossTableRef) (*arrow.Schema, chunks, error) {
	return answer(schemas.CrossReference)
}
