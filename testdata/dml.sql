CREATE TABLE t (id integer NOT NULL, name text DEFAULT 'nobody', price numeric(6,2) DEFAULT 1 + 1, day date);

INSERT INTO t VALUES (1, 'a', 1.005, '2024-01-01'), (2, DEFAULT, '3', timestamp '2024-01-02 10:00');

INSERT INTO t (day, id) VALUES (NULL, 2.5), (DEFAULT, '4');

INSERT INTO t VALUES (5);

INSERT INTO t (id, name) VALUES ((SELECT max(id) + 1 FROM t), 007), (7, true);

SELECT * FROM t ORDER BY id;
----
1|a|1.01|2024-01-01
2|nobody|3.00|2024-01-02
3|nobody|2.00|NULL
4|nobody|2.00|NULL
5|nobody|2.00|NULL
6|7|2.00|NULL
7|true|2.00|NULL

-- A statement does not see its own rows, and a literal takes the type of its column.
WITH doubled AS (SELECT id + 10 AS id FROM t) INSERT INTO t (id, day) SELECT id, '2025-05-05' FROM doubled ORDER BY id DESC LIMIT 2;

INSERT INTO t (id) (VALUES (31), (30) ORDER BY 1 LIMIT 1);

SELECT id, day FROM t WHERE id > 7 ORDER BY id;
----
16|2025-05-05
17|2025-05-05
30|NULL

-- A bad row leaves nothing.
INSERT INTO t (id) VALUES (40), (NULL);
----
error 23502

INSERT INTO t DEFAULT VALUES;
----
error 23502

INSERT INTO t (id) SELECT nullif(n, 2999) FROM generate_series(40, 3000) n;
----
error 23502

INSERT INTO t (id) VALUES (40), ('x');
----
error 22P02

INSERT INTO t (id, price) VALUES (40, 10000);
----
error 22003

INSERT INTO t (id) SELECT '40'::text;
----
error 42804

INSERT INTO t (id) VALUES (true);
----
error 42804

INSERT INTO t (id, nme) VALUES (40, 'a');
----
error 42703

INSERT INTO t (id, id) VALUES (40, 41);
----
error 42701

INSERT INTO t (id) VALUES (40, 'a');
----
error 42601

INSERT INTO t (id, name) VALUES (40);
----
error 42601

INSERT INTO t VALUES (40), (41, 'a');
----
error 42601

INSERT INTO t VALUES (count(*));
----
error 42803

INSERT INTO missing VALUES (1);
----
error 42P01

SELECT count(*) FROM t;
----
10

-- UPDATE reads the old row throughout.
UPDATE t SET id = id + 100, name = id, price = DEFAULT WHERE id < 3;

UPDATE t AS x SET (name, price) = (upper(x.name), price / 3), day = NULL WHERE id IN (SELECT max(id) FROM t WHERE id < 20);

UPDATE t SET (name, day) = (SELECT 'n' || count(*), min(day) FROM t earlier WHERE earlier.id > t.id) WHERE id = 7;

UPDATE t SET (name, price) = (SELECT 'none', 0 WHERE false) WHERE id = 6;

SELECT * FROM t WHERE id > 5 ORDER BY id;
----
6|NULL|NULL|NULL
7|n5|2.00|2024-01-01
16|nobody|2.00|2025-05-05
17|NOBODY|0.67|NULL
30|nobody|2.00|NULL
101|1|2.00|2024-01-01
102|2|2.00|2024-01-02

-- A row that is matched twice is changed once, from one of its matches.
UPDATE t SET price = price + v.n, name = v.word FROM (VALUES (3, 1, 'one'), (3, 2, 'two'), (4, 5, 'five')) v(id, n, word) WHERE t.id = v.id;

SELECT id, (price, name) IN ((3, 'one'), (4, 'two'), (7, 'five')) FROM t WHERE id IN (3, 4) ORDER BY id;
----
3|t
4|t

UPDATE t SET id = NULL WHERE id = 5;
----
error 23502

UPDATE t SET price = 1 / (id - 30);
----
error 22012

UPDATE t SET id = 1, id = 2;
----
error 42601

UPDATE t SET (id, name) = (1, 'a', 2);
----
error 42601

UPDATE t SET id = sum(id);
----
error 42803

UPDATE t SET name = (SELECT name FROM t);
----
error 21000

UPDATE t SET id = 1 FROM t;
----
error 42712

WITH gone AS (SELECT 101 AS id UNION ALL SELECT 101 UNION ALL SELECT 16) DELETE FROM t USING gone WHERE t.id = gone.id;

DELETE FROM t x WHERE NOT EXISTS (SELECT FROM t WHERE id = x.id + 1) AND id > 5;

DELETE FROM t WHERE false;

SELECT id FROM t ORDER BY id;
----
3
4
5
6

DELETE FROM t;

SELECT count(*) FROM t;
----
0

-- What a type says besides its values.
CREATE TABLE m (code varchar(3), at timestamp(0), doc jsonb, tags integer[], span interval, r real DEFAULT random());

INSERT INTO m VALUES ('ab     ', '2024-01-01 00:00:00.6', '{"b": 1,  "a": 2}', ARRAY[1.4, 2], time '01:00'), ('é', date '2024-01-02', NULL, '{3}', '1 day');

SELECT code || '.', at, doc, tags, span, count(*) OVER (PARTITION BY r) FROM m ORDER BY at;
----
ab .|2024-01-01 00:00:01|{"a": 2, "b": 1}|{1,2}|01:00:00|1
é.|2024-01-02 00:00:00|NULL|{3}|1 day|1

INSERT INTO m (code) VALUES ('abcd');
----
error 22001

UPDATE m SET code = code || 'xyz';
----
error 22001

-- CREATE TABLE AS and SELECT INTO.
CREATE TABLE squares (n, square) AS SELECT n, n * n, 'x' AS word FROM generate_series(1, 3000) n;

CREATE TABLE IF NOT EXISTS squares AS SELECT 1 / 0 AS n;

CREATE TABLE hollow AS TABLE squares WITH NO DATA;

SELECT n INTO small FROM squares WHERE n < 3 UNION SELECT 9;

SELECT (SELECT count(word) FROM squares), (SELECT sum(square) FROM squares), (SELECT count(square) FROM hollow), (SELECT sum(n) FROM small);
----
3000|9004500500|0|12

UPDATE squares s SET square = -small.n FROM small WHERE s.n % 10 = small.n;

SELECT count(*), sum(square) FILTER (WHERE square < 0) FROM squares;
----
3000|-3600

CREATE TABLE squares AS SELECT 1 AS n;
----
error 42P07

CREATE TABLE twice AS SELECT 1 AS n, 2 AS n;
----
error 42701

CREATE TABLE wide (a, b) AS SELECT 1;
----
error 42601

CREATE TABLE failed AS SELECT 1 / (n - 2999) AS x FROM squares;
----
error 22012

SELECT * FROM failed;
----
error 42P01

SELECT * FROM (SELECT 1 INTO inner_table) s;
----
error 42601

-- Departures from PostgreSQL.
INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING;
----
error 0A000

DELETE FROM t RETURNING id;
----
error 0A000

MERGE INTO t USING small ON id = n WHEN MATCHED THEN DELETE;
----
error 0A000

UPDATE m SET tags[1] = 0;
----
error 0A000

COPY (SELECT 1 AS n) TO '$DIR/file.parquet';

INSERT INTO file VALUES (2);
----
error 42809
