package coordinator_test

import (
	"os"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
)

// play runs lines of the form "user: statement => rows or error", in a session for each
// user. The tables sales and salaries are in $DIR.
func play(t *testing.T, config coordinator.Config, script string) {
	t.Helper()
	config.Tables = t.TempDir()
	for name, content := range map[string]string{"sales": "n\n1\n2\n", "salaries": "name,pay\nann,10\nbob,20\n"} {
		if err := os.WriteFile(config.Tables+"/"+name+".csv", []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p, sessions := newPool(t, 0, config), map[string]*coordinator.Session{}
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(script, "$DIR", config.Tables))) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), ": ")
		sql, want, _ := strings.Cut(rest, " => ")
		if sessions[name] == nil {
			sessions[name] = p.NewSessionAs(must(p.Gate().Password(access.Login{User: name}, "secret")))
			t.Cleanup(sessions[name].Close)
		}
		if rows, err := query(t.Context(), sessions[name], sql); strings.ReplaceAll(outcome(rows, err), "\n", " ") != want {
			t.Errorf("%sgot %q (%v)", line, outcome(rows, err), err)
		}
	}
}

const listTables = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1"

func TestGrants(t *testing.T) {
	play(t, coordinator.Config{}, `
		quern: CREATE ROLE staff
		quern: CREATE ROLE analysts IN ROLE staff
		quern: CREATE USER ann
		ann: SELECT current_user => ann
		ann: `+listTables+`
		ann: TABLE sales => error 42501
		ann: EXPLAIN TABLE sales => error 42501
		ann: SELECT 1 WHERE false AND EXISTS (TABLE sales) => error 42501
		ann: GRANT SELECT ON sales TO ann => error 42501
		ann: GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann => error 42501
		quern: GRANT SELECT ON sales TO staff
		quern: GRANT analysts TO ann
		ann: SELECT sum(n) FROM sales => 3
		ann: `+listTables+` => sales
		ann: SELECT column_name FROM information_schema.columns WHERE table_schema = 'public' => n
		ann: SELECT relname FROM pg_class WHERE relname LIKE 'sal%' => sales
		ann: SHOW password_encryption => scram-sha-256
		ann: SELECT * FROM system.grants ORDER BY 1 => public|USAGE|public|NULL staff|SELECT|public|sales
		ann: SELECT login, member_of FROM system.roles WHERE name = 'ann' => t|{analysts}
		quern: REVOKE USAGE ON SCHEMA public FROM PUBLIC
		ann: TABLE sales => error 42501
		ann: `+listTables+`
		quern: GRANT USAGE ON SCHEMA public TO staff
		quern: GRANT ALL ON ALL TABLES IN SCHEMA public TO ann
		ann: `+listTables+` => salaries sales
		quern: REVOKE SELECT ON salaries, sales FROM ann
		ann: TABLE salaries => error 42501
		ann: `+listTables+` => salaries sales
		quern: REVOKE ALL ON salaries, sales FROM ann
		ann: `+listTables+` => sales
		quern: REVOKE analysts FROM ann
		ann: TABLE sales => error 42501
		quern: BEGIN
		quern: GRANT pg_read_all_data TO ann
		ann: TABLE salaries => error 42501
		quern: COMMIT
		ann: SELECT sum(pay) FROM salaries => 30
		ann: CREATE VIEW v AS SELECT 1 => error 42501
		quern: GRANT SELECT ON sales TO ann, nobody => error 42704
		quern: GRANT SELECT ON nothing TO ann => error 42P01
		quern: GRANT SELECT ON system.queries TO ann => error 42501
		quern: GRANT USAGE ON SCHEMA nowhere TO ann => error 3F000
		quern: GRANT REFERENCES ON sales TO ann => error 0A000
		quern: GRANT SELECT (n) ON sales TO ann => error 0A000
		quern: GRANT SELECT ON sales TO ann WITH GRANT OPTION => error 0A000
		quern: GRANT CONNECT ON DATABASE quern TO ann => error 0A000`)
}

