-- What a fixture must answer, from its data directory and from its backup. Each fixture keeps its own copy.

SELECT * FROM kinds ORDER BY id;
SELECT * FROM records ORDER BY id;
SELECT count(*) FROM emptied;
SELECT state, count(*), sum(id) AS ids, sum(total) AS total FROM sales.orders GROUP BY state ORDER BY state;
SELECT * FROM sales.orders WHERE id BETWEEN 249 AND 251 ORDER BY id;
SELECT * FROM sales.paid ORDER BY name;
REFRESH MATERIALIZED VIEW behind;
SELECT * FROM behind;
REFRESH MATERIALIZED VIEW sales.revenue;
SELECT * FROM sales.revenue ORDER BY name;
SELECT column_name, full_data_type, is_nullable, column_default FROM information_schema.columns
WHERE table_schema = 'sales' AND table_name = 'orders' ORDER BY ordinal_position;
SELECT rolname, rolcanlogin FROM pg_roles WHERE rolname IN ('ann', 'readers') ORDER BY 1;
SELECT has_table_privilege('ann', 'sales.orders', 'SELECT') AS orders, has_table_privilege('ann', 'kinds', 'SELECT') AS kinds;
SELECT same(id::bigint) FROM kinds ORDER BY id;
SELECT table_name, period FROM system.retention;
SELECT name, timing, arguments, enabled FROM system.triggers;
SELECT schema_name, user_name, quota, allowed FROM system.quotas WHERE allowed IS NOT NULL ORDER BY quota;
SELECT name, table_name, filter, state FROM system.pipes;

-- It must take changes too.
DELETE FROM sales.orders WHERE id < 100;
INSERT INTO sales.orders (id, customer, total) VALUES (402, 2, 0.5);
CALL compact();
REFRESH MATERIALIZED VIEW sales.revenue;
SELECT * FROM sales.revenue ORDER BY name;
SELECT count(*), count(s) AS texts, sum(id) FROM kinds;
CALL run_continuous_query('daily', '2024-03-01', '2024-03-02');
TABLE daily;
ALTER TYPE meter ADD ATTRIBUTE volts real CASCADE;
SELECT * FROM kitchen ORDER BY time;
