COPY (SELECT * FROM (VALUES (1, 2), (2, 3), (3, 1), (3, 4), (7, 8)) v(a, b)) TO '$DIR/edges.parquet';

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 200) SELECT count(*), sum(n) FROM r;
----
200|20100

-- UNION ends a cycle.
WITH RECURSIVE reached(n) AS (SELECT 1 UNION SELECT b FROM reached JOIN edges ON a = n) SELECT n FROM reached ORDER BY n;
----
1
2
3
4

-- A limit ends an endless recursion.
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r LIMIT 3;
----
1
2
3

WITH RECURSIVE r(n) AS (SELECT 1 WHERE false UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r;
----
0

-- Rounds of several pages.
WITH RECURSIVE r(depth) AS (SELECT 0 UNION ALL SELECT depth + 1 FROM r, generate_series(1, 20) WHERE depth < 3) SELECT count(*) FROM r;
----
8421

WITH RECURSIVE r(n) AS (SELECT 3 UNION ALL SELECT n - 1 + 0 / n FROM r) SELECT count(*) FROM r;
----
error 22012
