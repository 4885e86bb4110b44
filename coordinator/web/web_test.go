package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/httpd"
	engine "github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/holder"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type client struct {
	t    *testing.T
	site http.Handler
	user httpd.User
}

func newClient(t *testing.T) client {
	w := must(engine.New(engine.Config{Threads: 1, Memory: 256 << 20, Node: holder.In("")}))
	c := must(coordinator.New(coordinator.Config{Store: w.Store(), Exchange: w.Exchange()}))
	t.Cleanup(func() {
		c.Close()
		w.Close()
	})
	w.Attach(c)
	c.Embed(w, 1, w.Memory().Limit())
	return client{t, http.MaxBytesHandler(New(c, "v1"), httpd.MaxBodyBytes), httpd.DefaultUser}
}

// ask sends a GET, or with a body a POST, and returns the status.
func (c client) ask(path, kind, body string, reply any) int {
	c.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request := httptest.NewRequestWithContext(httpd.WithUser(context.Background(), c.user), method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", kind)
	response := httptest.NewRecorder()
	c.site.ServeHTTP(response, request)
	if reply != nil {
		must(0, json.Unmarshal(response.Body.Bytes(), reply))
	}
	return response.Code
}

func (c client) sql(script string) (o outcome) {
	c.t.Helper()
	c.ask("/api/sql", "application/json", string(must(json.Marshal(map[string]string{"sql": script}))), &o)
	return o
}

func TestAScriptStopsAtItsFirstError(t *testing.T) {
	const script = "SET TimeZone = 'Asia/Tokyo'; SELECT TIMESTAMPTZ '2020-01-01 00:00Z' AS t, NULL::int; SELECT nope; SELECT 2"
	c := newClient(t)
	o := c.sql(script)
	if len(o.Results) != 2 || o.Error == nil || o.Error.SQLState != "42703" || o.Error.Position != strings.Index(script, "nope")+1 {
		t.Fatalf("got %d results and %+v", len(o.Results), o.Error)
	}
	r := o.Results[1]
	if got := string(must(json.Marshal(r.Rows))); got != `[["2020-01-01 09:00:00+09",null]]` || r.Columns[1].Type != "integer" {
		t.Errorf("got %s in %v", got, r.Columns)
	}

	var page queryPage
	var found overview
	c.ask("/api/queries/"+r.Query, "", "", &page)
	c.ask("/api/overview?find=NOPE", "", "", &found)
	if page.Query.Rows != 1 || len(page.Instances) != 1 || found.Matches != 1 || found.Queries[0].SQLState != "42703" || len(found.Workers) != 1 {
		t.Errorf("got %+v and %+v", page, found)
	}
	c.user = httpd.User{Name: "ann"}
	if c.ask("/api/overview", "", "", &found); found.Matches != 0 || c.ask("/api/queries/"+r.Query, "", "", nil) != http.StatusNotFound {
		t.Errorf("another user sees %+v", found.Queries)
	}
}

func TestOnlyTheStartOfAResultIsSent(t *testing.T) {
	c := newClient(t)
	if r := c.sql("SELECT n FROM generate_series(1, 5000) g(n)").Results[0]; len(r.Rows) != MaxRows || r.Count != 5000 {
		t.Errorf("got %d of %d rows", len(r.Rows), r.Count)
	}
	r := c.sql("SELECT repeat('x', 5000) || n, repeat('y', 5000) FROM generate_series(1, 1000) g(n)").Results[0]
	if len(*r.Rows[0][0]) != MaxValueBytes+len("…") || len(r.Rows) > MaxReplyBytes/MaxValueBytes/2+1 {
		t.Errorf("got %d rows, with %d bytes in a value", len(r.Rows), len(*r.Rows[0][0]))
	}
	if o := c.sql(strings.Repeat("SELECT 1;", MaxStatements+1)); len(o.Results) > 0 || o.Error.SQLState != "54000" {
		t.Errorf("too many statements gave %+v", o)
	}
}

func TestViewsAreListedForThoseWhoMayReadThem(t *testing.T) {
	c := newClient(t)
	if o := c.sql(`CREATE TABLE t AS SELECT '1' AS s; CREATE ROLE ann LOGIN;
		CREATE MATERIALIZED VIEW ranks WITH (refresh = 'manual') AS SELECT rank() OVER (ORDER BY s) FROM t;
		CREATE MATERIALIZED VIEW "<b>" WITH (refresh = 'manual') AS SELECT sum(s::integer) FROM t; GRANT SELECT ON "<b>" TO ann;
		INSERT INTO t VALUES ('secret'); REFRESH MATERIALIZED VIEW "<b>"`); o.Error == nil || o.Error.SQLState != "22P02" {
		t.Fatalf("got %+v", o.Error)
	}
	var admin, ann overview
	if c.ask("/api/overview", "", "", &admin); len(admin.Views) != 2 {
		t.Fatalf("got %+v", admin.Views)
	}
	if v := admin.Views[0]; v.Name != "<b>" || v.State != "failed" || !strings.Contains(v.Error, "secret") || v.Epoch != 1 || v.Rows != 1 {
		t.Errorf("got %+v", v)
	}
	// The lag of a view that is refreshed in full counts from when a change is first seen.
	for deadline := time.Now().Add(time.Minute); admin.Views[1].Lag == 0 && time.Now().Before(deadline); {
		c.ask("/api/overview", "", "", &admin)
	}
	if v := admin.Views[1]; v.Mode != "full" || !strings.Contains(v.Reason, "rank()") || v.State != "behind" || v.Lag <= 0 {
		t.Errorf("got %+v", v)
	}
	c.user = httpd.User{Name: "ann"}
	if c.ask("/api/overview", "", "", &ann); len(ann.Views) != 1 || ann.ViewCount != 1 || ann.Views[0].Error != "22P02" {
		t.Errorf("another user sees %+v", ann.Views)
	}
}

func TestBadRequests(t *testing.T) {
	c := newClient(t)
	for _, bad := range []struct {
		path, kind, body string
		want             int
	}{
		{"/api/sql", "text/plain", `{"sql": "SELECT 1"}`, 400},
		{"/api/sql", "application/json", `{"sql": 1}`, 400},
		{"/api/sql", "application/json", fmt.Sprintf(`{"sql": "%s"}`, strings.Repeat(" ", httpd.MaxBodyBytes)), 413},
		{"/api/sql", "", "", 404},
		{"/api/queries/none", "", "", 404},
		{"/api/queries/none/cancel", "application/json", "{}", 404},
		{"/web.go", "", "", 404},
	} {
		if got := c.ask(bad.path, bad.kind, bad.body, nil); got != bad.want {
			t.Errorf("%s %.20q: got %d, want %d", bad.path, bad.body, got, bad.want)
		}
	}
}
