CREATE SCHEMA a;

CREATE SCHEMA IF NOT EXISTS a;

CREATE SCHEMA a;
----
error 42P06

CREATE SCHEMA system;
----
error 42P06

CREATE SCHEMA pg_mine;
----
error 42939

CREATE ROLE ann;

CREATE SCHEMA AUTHORIZATION ann;

DROP ROLE ann;
----
error 2BP01

SELECT schema_name, schema_owner FROM information_schema.schemata WHERE schema_name LIKE 'a%';
----
a|quern
ann|ann

CREATE VIEW v AS SELECT 'public' AS home;

SET search_path = missing, a, public;

SELECT current_schema, current_schemas(false);
----
a|{a,public}

-- The name in this view stays public.v, though a.v then comes before it on the path.
CREATE VIEW v AS SELECT 'a over ' || home AS home FROM v;

SELECT a.v.home FROM v;
----
a over public

CREATE TABLE t (n int);

INSERT INTO t VALUES (1);

RESET search_path;

TABLE t;
----
error 42P01

SELECT quern.a.t.n, 'a.t'::regclass FROM a.t;
----
1|a.t

GRANT INSERT, TRUNCATE ON ALL TABLES IN SCHEMA a TO ann;

SELECT p, has_table_privilege('ann', 'a.t', p) FROM unnest(ARRAY['select', 'insert', 'update', 'truncate', 'delete, insert']) p;
----
select|f
insert|t
update|f
truncate|t
delete, insert|t

ALTER TABLE a.t RENAME TO u;

REVOKE TRUNCATE ON a.u FROM ann;

SELECT relacl FROM pg_class WHERE oid = 'a.u'::regclass;
----
{ann=a/quern,quern=arwdDt/quern}

SELECT table_name, privilege_type FROM information_schema.table_privileges WHERE grantee = 'ann';
----
u|INSERT
v|INSERT
v|TRUNCATE

GRANT CREATE ON DATABASE quern TO ann;

SELECT has_database_privilege('ann', 'quern', 'create'), has_schema_privilege('ann', 'a', 'usage'), has_schema_privilege('ann', 'ann', 'create');
----
t|f|t

CREATE VIEW outside AS TABLE a.u;

DROP SCHEMA a;
----
error 2BP01

DROP SCHEMA missing;
----
error 3F000

DROP SCHEMA system;
----
error 42501

ALTER TABLE a.u SET SCHEMA ann;
----
error 0A000

DROP SCHEMA IF EXISTS missing, a CASCADE;

ALTER SCHEMA ann OWNER TO quern;

DROP ROLE ann;

SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema IN ('a', 'public');
----
public|v

SELECT * FROM system.grants;
----
public|USAGE|public|NULL

CREATE SCHEMA "A, ""b";

SET search_path = "A, ""b", 'Other', "$user", public;

SELECT current_setting('search_path'), current_schema;
----
"A, ""b", "Other", "$user", public|A, "b

-- Here the path is one string, in which a name that has no quotes is folded.
SELECT set_config('search_path', ' PUBLIC,$user , my-schema,"A, ""b",""', false);
----
public, "$user", "my-schema", "A, ""b"

SELECT set_config('search_path', 'a b', false);
----
error 22023

SET search_path = '';

SELECT current_schema;
----
NULL
