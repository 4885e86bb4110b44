package clients

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	_ "github.com/apache/arrow-go/v18/arrow/flight/flightsql/driver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	_ "github.com/querndb/quern"
)

func (c *cluster) flight(t testing.TB) *flightsql.Client {
	client := must(flightsql.NewClient(c.Coordinator.Flight, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	t.Cleanup(func() { client.Close() })
	return client
}

func eachRecord(t testing.TB, client *flightsql.Client, info *flight.FlightInfo, visit func(arrow.RecordBatch)) {
	for _, endpoint := range info.Endpoint {
		reader := must(client.DoGet(t.Context(), endpoint.Ticket))
		for reader.Next() {
			visit(reader.RecordBatch())
		}
		if err := reader.Err(); err != nil {
			t.Fatal(err)
		}
		reader.Release()
	}
}

func TestArrowsFlightClient(t *testing.T) {
	client, ctx := startShop(t).flight(t), t.Context()
	var got string
	tables := must(client.GetTables(ctx, &flightsql.GetTablesOpts{DbSchemaFilterPattern: new("public"), IncludeSchema: true}))
	eachRecord(t, client, tables, func(r arrow.RecordBatch) { got += fmt.Sprint(r.Column(2), r.Column(3)) })
	if want := `["cheap" "items"] ["VIEW" "TABLE"]`; got != want {
		t.Errorf("the tables are %s, want %s", got, want)
	}
	var facts, rows int64
	eachRecord(t, client, must(client.GetSqlInfo(ctx, nil)), func(r arrow.RecordBatch) { facts += r.NumRows() })
	eachRecord(t, client, must(client.Execute(ctx, "TABLE items")), func(r arrow.RecordBatch) {
		rows += r.NumRows()
		if err := array.ValidateRecordFull(r); err != nil {
			t.Error(err)
		}
	})
	if facts == 0 || rows != 5000 {
		t.Errorf("got %d facts and %d rows", facts, rows)
	}
}

// This program links both Arrow's release 18, with Flight, and the engine. Were a protobuf
// file in both, it would panic before any test began.
func TestTheEngineEmbeddedBesideArrow(t *testing.T) {
	remote := must(sql.Open("flightsql", "flightsql://"+startShop(t).Coordinator.Flight+"?timeout=2m"))
	defer remote.Close()
	embedded := must(sql.Open("quern", "threads=2"))
	defer embedded.Close()

	var name, shouted string
	if err := remote.QueryRow("SELECT name FROM items WHERE id = $1", int32(7)).Scan(&name); err != nil {
		t.Fatal(err)
	}
	if err := embedded.QueryRow("SELECT upper($1)", name).Scan(&shouted); shouted != "ITEM 7" {
		t.Errorf("got %q: %v", shouted, err)
	}
}
