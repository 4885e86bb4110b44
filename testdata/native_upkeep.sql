-- Flushes and compaction change no answer.
CREATE TABLE t (k integer NOT NULL, v text, gone double precision) WITH (sort_key = 'k')

INSERT INTO t SELECT n, 'v' || n, n / 2.0 FROM generate_series(1, 300) g(n)

SELECT count(*), sum(k), min(v) FROM t
----
300|45150|v1

CALL flush('t')

UPDATE t SET v = 'changed' WHERE k % 100 = 0

DELETE FROM t WHERE k <= 50

INSERT INTO t VALUES (1000, 'late', NULL)

SELECT count(*), sum(k), count(*) FILTER (WHERE v = 'changed') FROM t
----
251|44875|3

ALTER TABLE t DROP COLUMN gone, ADD COLUMN extra integer DEFAULT 7

CALL compact('public.t')

SELECT count(*), sum(k), sum(extra), count(*) FILTER (WHERE v = 'changed') FROM t
----
251|44875|1757|3

-- Rows have new ids after a rewrite.
DELETE FROM t WHERE k > 52

SELECT * FROM t
----
51|v51|7
52|v52|7

-- A rewrite may leave nothing.
DELETE FROM t

CALL compact()

SELECT count(*) FROM t
----
0

CREATE SCHEMA "Other one"

CREATE TABLE "Other one".u AS SELECT n FROM generate_series(1, 10) g(n)

CALL flush('"Other one"')

CALL compact(schema_name => 'Other one')

CALL flush('U', 'Other one')

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT u.n FROM r JOIN "Other one".u ON u.n = r.n + 1) SELECT sum(n) FROM r
----
55

CALL flush('nothing')
----
error 42P01

CALL flush(schema_name => 'nothing')
----
error 3F000

CALL compact('a.b.c')
----
error 42602

CREATE VIEW v AS SELECT 1 AS one

CALL flush('v')
----
error 42809

CALL settle(ARRAY[12345])
----
error 42704

-- A transaction's write shows at COMMIT.
BEGIN

INSERT INTO t VALUES (1, 'a', 1)

SELECT count(*) FROM t
----
0

INSERT INTO t VALUES (2, 'b', 2)
----
error 0A000

COMMIT

BEGIN

TRUNCATE t

ROLLBACK

BEGIN READ ONLY

DELETE FROM t
----
error 25006

ROLLBACK

SELECT * FROM t
----
1|a|1

-- A statement that fails leaves nothing, and CREATE TABLE AS no table.
INSERT INTO t SELECT nullif(n, 200), 'x', 0 FROM generate_series(1, 200) g(n)
----
error 23502

CREATE TABLE never AS SELECT 1 / (n - 200) AS q FROM generate_series(1, 200) g(n)
----
error 22012

SELECT count(*) FROM never
----
error 42P01

SELECT count(*) FROM t
----
1
