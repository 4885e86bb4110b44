SHOW TimeZone;
----
UTC

SET TIME ZONE 'Asia/Kolkata';

SELECT TIMESTAMPTZ '2024-01-01 00:00:00+00' + n * INTERVAL '1 hour', current_setting('timezone') FROM generate_series(1, 1) g(n);
----
2024-01-01 06:30:00+05:30|Asia/Kolkata

SET TimeZone = 'Mars/Olympus';
----
error 22023

RESET TimeZone;

SHOW timezone;
----
UTC

SET statement_timeout = 90000;

SHOW statement_timeout;
----
90s

SET statement_timeout = '1 fortnight';
----
error 22023

SET result_hold = '2MB';

SELECT setting FROM system.settings WHERE name = 'result_hold';
----
2MiB

SET join_distribution = 'sideways';
----
error 22023

SET no_such_thing = 1;
----
error 42704

SHOW no_such_thing;
----
error 42704

SET client_encoding = 'utf8';

SET client_encoding = 'LATIN1';
----
error 0A000

SELECT count(*) FROM schemata;
----
error 42P01

SET search_path = public, information_schema;

SELECT schema_name FROM schemata;
----
information_schema
pg_catalog
public
system

-- A transaction holds one write, which is seen only after COMMIT.
BEGIN;

COPY (SELECT 1 AS n) TO '$DIR/kept.parquet';

SELECT * FROM kept;
----
error 42P01

CREATE VIEW second AS SELECT 2;
----
error 0A000

COMMIT;

SELECT * FROM kept;
----
1

BEGIN;

SET application_name = 'undone';

COPY (SELECT 1 AS n) TO '$DIR/undone.parquet';

ROLLBACK;

SELECT table_name, current_setting('application_name') FROM tables WHERE table_schema = 'public';
----
kept|

-- Outside a transaction this has no effect, however it is spelled.
SELECT set_config('Transaction_Read_Only', 'on', false);
----
on

SHOW transaction_read_only;
----
off