func TestFilesByPathNeedTheirOwnPrivilege(t *testing.T) {
	play(t, coordinator.Config{}, `
		quern: CREATE USER ann IN ROLE pg_read_all_data
		quern: GRANT CREATE ON SCHEMA public TO ann
		ann: SELECT * FROM read_csv('$DIR/salaries.csv') => error 42501
		ann: SELECT * FROM read_parquet('$DIR/missing') => error 42501
		ann: CREATE TABLE t () WITH (location = '$DIR/missing.csv') => error 42501
		ann: CREATE VIEW v AS SELECT * FROM read_csv('$DIR/salaries.csv') => error 42501
		quern: GRANT pg_read_server_files TO ann
		ann: CREATE TABLE t () WITH (location = '$DIR/sales.csv')
		ann: CREATE VIEW v AS SELECT sum(n) FROM read_csv('$DIR/sales.csv')
		ann: TABLE v => 3
		ann: COPY sales TO '$DIR/out.csv' => error 42501
		quern: GRANT pg_write_server_files TO ann
		ann: COPY sales TO '$DIR/out.csv'
		quern: REVOKE pg_read_server_files FROM ann
		quern: TABLE v => error 42501
		ann: SELECT sum(n) FROM t => 3`)
}

func TestViewsHaveTheirOwnersRights(t *testing.T) {
	play(t, coordinator.Config{}, `
		quern: CREATE USER ann
		quern: CREATE USER bob
		quern: GRANT CREATE ON SCHEMA public TO PUBLIC
		quern: GRANT SELECT ON salaries TO ann
		ann: CREATE VIEW mine AS WITH s AS (TABLE salaries) SELECT pay FROM s WHERE name = current_user
		bob: TABLE mine => error 42501
		ann: GRANT SELECT ON mine TO bob
		bob: TABLE mine => 20
		bob: SELECT * FROM mine, salaries => error 42501
		bob: WITH s AS (TABLE salaries) SELECT * FROM mine, s => error 42501
		bob: SELECT view_definition FROM information_schema.views WHERE table_name = 'mine' => NULL
		bob: SELECT column_name FROM information_schema.columns WHERE table_schema = 'public' => pay
		bob: SELECT pg_get_viewdef('mine') => NULL
		bob: CREATE VIEW above AS TABLE mine
		bob: TABLE above => 20
		bob: GRANT SELECT ON mine TO PUBLIC => error 42501
		bob: CREATE OR REPLACE VIEW mine AS SELECT 1 => error 42501
		bob: DROP VIEW mine CASCADE => error 42501
		bob: ALTER VIEW mine OWNER TO bob => error 42501
		bob: ALTER VIEW above OWNER TO quern => error 42501
		quern: REVOKE SELECT ON salaries FROM ann
		bob: TABLE above => error 42501
		quern: DROP USER ann => error 2BP01
		quern: ALTER VIEW mine OWNER TO quern
		quern: DROP USER ann
		bob: TABLE above => 20
		quern: DROP VIEW mine CASCADE
		quern: CREATE VIEW mine AS SELECT 1
		bob: TABLE mine => error 42501
		quern: CREATE VIEW roles AS SELECT 'the view' AS name
		quern: CREATE VIEW outer_view AS SELECT min(name) FROM roles
		quern: CREATE VIEW listing AS `+listTables+`
		quern: CREATE VIEW users AS SELECT DISTINCT user_name FROM system.queries
		quern: GRANT SELECT ON outer_view, listing, users TO bob
		bob: SET search_path = system, public
		bob: TABLE outer_view => the view
		bob: TABLE listing => listing outer_view users
		bob: TABLE users => bob`)
}

