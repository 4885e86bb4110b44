package coordinator_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/pgwire"
)

func (p *pool) openPostgres(config pgwire.Config) (address string) {
	listener, server := listen(), pgwire.New(p.Coordinator, config)
	go server.Serve(listener) //nolint:errcheck // it returns only when stopped
	p.t.Cleanup(server.Close)
	return listener.Addr().String()
}

func dialPostgres(t *testing.T, address, rest string) (*pgconn.PgConn, error) {
	conn, err := pgconn.Connect(t.Context(), "postgres://quern@"+address+"/quern?sslmode=prefer&"+rest)
	if err == nil {
		t.Cleanup(func() { conn.Close(context.Background()) })
	}
	return conn, err
}

func stateOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return fmt.Sprint(err)
}

// transcript sends messages, and describes the answers up to ReadyForQuery or the connection's end.
func transcript(conn *pgconn.PgConn, messages ...pgproto3.FrontendMessage) string {
	for _, message := range messages {
		conn.Frontend().Send(message)
	}
	_ = conn.Frontend().Flush() // the read fails too
	_ = conn.Conn().SetReadDeadline(time.Now().Add(patience))
	var words []string
	for {
		message, err := conn.Frontend().Receive()
		switch m := message.(type) {
		case nil:
			return strings.Join(append(words, fmt.Sprint("closed:", !errors.Is(err, context.DeadlineExceeded))), " ")
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(words, string(m.TxStatus)), " ")
		case *pgproto3.DataRow:
			words = append(words, string(bytes.Join(m.Values, []byte("|"))))
		case *pgproto3.CopyData:
			words = append(words, string(m.Data))
		case *pgproto3.CommandComplete:
			words = append(words, "["+string(m.CommandTag)+"]")
		case *pgproto3.ErrorResponse:
			words = append(words, fmt.Sprintf("%s@%d", m.Code, m.Position))
		case *pgproto3.ParameterStatus:
			words = append(words, m.Name+"="+m.Value)
		case *pgproto3.ParameterDescription:
			words = append(words, fmt.Sprint(m.ParameterOIDs))
		case *pgproto3.PortalSuspended, *pgproto3.EmptyQueryResponse, *pgproto3.NoData:
			words = append(words, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}

func TestSimpleQueries(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), "application_name=first&options=-c%20search_path%3Dsystem,public"))
	const ten = "SELECT n FROM generate_series(1, 10) g(n) ORDER BY n"
	for _, step := range [][2]string{
		{" ;", "EmptyQueryResponse I"},
		{"SELECT 'é', current_schema; SELECT 'é', nothing; SELECT 3", "é|system [SELECT 1] 42703@41 I"},
		{"SET application_name = second", "[SET] application_name=second I"},
		{"DISCARD ALL", "[DISCARD ALL] application_name=first I"},

		{"BEGIN; CREATE VIEW public.lost AS SELECT 1; SELECT 1 / 0", "[BEGIN] [CREATE VIEW] 22012@54 E"},
		{"SELECT 1", "25P02@0 E"},
		{"COMMIT; TABLE lost", "[ROLLBACK] 42P01@15 I"},
		{"BEGIN; SAVEPOINT s; SELECT x", "[BEGIN] [SAVEPOINT] 42703@28 E"},
		{"ROLLBACK TO s; SELECT 1; END", "[ROLLBACK] 1 [SELECT 1] [COMMIT] I"},

		{"DECLARE c CURSOR FOR " + ten, "25P01@0 I"},
		{"BEGIN; DECLARE c CURSOR FOR " + ten + "; DECLARE h CURSOR WITH HOLD FOR " + ten, "[BEGIN] [DECLARE CURSOR] [DECLARE CURSOR] T"},
		{"FETCH 2 c; MOVE 3 c; FETCH RELATIVE 2 c; FETCH h", "1 2 [FETCH 2] [MOVE 3] 7 [FETCH 1] 1 [FETCH 1] T"},
		{"FETCH ALL c; FETCH c; COMMIT; FETCH h; FETCH c", "8 9 10 [FETCH 3] [FETCH 0] [COMMIT] 2 [FETCH 1] 34000@0 I"},
		{"FETCH PRIOR h", "55000@0 I"},
		{"BEGIN; DECLARE u CURSOR WITH HOLD FOR " + ten + "; ROLLBACK; CLOSE h; FETCH u", "[BEGIN] [DECLARE CURSOR] [ROLLBACK] [CLOSE CURSOR] 34000@0 I"},

		{"PREPARE s (numeric) AS SELECT $1, $2 + 1; EXECUTE s(1.50, 2 * 3)", "[PREPARE] 1.50|7 [SELECT 1] I"},
		{"DEALLOCATE s; EXECUTE s", "[DEALLOCATE] 26000@0 I"},

		{`COPY (VALUES (E'a\tb\\', NULL, '')) TO STDOUT`, "a\\tb\\\\\t\\N\t\n [COPY 1] I"},
		{`COPY (SELECT 'a"b' AS "x;", NULL AS y, '' AS z, 1 AS n) TO STDOUT (format csv, header, delimiter ';', force_quote (n))`,
			"\"x;\";y;z;n\n \"a\"\"b\";;\"\";\"1\"\n [COPY 1] I"},
		{"COPY (SELECT 7::int2) TO STDOUT BINARY", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x02\x00\x07 \xff\xff [COPY 1] I"},
		{"COPY (SELECT 1) TO STDOUT (delimiter 'ab')", "22023@0 I"},
		{"COPY t FROM PROGRAM 'cat'", "0A000@1 I"},
	} {
		if got := transcript(conn, &pgproto3.Query{String: step[0]}); got != step[1] {
			t.Errorf("%s\ngot  %q\nwant %q", step[0], got, step[1])
		}
	}
}

