CREATE TABLE t (k text, v integer);

INSERT INTO t VALUES ('p', 6), ('p', NULL), ('q', 2), ('q', 5);

CREATE MATERIALIZED VIEW grouped (k, n, total) AS SELECT k, count(*), sum(v), min(v) FROM t GROUP BY k;

CREATE MATERIALIZED VIEW whole WITH (refresh = 'manual') AS SELECT count(*), sum(v), min(v), count(DISTINCT v) AS kinds FROM t WITH DATA;

SELECT * FROM grouped;
----
p|2|6|6
q|2|7|2

DELETE FROM t WHERE v IN (6, 2);

REFRESH MATERIALIZED VIEW grouped;

SELECT * FROM grouped;
----
p|1|NULL|NULL
q|1|5|5

-- A manual view waits to be asked.
SELECT * FROM whole;
----
4|13|2|3

SELECT name, mode, refresh, state, lag_ms > 0, last_epoch, rows FROM system.materialized_views;
----
grouped|incremental|continuous|current|f|2|2
whole|incremental|manual|behind|t|1|1

-- A value comes again, and one copy is deleted.
INSERT INTO t VALUES ('r', 5);

REFRESH MATERIALIZED VIEW CONCURRENTLY whole;

DELETE FROM t WHERE k = 'q';

REFRESH MATERIALIZED VIEW whole;

SELECT * FROM whole;
----
2|5|5|1

TRUNCATE t;

REFRESH MATERIALIZED VIEW grouped;

REFRESH MATERIALIZED VIEW whole;

SELECT count(*) FROM grouped;
----
0

SELECT * FROM whole;
----
0|NULL|NULL|0

-- Views over views, an outer join, a top-n, and a view that is refreshed in full.
CREATE TABLE names (k text, name text);

CREATE MATERIALIZED VIEW best WITH (refresh = '1 hour') AS
SELECT coalesce(name, k) AS name, total FROM grouped LEFT JOIN names USING (k) ORDER BY total DESC NULLS LAST, k LIMIT 2;

CREATE MATERIALIZED VIEW ranked AS SELECT name, rank() OVER (ORDER BY total) FROM best;

INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3), ('a', 3);

INSERT INTO names VALUES ('a', 'Ada');

REFRESH MATERIALIZED VIEW ranked;

SELECT * FROM ranked;
----
Ada|2
c|1

SELECT name, mode, reason, refresh FROM system.materialized_views WHERE name IN ('best', 'ranked');
----
best|incremental|NULL|01:00:00
ranked|full|it has the window function rank()|continuous

ALTER MATERIALIZED VIEW grouped SET (paused);

UPDATE t SET v = 9 WHERE k = 'b';

REFRESH MATERIALIZED VIEW best;
----
error 55000

SELECT state FROM system.materialized_views WHERE name = 'grouped';
----
paused

ALTER MATERIALIZED VIEW grouped RESET (paused);

-- The definition keeps its meaning whatever is renamed or added.
ALTER TABLE t RENAME COLUMN v TO w;

ALTER TABLE t ADD COLUMN v text;

ALTER TABLE t RENAME TO facts;

ALTER MATERIALIZED VIEW grouped RENAME TO sums;

REFRESH MATERIALIZED VIEW ranked;

SELECT * FROM ranked;
----
Ada|1
b|2

SELECT column_name FROM information_schema.columns WHERE table_name = 'sums' ORDER BY ordinal_position;
----
k
n
total
min

ALTER TABLE facts DROP COLUMN w;
----
error 2BP01

DROP TABLE facts;
----
error 2BP01

DROP MATERIALIZED VIEW sums;
----
error 2BP01

DROP TABLE whole;
----
error 42809

DELETE FROM sums;
----
error 42809

REFRESH MATERIALIZED VIEW facts;
----
error 42809

-- WITH NO DATA, and equal rows.
CREATE MATERIALIZED VIEW later AS SELECT k FROM facts WITH NO DATA;

CREATE MATERIALIZED VIEW IF NOT EXISTS later AS SELECT 1;

CREATE MATERIALIZED VIEW later AS SELECT 1;
----
error 42P07

