package coordinator_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/sqlerr"
)

func (p *pool) serveFlight() (address string) {
	listener, server := listen(), flightsql.NewServer(p.Coordinator)
	go server.Serve(listener) //nolint:errcheck // it returns only when stopped
	p.t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func ourClient(t *testing.T, address string) *flightsql.Client {
	client := must(flightsql.Dial(address))
	t.Cleanup(func() { client.Close() })
	return client
}

func stockClient(t *testing.T, address string) *arrowsql.Client {
	client := must(arrowsql.NewClient(address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	t.Cleanup(func() { client.Close() })
	return client
}

func TestFlightGivesWhatASessionGives(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	session, client := p.session(), ourClient(t, p.serveFlight())
	for _, sql := range []string{
		"SET TimeZone = 'America/St_Johns'",
		`SELECT x.* FROM generate_series(1, 5000) g(n) LEFT JOIN LATERAL (SELECT n % 2 = 0, (-n)::smallint, n, n * 3000000000,
			(n / 7.0)::real, n / 7.0::float8, (-n / 8.0)::numeric(9, 3), n * -1e30::numeric(38, 2), DATE '1999-12-31' + n,
			TIME '01:02:03.5', TIMESTAMP '1960-01-01' + n * INTERVAL '1 hour', TIMESTAMPTZ '2024-03-01 00:00+00' + n * INTERVAL '1 day',
			n * INTERVAL '1 month -2 days 3.25 seconds', repeat('é', n % 20), '\x00ff'::bytea, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid,
			'{"a": [1]}'::json, ARRAY[n, NULL], ARRAY[]::text[], ROW(n, 'x', ARRAY[1.5]), ARRAY[ROW(n, NULL::text), NULL]
			WHERE n % 3 > 0) x ON true ORDER BY n`,
		"SELECT NULL, 'text', 'infinity'::date, '-infinity'::timestamp, 'NaN'::float8",
		"SELECT FROM generate_series(1, 3)",
		"SELECT 1 WHERE false",
		"SELECT repeat('x', 5000) || n FROM generate_series(1, 2000) g(n) ORDER BY n",
		"SHOW ALL",
		"",
		"SELECT 'é', nothing",
		"SELECT 1 / (n - 3) FROM generate_series(1, 5) g(n)",
		"SET join_distribution = 'sideways'",
	} {
		want, wantErr := query(t.Context(), session, sql)
		got, err := query(t.Context(), client, sql)
		if outcome(got, err) != outcome(want, wantErr) {
			t.Errorf("%s\ngot %.300q (%v)\nwant %.300q", sql, outcome(got, err), err, outcome(want, wantErr))
		} else if err != nil {
			if e, w := sqlerr.From(err), sqlerr.From(wantErr); e.Message != w.Message || e.Hint != w.Hint || e.Position != w.Position || len(sql) > 60 {
				t.Errorf("%s\ngot %+v\nwant %+v", sql, e, w)
			}
		}
	}
	expect(t, ourClient(t, p.serveFlight()), "SHOW TimeZone", "UTC")
}

func TestAStockFlightClient(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	client, ctx := stockClient(t, p.serveFlight()), t.Context()
	must(client.ExecuteUpdate(ctx, "SET application_name = 'stock'"))
	info := must(client.Execute(ctx, "SELECT current_setting('application_name'), repeat('x', 5000) FROM generate_series(1, 2000)"))
	reader := must(client.DoGet(ctx, info.Endpoint[0].Ticket))
	defer reader.Release()
	var rows int64
	for reader.Next() {
		if rows += reader.Record().NumRows(); reader.Record().Column(0).ValueStr(0) != "stock" {
			t.Errorf("got %v", reader.Record().Column(0))
		}
	}
	if reader.Err() != nil || rows != 2000 || reader.Schema().Field(0).Type.ID() != arrow.STRING {
		t.Errorf("got %d rows of %v, %v", rows, reader.Schema(), reader.Err())
	}
	if _, err := client.DoGet(ctx, info.Endpoint[0].Ticket); status.Code(err) != codes.NotFound {
		t.Errorf("a used ticket gave %v", err)
	}
	if _, err := client.DoGet(ctx, &flight.Ticket{Ticket: []byte("garbage")}); err == nil {
		t.Error("a garbage ticket was accepted")
	}
	if _, err := client.Execute(ctx, "SELECT 1 +"); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "42601") {
		t.Errorf("a syntax error gave %v", err)
	}
}

func TestIncompleteFlightRequestsAreRefused(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	address, ctx := p.serveFlight(), t.Context()
	client := stockClient(t, address).Client

	put := must(client.DoPut(ctx))
	if err := put.Send(&flight.FlightData{}); err != nil {
		t.Fatal(err)
	}
	if _, err := put.Recv(); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a put with no descriptor gave %v", err)
	}
	if _, err := client.GetFlightInfo(ctx, &flight.FlightDescriptor{}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("an empty command gave %v", err)
	}
	expect(t, ourClient(t, address), "SELECT 1", "1")
}

func TestAClientIsToldThatItsSessionEnded(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	listener, server := listen(), flightsql.NewServer(p.Coordinator)
	go server.Serve(listener) //nolint:errcheck // it returns only when stopped
	client := ourClient(t, listener.Addr().String())
	expect(t, client, "SET TimeZone = 'Asia/Tokyo'", "")
	server.Stop()

	server = flightsql.NewServer(p.Coordinator)
	defer server.Stop()
	go server.Serve(must(net.Listen("tcp", listener.Addr().String()))) //nolint:errcheck // as above
	var got string
	eventually(t, "the client reconnects", func() bool {
		got = outcome(query(t.Context(), client, "SHOW TimeZone"))
		return got != "error 08006"
	})
	if got != "error 08003" {
		t.Errorf("got %s", got)
	}
	expect(t, client, "SHOW TimeZone", "UTC")
}

func TestEveryWayToCancelOverFlight(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{})
	address := p.serveFlight()
	for name, cancel := range map[string]func(*arrowsql.Client, *flight.FlightInfo, context.CancelFunc){
		"context":    func(_ *arrowsql.Client, _ *flight.FlightInfo, cancel context.CancelFunc) { cancel() },
		"disconnect": func(client *arrowsql.Client, _ *flight.FlightInfo, _ context.CancelFunc) { client.Close() },
		"action": func(client *arrowsql.Client, info *flight.FlightInfo, _ context.CancelFunc) {
			if _, err := client.CancelFlightInfo(t.Context(), &flight.CancelFlightInfoRequest{Info: info}); err != nil {
				t.Error(err)
			}
		},
	} {
		client := stockClient(t, address)
		ctx, stop := context.WithCancel(t.Context())
		info, failed := must(client.Execute(ctx, endless)), make(chan error)
		go func() {
			_, err := client.DoGet(ctx, info.Endpoint[0].Ticket)
			failed <- err
		}()
		p.awaitBusy()
		cancel(client, info, stop)
		if err := <-failed; err == nil || name == "action" && !strings.Contains(err.Error(), "57014") {
			t.Errorf("%s: got %v", name, err)
		}
		p.awaitIdle()
		stop()
	}
}

func TestStalledFlightClientsHoldUpNobody(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{MaxRunning: 2, IdleTimeout: 300 * time.Millisecond})
	address, ctx := p.serveFlight(), t.Context()
	var stalled []*flight.Reader
	for range 2 {
		expect(t, ourClient(t, address), shuffleJoin, joined)
		must(stockClient(t, address).Execute(ctx, manyRows))

		client := stockClient(t, address)
		reader := must(client.DoGet(ctx, must(client.Execute(ctx, manyRows)).Endpoint[0].Ticket))
		defer reader.Release()
		if !reader.Next() {
			t.Fatal(reader.Err())
		}
		stalled = append(stalled, reader)
	}
	expect(t, ourClient(t, address), "SELECT 7", "7")
	p.awaitIdle()
	for _, reader := range stalled {
		for reader.Next() {
		}
		if err := reader.Err(); err == nil || !strings.Contains(err.Error(), "went unread") {
			t.Errorf("a stalled reader got %v", err)
		}
	}
	p.checkIdle()
}