func TestExtendedQueries(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	check := func(want string, messages ...pgproto3.FrontendMessage) {
		t.Helper()
		if got := transcript(conn, append(messages, &pgproto3.Sync{})...); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
	type (
		parse   = pgproto3.Parse
		bind    = pgproto3.Bind
		execute = pgproto3.Execute
	)
	check("[20] I", &parse{Name: "s", Query: "SELECT n FROM generate_series(1, 5::int8) g(n) WHERE n >= $1 ORDER BY n"}, &pgproto3.Describe{ObjectType: 'S', Name: "s"})
	two := &bind{PreparedStatement: "s", DestinationPortal: "p", Parameters: [][]byte{[]byte("2")}}
	check("2 3 4 PortalSuspended 5 [SELECT 1] I", two, &execute{Portal: "p", MaxRows: 3}, &execute{Portal: "p", MaxRows: 3})
	check("34000@0 I", &execute{Portal: "p"}, two, &execute{Portal: "p"})
	check("[BEGIN] 2 PortalSuspended T", &parse{Query: "BEGIN"}, &bind{}, &execute{}, two, &execute{Portal: "p", MaxRows: 1})
	check("3 PortalSuspended [COMMIT] I", &execute{Portal: "p", MaxRows: 1}, &parse{Query: "COMMIT"}, &bind{}, &execute{})
	check("NoData EmptyQueryResponse I", &parse{}, &bind{}, &pgproto3.Describe{ObjectType: 'P'}, &execute{})

	check("42P05@0 I", &parse{Name: "s", Query: "SELECT 1"})
	check("42601@0 I", &parse{Query: "SELECT 1; SELECT 2"})
	check("08P01@0 I", &bind{PreparedStatement: "s"})
	check("22P02@0 I", &bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("two")}})
	check("22P03@0 I", &bind{PreparedStatement: "s", Parameters: [][]byte{{2}}, ParameterFormatCodes: []int16{1}})
	check("26000@0 I", &pgproto3.Close{ObjectType: 'S', Name: "s"}, two)

	p.session("CREATE VIEW v AS SELECT 1 AS x")
	check("I", &parse{Name: "v", Query: "TABLE v"})
	p.session("CREATE OR REPLACE VIEW v AS SELECT 'one' AS x")
	check("0A000@0 I", &bind{PreparedStatement: "v"}, &execute{})
}