SELECT * FROM later;
----
error 55000

REFRESH MATERIALIZED VIEW later;

DELETE FROM facts WHERE w = 1;

REFRESH MATERIALIZED VIEW later;

SELECT * FROM later;
----
a
b
c

SELECT ispopulated, relispopulated FROM pg_matviews JOIN pg_class ON relname = matviewname WHERE relname = 'later';
----
t|t

REFRESH MATERIALIZED VIEW later WITH NO DATA;

SELECT ispopulated, relispopulated FROM pg_matviews JOIN pg_class ON relname = matviewname WHERE relname = 'later';
----
f|f

SELECT * FROM later;
----
error 55000

-- Views that read nothing, or can have no rows.
CREATE MATERIALIZED VIEW constant AS SELECT 1 AS one;

CREATE MATERIALIZED VIEW never AS SELECT k FROM facts WHERE false;

CREATE MATERIALIZED VIEW no_rows AS SELECT k FROM facts LIMIT 0;

INSERT INTO facts VALUES ('z', 0);

REFRESH MATERIALIZED VIEW never;

REFRESH MATERIALIZED VIEW no_rows;

DELETE FROM facts WHERE k = 'z';

SELECT one, (SELECT count(*) FROM never), (SELECT count(*) FROM no_rows) FROM constant;
----
1|0|0

DROP MATERIALIZED VIEW constant, never, no_rows;

-- A plain view that is replaced has the views over it built again.
CREATE VIEW some_facts AS SELECT k FROM facts WHERE w < 5;

CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM some_facts;

CREATE OR REPLACE VIEW some_facts AS SELECT k FROM facts;

REFRESH MATERIALIZED VIEW counted;

SELECT * FROM counted;
----
3

CREATE OR REPLACE VIEW some_facts AS SELECT count::text AS k FROM counted;
----
error 42P19

CREATE MATERIALIZED VIEW bad AS SELECT k FROM facts WHERE random() < 0.5;
----
error 0A000

CREATE MATERIALIZED VIEW bad AS SELECT now();
----
error 0A000

CREATE MATERIALIZED VIEW bad AS SELECT count(*) FROM system.queries;
----
error 0A000

CREATE MATERIALIZED VIEW bad AS SELECT name FROM pg_settings;
----
error 0A000

CREATE MATERIALIZED VIEW bad AS SELECT current_setting('timezone');
----
error 0A000

CREATE MATERIALIZED VIEW bad WITH (refresh = 'sometimes') AS SELECT 1;
----
error 22023

ALTER MATERIALIZED VIEW whole SET (fillfactor = 50);
----
error 22023

CREATE MATERIALIZED VIEW bad AS SELECT 1 / (w - 9) FROM facts;
----
error 22012

BEGIN;

CREATE MATERIALIZED VIEW bad AS SELECT k FROM facts;

ROLLBACK;

DROP TABLE facts CASCADE;

SELECT count(*) FROM system.materialized_views;
----
0

-- Files: a new one is inserted rows, and one that is replaced has the view built again.
COPY (SELECT 1 AS n) TO '$DIR/parts/1.parquet';

CREATE MATERIALIZED VIEW loaded AS SELECT count(*), sum(n) FROM parts;

COPY (SELECT 20 AS n) TO '$DIR/parts/2.parquet';

REFRESH MATERIALIZED VIEW loaded;

SELECT * FROM loaded;
----
2|21

COPY (SELECT 300 AS n FROM generate_series(1, 2)) TO '$DIR/parts/1.parquet';

REFRESH MATERIALIZED VIEW loaded;

SELECT * FROM loaded;
----
3|620

DROP MATERIALIZED VIEW loaded;

-- A view's clock stands still, so a deletion finds the row that its insertion made.
CREATE TABLE clock_words (word text);

CREATE MATERIALIZED VIEW clock_times AS SELECT word::timestamptz AS "$key" FROM clock_words;

INSERT INTO clock_words VALUES ('now');

REFRESH MATERIALIZED VIEW clock_times;

DELETE FROM clock_words;

REFRESH MATERIALIZED VIEW clock_times;

SELECT count(*) FROM clock_times;
----
0
