CREATE TABLE t (id integer NOT NULL, code text, price numeric(6,2) DEFAULT 9, at timestamptz);

COPY (SELECT n AS id, lpad(n::text, 3, '0') AS code, n / 8.0 AS price, '2024-01-01 12:00' AS at FROM generate_series(7, 8) n) TO '$DIR/in/a.csv';

COPY (SELECT 9 AS id, E'a,"b"\n' AS code, NULL AS price, NULL AS at) TO '$DIR/in/b.csv.gz';

-- The table's types read the text, so 007 stays as it is.
COPY t FROM '$DIR/in/*';

SELECT * FROM t ORDER BY id;
----
7|007|0.88|2024-01-01 12:00:00+00
8|008|1.00|2024-01-01 12:00:00+00
9|a,"b"\n|NULL|NULL

-- With a format, the defaults are PostgreSQL's: there is no header.
COPY t FROM '$DIR/in/a.csv' WITH (format csv);
----
error 22P02

COPY t FROM '$DIR/in/a.csv' WITH (format csv, header match) WHERE id > 7;

COPY (SELECT 'x' AS a, 10 AS b) TO '$DIR/in/plain.txt' WITH (format csv, header false, delimiter E'\t');

COPY t (code, id) FROM '$DIR/in/plain.txt';

COPY (SELECT 11 AS id, '011' AS code) TO '$DIR/in/c.json';

COPY t FROM '$DIR/in/c.json';

-- Parquet goes by name if it can, and otherwise by position.
COPY (SELECT true AS unwanted, 12 AS "Code", '12' AS id) TO '$DIR/in/named.parquet';

COPY t (id, code) FROM '$DIR/in/named.parquet';

COPY (SELECT 13::bigint AS a, 1.239::float8 AS b) TO '$DIR/in/placed.parquet';

COPY t (id, price) FROM '$DIR/in/placed.parquet';

SELECT id, code, price FROM t WHERE id > 7 AND id <> 9 ORDER BY id;
----
8|008|1.00
8|008|1.00
10|x|9.00
11|011|NULL
12|12|9.00
13|NULL|1.24

-- What COPY TO writes, COPY FROM reads.
CREATE TABLE again AS TABLE t WITH NO DATA;

COPY t TO '$DIR/out/t.csv';

COPY t TO '$DIR/out/t.json';

COPY t TO '$DIR/out/folder' WITH (format parquet);

COPY again FROM '$DIR/out/t.csv';

COPY again FROM '$DIR/out/t.json';

COPY again FROM '$DIR/out/folder';

SELECT (SELECT count(*) FROM again), (SELECT count(*) FROM (TABLE again EXCEPT TABLE t) d);
----
24|0

COPY t (id) FROM '$DIR/in/plain.txt';
----
error 22P04

COPY t (id) FROM '$DIR/in/c.json';
----
error 22P04

COPY t FROM '$DIR/in/named.parquet';
----
error 42703

COPY t (price, code) FROM '$DIR/in/placed.parquet';
----
error 23502

COPY t FROM '$DIR/in/absent.csv';
----
error 58P01

COPY t FROM '$DIR/in/a.csv' WITH (format csv, colour 'red');
----
error 22023

COPY t FROM '$DIR/in/a.csv' WITH (format csv, on_error ignore);
----
error 0A000

COPY t FROM STDIN;
----
error 0A000

SELECT count(*) FROM t;
----
8
