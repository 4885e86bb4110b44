CREATE VIEW "Odd name" AS SELECT 1::numeric(7, 2) AS amount, ARRAY['a'] AS tags;

SELECT attname, format_type(atttypid, atttypmod), attrelid::regclass FROM pg_attribute WHERE attrelid = 'PUBLIC."Odd name"'::regclass;
----
amount|numeric(7,2)|"Odd name"
tags|text[]|"Odd name"

SELECT 'pg_class'::regclass::oid, 'system.workers'::regclass, 7::regclass, 'int[]'::regtype, 'double precision'::regtype::oid, to_regclass('none'), to_regtype('hstore');
----
1259|system.workers|7|integer[]|701|NULL|NULL

SELECT 'none'::regclass;
----
error 42P01

SELECT count(*) FILTER (WHERE (quote_ident(nspname) || '.' || quote_ident(relname))::regclass IS DISTINCT FROM c.oid), count(*) - count(DISTINCT c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace;
----
0|0

SELECT has_table_privilege('"Odd name"', 'SELECT'), has_table_privilege('"Odd name"', 'INSERT'), pg_size_pretty(123456789), current_schemas(true);
----
t|t|118 MB|{pg_catalog,public}

SELECT format_type((SELECT max(oid) FROM pg_type WHERE typname = 'int8'), NULL), (information_schema._pg_expandarray(ARRAY[7])).x;
----
bigint|7

SELECT lookup('pg_type', 'oid', 'typname', 20);
----
error 42883

SELECT set_config('search_path', 'nowhere, system', false);
----
nowhere, system

SELECT current_schema(), pg_table_is_visible('public."Odd name"'::regclass), 'workers'::regclass;
----
system|f|workers

RESET search_path;

BEGIN READ ONLY;

DROP VIEW "Odd name";
----
error 25006

SET LOCAL TimeZone = 'Asia/Tokyo';

SET application_name = 'kept';

SAVEPOINT s;

SET application_name = 'undone';

ROLLBACK TO s;

COMMIT;

SELECT current_setting('TimeZone'), current_setting('application_name'), current_setting('transaction_read_only');
----
UTC|kept|off

BEGIN ISOLATION LEVEL SERIALIZABLE;
----
error 0A000

SAVEPOINT s;
----
error 25P01

DROP VIEW "Odd name";
