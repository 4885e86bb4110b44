CREATE SCHEMA plant;

CREATE TYPE plant.sensor AS (at timestamptz, temp double precision, label varchar(8));

CREATE TABLE plant.d1 OF plant.sensor;

CREATE TABLE plant.d2 OF plant.sensor (temp NOT NULL, label WITH OPTIONS DEFAULT 'none') WITH (sort_key = 'at');

INSERT INTO plant.d2 (at, temp) VALUES ('2024-01-01 00:00+00', 1.5);

INSERT INTO plant.d2 (at) VALUES ('2024-01-01 00:00+00');
----
error 23502

INSERT INTO plant.d1 (label) VALUES ('far too long');
----
error 22001

CREATE TABLE plant.d3 OF plant.sensor (missing NOT NULL);
----
error 42703

CREATE TABLE plant.d3 OF plant.missing;
----
error 42704

CREATE TABLE plant.d3 OF plant.d1;
----
error 42809

-- Types and relations share their names.
CREATE TYPE plant.d1 AS (a int);
----
error 42710

CREATE VIEW plant.sensor AS SELECT 1;
----
error 42P07

ALTER TABLE plant.d1 RENAME TO sensor;
----
error 42P07

CREATE TYPE twice AS (a int, a int);
----
error 42701

-- The columns are the type's to change.
ALTER TABLE plant.d1 ADD speed int;
----
error 42809

ALTER TYPE plant.sensor ADD ATTRIBUTE speed int;
----
error 2BP01

ALTER TYPE plant.sensor ADD ATTRIBUTE speed int CASCADE, DROP ATTRIBUTE IF EXISTS missing CASCADE;

ALTER TYPE plant.sensor RENAME ATTRIBUTE label TO tag CASCADE;

SELECT temp, tag, speed FROM plant.d2;
----
1.5|none|NULL

-- The second table has it in its sort_key, so the first keeps it too.
ALTER TYPE plant.sensor DROP ATTRIBUTE at CASCADE;
----
error 2BP01

SELECT count(at) FROM plant.d1;
----
0

ALTER TYPE plant.sensor RENAME TO meter;

SELECT relname, relkind, reloftype::regtype FROM pg_class WHERE relnamespace = 'plant'::regnamespace;
----
d1|r|plant.meter
d2|r|plant.meter
meter|c|-

SELECT attname, format_type(atttypid, atttypmod) FROM pg_type t JOIN pg_attribute ON attrelid = typrelid WHERE typtype = 'c' ORDER BY attnum;
----
at|timestamp with time zone
temp|double precision
tag|character varying(8)
speed|integer

ALTER TABLE plant.d1 NOT OF;

ALTER TYPE plant.meter DROP ATTRIBUTE tag CASCADE;

ALTER TABLE plant.d1 OF plant.meter;
----
error 42804

-- Patterns. A time column is no series.
CREATE TABLE plant."odd.one" ("12" int, "a`b" text);

CREATE VIEW plant.hot AS SELECT at, temp AS degrees FROM plant.d1;

SELECT path, data_type, kind, template FROM match_series('root.**') ORDER BY path;
----
root.plant.`odd.one`.`12`|integer|table|NULL
root.plant.`odd.one`.`a``b`|text|table|NULL
root.plant.d1.speed|integer|table|NULL
root.plant.d1.tag|character varying(8)|table|NULL
root.plant.d1.temp|double precision|table|NULL
root.plant.d2.speed|integer|table|plant.meter
root.plant.d2.temp|double precision|table|plant.meter
root.plant.hot.degrees|double precision|view|NULL

SELECT table_name, column_name FROM match_series('root.*.d*.t*p, root.plant.`odd.one`.`12`, root.*.temp');
----
d1|temp
d2|temp
odd.one|12

SELECT * FROM match_series('plant.d1.temp');
----
error 42602

CREATE MATERIALIZED VIEW listed AS SELECT path FROM match_series('root.**');
----
error 0A000

-- A drop in steps.
INSERT INTO plant.d1 VALUES ('2024-01-01 00:00+00', 20, 'a', 3);

CALL begin_drop('root.plant.d1.temp');
----
error 2BP01

CALL begin_drop('root.plant.*.speed');
----
error 42809

CALL begin_drop('root.plant.*.speed, root.plant.d1.tag', kind => 'series');
----
2

SELECT path, state FROM system.black_list WHERE state = 'barred';
----
root.plant.d1.speed|barred
root.plant.d1.tag|barred

SELECT degrees FROM plant.hot;
----
20

SELECT * FROM plant.d1;
----
error 55Q10

WITH c AS (SELECT tag FROM plant.d1) SELECT * FROM c;
----
error 55Q10

SELECT count(*) FROM plant.d1 WHERE CASE random(0, 1) WHEN 2 THEN temp > 0 END;
----
0

SELECT count(*) FROM plant.d1 WHERE EXISTS (SELECT FROM plant.d2 WHERE d2.temp < d1.speed);
----
error 55Q10

INSERT INTO plant.d1 (speed) VALUES (1);
----
error 55Q10

UPDATE plant.d1 SET temp = 0;
----
error 55Q10

DELETE FROM plant.d1 WHERE tag = 'a';
----
error 55Q10

TRUNCATE plant.d1;
----
error 55Q10

ALTER TABLE plant.d1 RENAME TO other;
----
error 55Q10

INSERT INTO plant.d1 (temp) VALUES (21);

CALL cancel_drop('root.plant.d1.tag');
----
1

CALL finish_drop('root.plant.d1.*');
----
1

SELECT * FROM plant.d1;
----
2024-01-01 00:00:00+00|20|a
NULL|21|NULL

CALL begin_drop('root.plant.d1, root.plant.hot');
----
3

SELECT 1 FROM plant.hot;
----
error 55Q10

CREATE OR REPLACE VIEW plant.hot AS SELECT 1;
----
error 55Q10

CALL finish_drop('root.**');
----
3

DROP TYPE plant.meter;
----
error 2BP01

DROP TYPE IF EXISTS plant.meter, missing CASCADE;

SELECT table_name FROM information_schema.tables WHERE table_schema = 'plant';
----
odd.one

CREATE TYPE plant.last AS (a int);

DROP SCHEMA plant CASCADE;

SELECT count(*) FROM pg_type WHERE typtype = 'c';
----
0

-- A table that is about to be dropped cannot be altered through its type either.
CREATE TYPE pair AS (a int, b int);

CREATE TABLE doomed OF pair;

CALL begin_drop('root.public.doomed');
----
1

ALTER TYPE pair DROP ATTRIBUTE b CASCADE;
----
error 55Q10
