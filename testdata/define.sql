CREATE TABLE t (
  id bigint NOT NULL, "Näme" varchar(5) DEFAULT 'é,)' NOT NULL, price numeric(6, 2) DEFAULT round(1.239, 2), tags text[] DEFAULT ARRAY['a', 'b'],
  at timestamptz(3) DEFAULT now(), key uuid DEFAULT gen_random_uuid(), doc jsonb, span interval day to hour
) WITH (sort_key = 'id, "Näme"', time_column = at, page_rows = 100);

SELECT attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid)
FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid = 't'::regclass ORDER BY attnum;
----
id|bigint|t|NULL
Näme|character varying(5)|t|'é,)'
price|numeric(6,2)|f|round(1.239, 2)
tags|text[]|f|ARRAY['a', 'b']
at|timestamp(3) with time zone|f|now()
key|uuid|f|gen_random_uuid()
doc|jsonb|f|NULL
span|interval|f|NULL

SELECT unnest(reloptions) FROM pg_class WHERE relname = 't';
----
sort_key=id, "Näme"
time_column=at
page_rows=100

INSERT INTO t (id) VALUES (1), (2);

SELECT min("Näme"), sum(price), min(tags[2]), count(DISTINCT at), count(DISTINCT key) FROM t;
----
é,)|2.48|b|1|2

INSERT INTO t VALUES (3, 'too long');
----
error 22001

CREATE TABLE bare (LIKE t, more int);

CREATE TABLE whole (LIKE t INCLUDING ALL);

SELECT table_name, is_nullable, column_default, data_type, character_maximum_length FROM information_schema.columns WHERE column_name = 'Näme';
----
bare|NO|NULL|character varying|5
t|NO|'é,)'|character varying|5
whole|NO|'é,)'|character varying|5

CREATE TABLE IF NOT EXISTS t (other int);

CREATE TABLE t (other int);
----
error 42P07

CREATE TABLE bad (a int PRIMARY KEY);
----
error 0A000

CREATE TABLE bad (a int, UNIQUE (a));
----
error 0A000

CREATE TABLE bad (a int CHECK (a > 0));
----
error 0A000

CREATE TABLE bad (a int REFERENCES t);
----
error 0A000

CREATE TABLE bad (a serial);
----
error 0A000

CREATE TABLE bad (a varchar(3)[]);
----
error 0A000

CREATE TABLE bad ();
----
error 0A000

CREATE TABLE bad (a int, a int);
----
error 42701

CREATE TABLE bad (a int DEFAULT 'x');
----
error 22P02

CREATE TABLE bad (a int DEFAULT true);
----
error 42804

CREATE TABLE bad (a int DEFAULT (SELECT 1));
----
error 0A000

CREATE TABLE bad (a int) WITH (sort_key = b);
----
error 42703

CREATE TABLE bad (a int) WITH (time_column = a);
----
error 42804

CREATE TABLE bad (a int) WITH (page_rows = 0);
----
error 22023

CREATE TABLE bad (a int) WITH (fillfactor = 70);
----
error 22023

ALTER TABLE t DROP id;
----
error 2BP01

DROP TABLE t, bare, whole;

CREATE TABLE p (a int NOT NULL, b int, c int);

INSERT INTO p VALUES (1, 2, 3);

CREATE VIEW star AS SELECT * FROM p;

CREATE VIEW third AS SELECT z FROM p q(x, y, z);

CREATE VIEW above AS TABLE third;

ALTER TABLE p ADD d text NOT NULL DEFAULT 'old', ALTER d SET DEFAULT 'n' || 'ew', ADD IF NOT EXISTS a text, ALTER a DROP NOT NULL;

INSERT INTO p (c) VALUES (4);

TABLE p;
----
1|2|3|old
NULL|NULL|4|new

ALTER TABLE p ADD e int NOT NULL;
----
error 23502

ALTER TABLE p ADD e float8 DEFAULT random();
----
error 0A000

ALTER TABLE p ALTER nope SET DEFAULT 1;
----
error 42703

ALTER TABLE p RENAME a TO b;
----
error 42701

ALTER TABLE p ALTER a TYPE text;
----
error 0A000

ALTER TABLE star ADD e int;
----
error 42809

-- A view keeps the columns and the relations that it was made with.
ALTER TABLE p RENAME c TO renamed;

ALTER TABLE p RENAME TO moved;

CREATE TABLE p (a text);

ALTER VIEW third RENAME TO last;

SELECT a, b, c FROM star;
----
1|2|3
NULL|NULL|4

SELECT d FROM star;
----
error 42703

ALTER TABLE moved DROP b;
----
error 2BP01

ALTER TABLE moved DROP b CASCADE, DROP IF EXISTS nope, ADD b int, ALTER d DROP DEFAULT;

TABLE star;
----
error 42P01

TABLE above;
----
3
4

TABLE moved;
----
1|3|old|NULL
NULL|4|new|NULL

INSERT INTO moved (a) VALUES (5);
----
error 23502

TRUNCATE moved, above;
----
error 42809

TRUNCATE moved, p;

SELECT count(*) FROM above;
----
0

DROP TABLE moved;
----
error 2BP01

DROP TABLE moved CASCADE;

SELECT table_name FROM information_schema.tables WHERE table_schema = 'public';
----
p

-- An option that is an identifier names one column, as it is.
CREATE TABLE cased ("Time" timestamptz, time timestamptz, "a,b" int) WITH (time_column = "Time", sort_key = "a,b");

CREATE TABLE keyword (LIKE cased) WITH (time_column = time);

SELECT relname, array_to_string(reloptions, ' ') FROM pg_class WHERE relname IN ('cased', 'keyword');
----
cased|sort_key="a,b" time_column="Time"
keyword|time_column=time
