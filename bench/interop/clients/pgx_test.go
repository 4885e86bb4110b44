package clients

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

func TestPgx(t *testing.T) {
	c, ctx := startShop(t), t.Context()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		conn := must(pgx.Connect(ctx, c.url()+"?default_query_exec_mode="+mode))
		var (
			name  string
			price float64
			day   time.Time
			tags  []*int32
		)
		err := conn.QueryRow(ctx, "SELECT name, price, day, tags FROM items WHERE id = ANY ($1) AND price > $2 AND day < $3 LIMIT $4",
			[]int32{1, 2}, 1.255, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), 5).Scan(&name, &price, &day, &tags)
		if err != nil || name != "item 2" || price != 2.5 || day.Day() != 3 || *tags[0] != 2 || tags[1] != nil {
			t.Errorf("%s: got %v %v %v %v: %v", mode, name, price, day, tags, err)
		}

		batch, sum := &pgx.Batch{}, 0
		for id := range 100 {
			batch.Queue("SELECT count(*) FROM items WHERE id <= $1", id).QueryRow(func(row pgx.Row) error {
				var count int
				err := row.Scan(&count)
				sum += count
				return err
			})
		}
		if err := conn.SendBatch(ctx, batch).Close(); err != nil || sum != 4950 {
			t.Errorf("%s: a batch gave %d: %v", mode, sum, err)
		}
		if err := errors.Join(conn.Ping(ctx), conn.Close(ctx)); err != nil {
			t.Error(err)
		}
	}
}

func TestPgxRecordsAndCancel(t *testing.T) {
	ctx := t.Context()
	conn := must(pgx.Connect(ctx, startShop(t).url()))
	defer conn.Close(ctx)
	var record any
	if err := conn.QueryRow(ctx, "SELECT ROW(1, 'x', NULL::date, ARRAY[true])").Scan(&record); fmt.Sprint(record) != "[1 x <nil> [true]]" {
		t.Errorf("got %v: %v", record, err)
	}

	answer := make(chan error, 1)
	go func() {
		_, err := conn.Exec(ctx, endless)
		answer <- err
	}()
	// As in PostgreSQL, a request that comes before the statement does nothing.
	eventually(t, "the query is cancelled", func() bool {
		if err := conn.PgConn().CancelRequest(ctx); err != nil {
			t.Fatal(err)
		}
		return len(answer) > 0
	})
	if failure, ok := errors.AsType[*pgconn.PgError](<-answer); !ok || failure.Code != "57014" {
		t.Errorf("got %v", failure)
	}
}

func TestPgxWrites(t *testing.T) {
	ctx, day := t.Context(), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	conn := must(pgx.Connect(ctx, startShop(t).url()))
	defer conn.Close(ctx)
	must(conn.Exec(ctx, "CREATE TABLE copied AS TABLE items WITH NO DATA"))
	const rows = 100_000
	copied, err := conn.CopyFrom(ctx, pgx.Identifier{"copied"}, []string{"id", "name", "price", "day", "tags"},
		pgx.CopyFromSlice(rows, func(i int) ([]any, error) { return []any{i, fmt.Sprint("00", i), 0.25, day, []int32{int32(i)}}, nil }))
	if copied != rows {
		t.Fatalf("copied %d rows: %v", copied, err)
	}
	if tag, err := conn.Exec(ctx, "DELETE FROM copied WHERE tags[1] >= $1 AND day = $2", 8, day); tag.RowsAffected() != rows-8 {
		t.Errorf("got %v: %v", tag, err)
	}
	must(conn.Exec(ctx, "INSERT INTO copied (name, price) VALUES ($1, $2)", "000", 1.005))
	var summary string
	if err := conn.QueryRow(ctx, "SELECT max(name) || ' ' || sum(price) FROM copied").Scan(&summary); summary != "007 3.01" {
		t.Errorf("got %q: %v", summary, err)
	}
}
