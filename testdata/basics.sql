COPY (SELECT n AS id, n % 3 AS k, CASE WHEN n % 10 > 0 THEN n END AS v FROM generate_series(1, 300) g(n)) TO '$DIR/facts.parquet';

COPY (SELECT * FROM (VALUES (0, 'zero'), (1, 'one'), (7, 'seven')) t(k, name)) TO '$DIR/names.parquet';

SELECT 1, 'a', NULL::int, 1.50, true, DATE '2024-02-29';
----
1|a|NULL|1.50|t|2024-02-29

SELECT count(*), count(v), sum(v), min(id), max(id) FROM facts;
----
300|270|40500|1|300

SELECT k, count(*), sum(id) FROM facts GROUP BY k;
----
0|100|15150
1|100|14950
2|100|15050

SELECT name, count(id) FROM names LEFT JOIN facts USING (k) GROUP BY name ORDER BY name;
----
one|100
seven|0
zero|100

SELECT id FROM facts WHERE k IN (SELECT k FROM names WHERE name = 'one') ORDER BY id DESC LIMIT 3 OFFSET 1;
----
295
292
289

SELECT id FROM facts WHERE id < 0;

-- A limit ends its input.
SELECT count(*) FROM (SELECT n FROM generate_series(1, 900000000000) g(n) LIMIT 5) t;
----
5

SELECT id / (k - 1) FROM facts;
----
error 22012

SELECT * FROM missing;
----
error 42P01

SELEC 1;
----
error 42601