func TestEveryWayToCancelOverPostgres(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{})
	address := p.openPostgres(pgwire.Config{})
	for _, sql := range []string{
		endless,
		"SELECT n FROM generate_series(1, 900000000000) g(n) ORDER BY n % 977, -n OFFSET 800000000000",
		"SELECT max(a.n + b.n) FROM generate_series(1, 900000000000) a(n) JOIN generate_series(1, 100000) b(n) ON a.n % 2 = b.n % 2",
	} {
		conn, answer := must(dialPostgres(t, address, "")), make(chan error)
		run := func() {
			_, err := conn.Exec(t.Context(), sql).ReadAll()
			answer <- err
		}
		busy := func() bool { return p.workers[0].levels().Instances+p.workers[1].levels().Instances > 0 }
		go run()
		eventually(t, "the query runs", busy)
		if err := conn.CancelRequest(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := stateOf(<-answer); got != "57014" {
			t.Errorf("%s: got %s", sql, got)
		}
		p.awaitIdle()

		socket := conn.Conn()
		go run()
		eventually(t, "the query runs again", busy)
		socket.Close()
		if <-answer == nil {
			t.Error("a query outlived its socket")
		}
		p.awaitIdle()
		eventually(t, "the session ends", func() bool { return p.Levels().Sessions == 0 })
	}
}

func TestStalledPostgresClientsHoldUpNobody(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{MaxRunning: 2, IdleTimeout: 200 * time.Millisecond})
	address := p.openPostgres(pgwire.Config{StallTimeout: 500 * time.Millisecond})
	cursor, deaf := must(dialPostgres(t, address, "")), must(dialPostgres(t, address, ""))
	must(cursor.Exec(t.Context(), "BEGIN; DECLARE c CURSOR FOR "+manyRows+"; FETCH c").ReadAll())
	must(deaf.Conn().Write(must((&pgproto3.Query{String: manyRows}).Encode(nil))))
	eventually(t, "the client that does not read is dropped", func() bool { return p.Levels().Sessions == 1 })
	p.awaitIdle()
	if got := transcript(cursor, &pgproto3.Query{String: "MOVE ALL c"}); got != "57014@0 E" {
		t.Errorf("a cursor that went unread gave %s", got)
	}
}

func TestBadPostgresClientsAreDropped(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	address := p.openPostgres(pgwire.Config{MaxConnections: 3, StallTimeout: 300 * time.Millisecond})
	alone := func() { eventually(t, "the session ends", func() bool { return p.Levels().Sessions == 0 }) }
	for sent, want := range map[string]string{
		string(binary.BigEndian.AppendUint32([]byte{'Q'}, pgwire.MaxMessageBytes+5)): "54000",
		"Q\x00\x00\x00\x01":                                     "08P01",
		"Q\x00\x00\x00\x10SEL":                                  "08P01",
		"?\x00\x00\x00\x04":                                     "08P01",
		"B\x00\x00\x00\x07\x00\x00\xff":                         "08P01",
		"Q\x00\x00\x00\x25SET idle_session_timeout = '1ms'\x00": "57P05",
	} {
		conn := must(dialPostgres(t, address, ""))
		must(conn.Conn().Write([]byte(sent)))
		if answer := must(io.ReadAll(conn.Conn())); !bytes.Contains(answer, []byte("FATAL\x00C"+want)) {
			t.Errorf("%q: got %q, want %s", sent, answer, want)
		}
		alone()
	}
	for rest, want := range map[string]string{"dbname=other": "3D000", "nonsense=1": "42704", "client_encoding=LATIN1": "0A000", "options=-x": "0A000"} {
		if _, err := dialPostgres(t, address, rest); stateOf(err) != want {
			t.Errorf("%s: got %v", rest, err)
		}
		alone()
	}
	for range 3 {
		must(dialPostgres(t, address, ""))
	}
	if _, err := dialPostgres(t, address, ""); stateOf(err) != "53300" {
		t.Errorf("a fourth client got %v", err)
	}

	mute := must(net.Dial("tcp", p.openPostgres(pgwire.Config{LoginTimeout: time.Millisecond})))
	defer mute.Close()
	must(io.ReadAll(mute)) // it ends
}
