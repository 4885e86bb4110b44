package coordinator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/querndb/quern/coordinator"
)

// flightRows reads every endpoint, and returns the rows as the scripts spell them.
func flightRows(t *testing.T, client *arrowsql.Client) func(*flight.FlightInfo, error) string {
	return func(info *flight.FlightInfo, err error) string {
		if err != nil {
			return err.Error()
		}
		var lines []string
		for _, endpoint := range info.Endpoint {
			reader := must(client.DoGet(t.Context(), endpoint.Ticket))
			if announced := must(flight.DeserializeSchema(info.Schema, memory.DefaultAllocator)); !announced.Equal(reader.Schema()) {
				t.Errorf("announced %v, and sent %v", announced, reader.Schema())
			}
			for reader.Next() {
				for row := range int(reader.Record().NumRows()) {
					var cells []string
					for _, column := range reader.Record().Columns() {
						cells = append(cells, column.ValueStr(row))
					}
					lines = append(lines, strings.Join(cells, "|"))
				}
			}
			reader.Release()
		}
		return strings.Join(lines, "\n")
	}
}

func TestFlightPreparedStatements(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	client, ctx := stockClient(t, p.serveFlight()), t.Context()
	check := func(sql, rows, want string, columns ...arrow.DataType) {
		t.Helper()
		statement := must(client.Prepare(ctx, sql))
		defer statement.Close(ctx)
		fields := make([]arrow.Field, len(columns))
		for i, column := range columns {
			fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: column, Nullable: true}
		}
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
		if err != nil {
			t.Fatal(err)
		}
		statement.SetParameters(record)
		if got := flightRows(t, client)(statement.Execute(ctx)); got != want && !strings.Contains(got, "SQLSTATE "+want) {
			t.Errorf("%s with %s: got %q, want %q", sql, rows, got, want)
		}
	}
	text, bigint := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	check("SELECT repeat($1, $2)", `[{"a":"é","b":2},{"a":"x","b":3},{"a":null,"b":1}]`, "éé\nxxx\n(null)", text, bigint)
	check("SELECT date '2020-01-02' = $1", `[{"a":"2020-1-2"}]`, "true", text)
	check("SELECT $1::text, $2::text, $3::text", `[{"a":255,"b":"-1.25","c":"2020-01-02 03:04:05.678"}]`, "255|-1.25|2020-01-02 03:04:05.678+00",
		arrow.PrimitiveTypes.Uint8, &arrow.Decimal128Type{Precision: 9, Scale: 2}, arrow.FixedWidthTypes.Timestamp_ms)
	check("SELECT 2 = ANY ($1)", `[{"a":[1]},{"a":[3,2]}]`, "false\ntrue", arrow.ListOf(bigint))
	check("SELECT $1, $2", `[{"a":1}]`, "08P01", bigint)
	check("SELECT $1", `[{"a":"\u0000"}]`, "22021", text)
	check("SELECT $1", `[{"a":1}]`, "0A000", arrow.FixedWidthTypes.Float16)

	statement := must(client.Prepare(ctx, "SELECT $1 + 1.5::float8 AS sum"))
	if got := fmt.Sprint(statement.ParameterSchema().Field(0).Type, " ", statement.DatasetSchema().Field(0).Name); got != "float64 sum" {
		t.Errorf("described as %s", got)
	}
	set := must(client.Prepare(ctx, "SET TimeZone = 'Asia/Tokyo'"))
	must(set.ExecuteUpdate(ctx))
	if got := flightRows(t, client)(client.Execute(ctx, "SHOW TimeZone")); got != "Asia/Tokyo" {
		t.Errorf("after a prepared SET the zone is %s", got)
	}
}

func TestFlightCatalogCalls(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	p.session("CREATE VIEW a_view AS SELECT 1 AS one", "CREATE VIEW another AS SELECT 2")
	client, ctx := stockClient(t, p.serveFlight()), t.Context()
	rows := flightRows(t, client)
	for want, got := range map[string]string{
		"quern":                     rows(client.GetCatalogs(ctx)),
		"quern|public":              rows(client.GetDBSchemas(ctx, &arrowsql.GetDBSchemasOpts{DbSchemaFilterPattern: new("pub%")})),
		"SYSTEM TABLE\nTABLE\nVIEW": rows(client.GetTableTypes(ctx)),
		"quern|public|a_view|VIEW":  rows(client.GetTables(ctx, &arrowsql.GetTablesOpts{TableNameFilterPattern: new(`a\_%`), TableTypes: []string{"VIEW"}})),
		`0|[0,"Quern"]`:             rows(client.GetSqlInfo(ctx, []arrowsql.SqlInfo{arrowsql.SqlInfoFlightSqlServerName})),
		"date|91|10":                rows(client.GetXdbcTypeInfo(ctx, new(int32(91))))[:10],
		"": rows(client.GetTables(ctx, &arrowsql.GetTablesOpts{Catalog: new("other")})) + rows(client.GetPrimaryKeys(ctx, arrowsql.TableRef{Table: "a_view"})) +
			rows(client.GetImportedKeys(ctx, arrowsql.TableRef{Table: "a_view"})),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	info := must(client.GetTables(ctx, &arrowsql.GetTablesOpts{TableNameFilterPattern: new("a_view"), IncludeSchema: true}))
	reader := must(client.DoGet(ctx, info.Endpoint[0].Ticket))
	defer reader.Release()
	schema := must(flight.DeserializeSchema(must(reader.Read()).Column(4).(*array.Binary).Value(0), memory.DefaultAllocator))
	if schema.NumFields() != 1 || schema.Field(0).Name != "one" {
		t.Errorf("the view's schema is %v", schema)
	}
}
