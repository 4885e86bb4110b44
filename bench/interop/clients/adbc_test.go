package clients

import (
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestADBC(t *testing.T) {
	ctx := t.Context()
	db := must(flightsql.NewDriver(memory.DefaultAllocator).NewDatabase(map[string]string{
		adbc.OptionKeyURI: "grpc://" + startCluster(t, 2, "squares", "SELECT n, n * n AS square FROM generate_series(1, 100) g(n)").Coordinator.Flight,
	}))
	defer db.Close()
	conn := must(db.Open(ctx))
	defer conn.Close()
	expect := func(reader array.RecordReader, err error, want string) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Release()
		var got []byte
		for reader.Next() {
			got = append(got, must(reader.RecordBatch().MarshalJSON())...)
		}
		if reader.Err() != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %s (%v), want %s in it", got, reader.Err(), want)
		}
	}

	objects, err := conn.GetObjects(ctx, adbc.ObjectDepthColumns, nil, new("public"), nil, nil, nil)
	expect(objects, err, `"column_name":"square"`)
	info, err := conn.GetInfo(ctx, []adbc.InfoCode{adbc.InfoVendorName})
	expect(info, err, "Quern")

	statement := must(conn.NewStatement())
	defer statement.Close()
	parameters, _, err := array.RecordFromJSON(memory.DefaultAllocator,
		arrow.NewSchema([]arrow.Field{{Name: "1", Type: arrow.PrimitiveTypes.Int32}}, nil), strings.NewReader(`[{"1": 4}]`))
	if err := errors.Join(err, statement.SetSqlQuery("SELECT sum(square) FROM squares WHERE n <= $1"), statement.Prepare(ctx), statement.Bind(ctx, parameters)); err != nil {
		t.Fatal(err)
	}
	rows, _, err := statement.ExecuteQuery(ctx)
	expect(rows, err, `"sum":30`)

	update := must(conn.NewStatement())
	defer update.Close()
	if err := update.SetSqlQuery("CREATE TABLE notes AS SELECT n, '' AS note FROM squares"); err != nil || must(update.ExecuteUpdate(ctx)) != 100 {
		t.Fatalf("the table was not filled: %v", err)
	}
	notes, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "1", Type: arrow.BinaryTypes.String}}, nil),
		strings.NewReader("["+strings.Repeat(`{"1": "a"},`, 999)+`{"1": "b"}]`))
	if err := errors.Join(err, update.SetSqlQuery("INSERT INTO notes (note) VALUES ($1)"), update.Prepare(ctx), update.Bind(ctx, notes)); err != nil {
		t.Fatal(err)
	}
	if count, err := update.ExecuteUpdate(ctx); count != 1000 {
		t.Errorf("inserted %d rows: %v", count, err)
	}

	if err := statement.SetSqlQuery("SELECT nope FROM squares"); err != nil {
		t.Fatal(err)
	}
	if _, _, err := statement.ExecuteQuery(ctx); err == nil || !strings.Contains(err.Error(), "nope") {
		t.Errorf("an unknown column gave %v", err)
	}
}