func TestWhoMayChangeRoles(t *testing.T) {
	play(t, coordinator.Config{}, `
		quern: CREATE USER ann CREATEROLE
		quern: CREATE USER bob
		quern: CREATE ROLE bob => error 42710
		quern: CREATE ROLE pg_mine => error 42939
		bob: CREATE USER cat => error 42501
		bob: ALTER USER CURRENT_USER PASSWORD 'new'
		bob: ALTER USER bob SUPERUSER => error 42501
		bob: ALTER USER bob VALID UNTIL 'infinity' => error 42501
		bob: ALTER USER ann PASSWORD 'new' => error 42501
		bob: ALTER USER ann USER bob PASSWORD 'new' => error 42501
		bob: ALTER GROUP ann ADD USER bob => error 42501
		bob: DROP USER ann => error 42501
		ann: CREATE USER cat SUPERUSER => error 42501
		ann: CREATE USER cat IN ROLE pg_read_server_files => error 42501
		ann: GRANT quern TO ann => error 42501
		ann: ALTER USER quern PASSWORD 'new' => error 42501
		ann: ALTER USER bob NOLOGIN => error 42501
		ann: CREATE USER cat PASSWORD 'secret'
		ann: CREATE GROUP team ADMIN bob
		bob: GRANT team TO cat
		ann: GRANT cat TO team => error 0LP01
		ann: REVOKE ADMIN OPTION FOR team FROM bob
		bob: REVOKE team FROM cat => error 42501
		ann: ALTER GROUP team DROP USER cat
		cat: SELECT name FROM system.roles WHERE member_of::text LIKE '%team%' ORDER BY 1 => ann bob
		quern: ALTER USER cat SUPERUSER
		cat: SELECT count(*) FROM sales => 2
		ann: ALTER USER cat NOSUPERUSER PASSWORD 'new' => error 42501
		cat: DROP USER cat => error 55006
		cat: DROP USER quern => error 2BP01
		cat: ALTER USER quern NOLOGIN => error 42501
		quern: GRANT SELECT ON sales TO cat
		quern: DROP USER IF EXISTS nobody, cat
		quern: CREATE USER cat
		cat: SELECT 1 => error 28000
		quern: SELECT count(*) FROM system.grants WHERE grantee = 'cat' => 0
		quern: ALTER USER bob NOLOGIN
		bob: SELECT 1 => error 28000
		quern: CREATE USER dan NOCREATEDB NOREPLICATION NOBYPASSRLS INHERIT CONNECTION LIMIT -1
		quern: ALTER USER dan NOINHERIT => error 0A000
		quern: ALTER USER dan CREATEDB => error 0A000
		quern: ALTER USER dan CONNECTION LIMIT 1 => error 0A000
		quern: ALTER USER dan PASSWORD 'md5d41d8cd98f00b204e9800998ecf8427e' => error 0A000
		quern: ALTER USER dan PASSWORD 'SCRAM-SHA-256$broken' => error 22023
		quern: ALTER USER dan LOGIN NOLOGIN => error 42601
		quern: SET SESSION AUTHORIZATION dan => error 0A000`)
}

func TestRolesOutliveTheCoordinator(t *testing.T) {
	dir := t.TempDir()
	t.Run("first", func(t *testing.T) {
		play(t, coordinator.Config{DataDir: dir, FirstPassword: "secret"}, `
			quern: CREATE USER ann PASSWORD 'secret'
			quern: GRANT CREATE ON SCHEMA public TO ann
			quern: GRANT SELECT ON sales TO ann
			ann: CREATE VIEW total AS SELECT sum(n) FROM sales`)
	})
	t.Run("second", func(t *testing.T) {
		play(t, coordinator.Config{DataDir: dir, FirstPassword: "not used", AlwaysAsk: true}, `
			ann: TABLE total => 3
			ann: TABLE salaries => error 42501
			quern: REVOKE SELECT ON sales FROM ann
			quern: TABLE total => error 42501`)
	})
}
