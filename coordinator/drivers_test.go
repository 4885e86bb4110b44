package coordinator_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/pgwire"
)

// These tests are of what drivers in other languages rely on, and Go's do not.

func TestAStalePlanIsReportedAsDriversRecogniseIt(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	p.session("CREATE VIEW v AS SELECT 1 AS x")
	must(conn.Prepare(t.Context(), "v", "TABLE v", nil))
	p.session("CREATE OR REPLACE VIEW v AS SELECT 'one' AS x")
	err := conn.ExecPrepared(t.Context(), "v", nil, nil, nil).Read().Err
	if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != "0A000" || failure.Routine != "RevalidateCachedQuery" {
		t.Errorf("got %#v", err)
	}
}

func TestAnotherMinorVersionOfPostgresProtocolIsNegotiated(t *testing.T) {
	address := newPool(t, 0, coordinator.Config{}).openPostgres(pgwire.Config{})
	for minor, want := range map[uint32]string{0: "key of 4", 1: "3.0 key of 4", 2: "key of 32", 3: "3.2 key of 32", 9999: "3.2 key of 32"} {
		socket := must(net.Dial("tcp", address))
		defer socket.Close()
		_ = socket.SetDeadline(time.Now().Add(patience))
		must(socket.Write(must((&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | minor, Parameters: map[string]string{"user": "quern"}}).Encode(nil))))
		got := ""
		for frontend := pgproto3.NewFrontend(socket, socket); !strings.Contains(got, "key"); {
			switch m := must(frontend.Receive()).(type) {
			case *pgproto3.NegotiateProtocolVersion:
				got += fmt.Sprintf("3.%d ", uint16(m.NewestMinorProtocol))
			case *pgproto3.BackendKeyData:
				got += fmt.Sprint("key of ", len(m.SecretKey))
			case *pgproto3.ErrorResponse:
				got += "no key: " + m.Message
			}
		}
		if got != want {
			t.Errorf("3.%d: got %q, want %q", minor, got, want)
		}
	}
}

func TestASessionInACopyIsNotIdle(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	p.session("CREATE TABLE t (n int)")
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	must(conn.Conn().Write(must((&pgproto3.Query{String: "SET idle_session_timeout = '1ms'; COPY t FROM STDIN"}).Encode(nil))))
	for copying := false; !copying; {
		_, copying = must(conn.Frontend().Receive()).(*pgproto3.CopyInResponse)
	}
	time.Sleep(50 * time.Millisecond) // the pause is what is tested
	if got := transcript(conn, &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}); got != "[COPY 1] I" {
		t.Errorf("got %s", got)
	}
}

func TestAFlightErrorFitsInTheTrailersThatClientsAccept(t *testing.T) {
	const usualLimit = 8 << 10 // of gRPC for Java, C++ and Python
	client := must(arrowsql.NewClient(newPool(t, 0, coordinator.Config{}).serveFlight(), nil, nil,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithMaxHeaderListSize(usualLimit)))
	defer client.Close()
	long := strings.Repeat("é", 5000)
	for _, sql := range []string{"SELECT '" + long + "'::int", "SELECT 1 '" + long + "'", "SELECT * FROM read_csv('" + long + "')"} {
		if _, err := client.Execute(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "(SQLSTATE ") {
			t.Errorf("%.30s: got %.200v", sql, err)
		}
	}
}

func TestFlightSaysThatSchemasCanBeMade(t *testing.T) {
	client := stockClient(t, newPool(t, 0, coordinator.Config{}).serveFlight())
	must(client.ExecuteUpdate(t.Context(), "CREATE SCHEMA s"))
	if got := flightRows(t, client)(client.GetSqlInfo(t.Context(), []arrowsql.SqlInfo{arrowsql.SqlInfoDDLSchema})); got != "501|[1,true]" {
		t.Errorf("got %s", got)
	}
}
