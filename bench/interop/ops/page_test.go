//go:build unix

package ops

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	endless = "SELECT max(n % 977) FROM generate_series(1, 900000000000000) g(n)"
	// lopsided sends nine rows in ten to one worker.
	lopsided = `SELECT k, max(r) FROM (
    SELECT k, rank() OVER (PARTITION BY k ORDER BY n * 7919 % 10007) AS r
    FROM (SELECT n::bigint, CASE WHEN n % 10 = 0 THEN n % 7 ELSE 0 END AS k FROM generate_series(1, 600000) g(n)) s
) t JOIN generate_series(0, 3) d(k) USING (k) GROUP BY k ORDER BY k`
	markup = `<img src=x onerror="document.title=1"><script>document.title=2</script>`
)

func (b *browser) runSQL(sql string) {
	b.t.Helper()
	b.click(`nav a[href="#/sql"]`)
	b.fill("textarea", sql)
	b.awaitText("button.primary", "Run")
	b.click("button.primary")
}

func TestThePage(t *testing.T) {
	var c cluster
	serve(t, &c, nil, "cluster", "--workers=2", "--threads=1")
	b, site := openBrowser(t), "http://"+c.Coordinator.HTTP+"/"
	b.visit(site)
	b.awaitCount(".worker", 2)

	t.Log("a query's result, plan and timeline")
	b.runSQL("SET debug.force_spill = on;\n" + lopsided)
	b.awaitText(".results h2", "4 rows")
	b.click(".results a.button")
	id := c.sql(t, "SELECT query_id FROM system.queries WHERE application_name = 'web'")
	b.awaitText("h2", id)
	b.await("document.querySelectorAll('.node').length", c.sql(t, "SELECT count(*) FROM system.operators WHERE query_id = '"+id+"'"))
	b.await("document.querySelectorAll('.lane.instance').length",
		c.sql(t, "SELECT sum(n) FROM (SELECT max(instances) n FROM system.operators WHERE query_id = '"+id+"' GROUP BY fragment) f"))
	b.awaitText(".timeline .badge", "spill")
	b.awaitText(".legend", "waiting for input")
	b.await(`[...document.querySelectorAll('.node')].map(n => n.getBoundingClientRect()).some((a, i, all) =>
		all.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))`, "false")
	b.click(".node[data-kind=Window]")
	b.awaitText(".inspector h2", "Window")
	b.awaitText(".inspector .facts", "row skew")
	b.screenshot()

	t.Log("text stays text")
	b.runSQL(fmt.Sprintf(`SET application_name = $$%[1]s$$; SELECT $$%[1]s$$ || n AS "<b>name</b>" FROM generate_series(1, 2) g(n); SELECT $$%[1]s$$::int`, markup))
	b.awaitText(".results td", markup)
	b.awaitText(".results th", "<b>name</b>")
	b.awaitText(".failure", markup)
	b.click(".results a.button")
	b.awaitText(".node", markup)
	b.awaitText(".controls", markup)
	b.awaitCount("main img, main script", 0)
	b.click(`nav a[href="#/"]`)
	b.awaitText("td a", markup)
	b.awaitCount("main img, main script", 0)
	b.await("document.title", "Quern")

	t.Log("materialized views, whose names and errors stay text too")
	b.runSQL(fmt.Sprintf(`CREATE TABLE t AS SELECT '1' AS s; CREATE MATERIALIZED VIEW "<img src=x>" AS SELECT sum(s::int) FROM t; INSERT INTO t VALUES ($$%s$$)`, markup))
	b.click(`nav a[href="#/"]`)
	b.awaitText(".views .badge", "failed")
	b.awaitText(".views td.mono", "<img src=x>")
	b.awaitText(".views td.text", markup)
	b.awaitCount("main img, main script", 0)
	c.sql(t, "DELETE FROM t WHERE s <> '1'")
	b.awaitText(".views .badge", "current")
	c.sql(t, "DROP TABLE t CASCADE")
	b.awaitCount(".views tr", 0)

	t.Log("cancelling, from the list and from the box")
	b.runSQL(endless)
	b.click(`nav a[href="#/"]`)
	b.click("button.cancel")
	b.awaitCount("td .badge[data-kind=running]", 0)
	b.click(`nav a[href="#/sql"]`)
	b.awaitText(".failure", "57014")
	b.runSQL(endless)
	states := func() string {
		return c.sql(t, "SELECT string_agg(state, ' ' ORDER BY started_at) FROM system.queries WHERE query = '"+endless+"'")
	}
	eventually(t, "it runs", func() bool { return states() == "cancelled running" })
	b.click("button.primary")
	eventually(t, "it is cancelled", func() bool { return states() == "cancelled cancelled" })
	b.click(`nav a[href="#/"]`)
	b.fill("input[type=search]", "57014")
	b.awaitCount("tbody tr", 2)

	for _, url := range b.requested {
		if !strings.HasPrefix(url, site) {
			t.Errorf("the page asked for %s", url)
		}
	}
	if len(b.complaints) > 0 {
		t.Errorf("the browser complained:\n%s", strings.Join(b.complaints, "\n"))
	}

	t.Log("another site, and another name for this one")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><title>other</title>") }))
	defer other.Close()
	b.visit(other.URL)
	b.await("document.title", "other")
	b.await(fmt.Sprintf(`fetch(%q, {method: 'POST', mode: 'no-cors', body: '{"sql": "CREATE VIEW planted AS SELECT 1"}'}).catch(() => {}).then(() => 'sent')`, site+"api/sql"), "sent")
	if views := c.sql(t, "SELECT count(*) FROM information_schema.views WHERE table_name = 'planted'"); views != "0" {
		t.Error("another site ran a statement")
	}
	b.visit(strings.Replace(site, "127.0.0.1", "rebound.test", 1))
	b.awaitText("body", "does not go by that name")
}

func TestThePageBehindALogin(t *testing.T) {
	const password = "a-long-test-password"
	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte(password), 0o600))
	var c cluster
	serve(t, &c, nil, "cluster", "--threads=1", "--password-file", file)
	c.sql(t, "CREATE USER ann PASSWORD '"+password+"'; SELECT 'not for ann'", "QUERN_PASSWORD="+password)

	b := openBrowser(t)
	b.visit("http://ann:" + password + "@" + c.Coordinator.HTTP + "/")
	b.awaitText("#who", "ann")
	b.awaitText(".empty", "No query has run yet")
	b.runSQL("SELECT current_user || ' sees ' || count(*) FROM system.queries")
	b.awaitText(".results td", "ann sees 0")
}

// screenshot saves the tab as a PNG, if QUERN_SCREENSHOT says where.
func (b *browser) screenshot() {
	if path := os.Getenv("QUERN_SCREENSHOT"); path != "" {
		image := b.call("Page.captureScreenshot", nil)["data"].(string)
		check(b.t, os.WriteFile(path, must(base64.StdEncoding.DecodeString(image)), 0o644))
	}
}
