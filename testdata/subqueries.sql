COPY (SELECT * FROM (VALUES (1, 1, 10, 'x'), (2, 1, NULL, 'y'), (3, 2, 30, 'x'), (4, NULL, 40, NULL), (5, 3, 0, 'z'), (6, 2, 30, 'y')) v(id, k, v, s)) TO '$DIR/a.parquet';

COPY (SELECT * FROM (VALUES (1, 1, 5), (2, 1, 10), (3, 2, NULL), (4, NULL, 40), (5, 4, 0), (6, 2, 30), (7, 1, 10)) v(id, k, w)) TO '$DIR/b.parquet';

-- A count over no rows is 0, however the subquery is correlated.
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k), (SELECT count(*) + 1 FROM b WHERE b.k < a.k), (SELECT count(w) FROM b WHERE b.k IS NOT DISTINCT FROM a.k) FROM a;
----
1|3|1|3
2|3|1|3
3|2|4|1
4|0|1|1
5|0|6|0
6|2|4|1

SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k HAVING count(*) < 3), (SELECT count(*) FROM b WHERE b.k = a.k GROUP BY b.k) FROM a;
----
1|NULL|3
2|NULL|3
3|2|2
4|0|NULL
5|0|NULL
6|2|2

SELECT id, (SELECT sum(n) FROM (SELECT count(*) n FROM b WHERE b.k = a.k UNION ALL SELECT count(*) FROM b WHERE w > a.v) u) FROM a;
----
1|5
2|3
3|3
4|0
5|5
6|3

SELECT id, EXISTS (SELECT max(w) FROM b WHERE b.k = a.k), 0 IN (SELECT count(*) FROM b WHERE b.k = a.k), NOT EXISTS (SELECT FROM b WHERE b.k = a.k HAVING count(*) > 2) FROM a;
----
1|t|f|f
2|t|f|f
3|t|f|t
4|t|t|t
5|t|t|t
6|t|f|t

SELECT id FROM a WHERE NOT EXISTS (SELECT sum(w) FROM b WHERE b.k = a.k HAVING sum(w) > 25);
----
1
2
4
5

-- An outer row whose correlated column is NULL still gets its answer.
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k OR a.k IS NULL), (SELECT max(coalesce(a.k, -1) + w) FROM b) FROM a;
----
1|3|41
2|3|41
3|2|42
4|7|39
5|0|43
6|2|42

SELECT id, v IN (SELECT w FROM b WHERE b.k = a.k), v NOT IN (SELECT w FROM b WHERE b.id > a.id), v > ALL (SELECT w FROM b WHERE b.k = a.k), v < ANY (SELECT w FROM b) FROM a;
----
1|t|f|f|t
2|NULL|NULL|NULL|NULL
3|t|f|f|t
4|f|t|t|NULL
5|f|t|t|t
6|t|t|f|t

SELECT id, (k, v) IN (SELECT k, w FROM b), (k, v) NOT IN (SELECT k, w FROM b WHERE id > 5), (k, v) < ANY (SELECT k, w FROM b WHERE k = 2), (k, v) = (SELECT k, w FROM b WHERE b.id = a.id) FROM a;
----
1|t|f|t|f
2|NULL|NULL|t|NULL
3|t|f|NULL|NULL
4|NULL|t|NULL|NULL
5|f|t|f|f
6|t|f|NULL|t

SELECT id, s LIKE ANY (SELECT 'x%' UNION SELECT 'z'), s NOT LIKE ALL (VALUES ('x'), ('y')) FROM a;
----
1|t|f
2|f|f
3|t|f
4|NULL|NULL
5|t|t
6|f|f

-- What a subquery computes from the outer row is NULL where it has no row.
SELECT id, (SELECT coalesce(a.v, 7) FROM b WHERE b.id = a.id + 3), (SELECT a.id WHERE a.k = 1), (SELECT 1 FROM b WHERE b.id = a.v) FROM a;
----
1|10|1|NULL
2|7|2|NULL
3|30|NULL|NULL
4|40|NULL|NULL
5|NULL|NULL|NULL
6|NULL|NULL|NULL

-- Rows that no outer row matches raise no error.
SELECT id, (SELECT 100 / w FROM b WHERE b.id = a.k), (SELECT sum(100 / w) FROM b WHERE b.k = a.k) FROM a;
----
1|20|40
2|20|40
3|10|3
4|NULL|NULL
5|NULL|NULL
6|10|3

SELECT id, CASE WHEN k = 3 THEN (SELECT w FROM b WHERE b.k = a.k + 1) ELSE -1 END, coalesce(id, (SELECT w FROM b)) FROM a;
----
1|-1|1
2|-1|2
3|-1|3
4|-1|4
5|0|5
6|-1|6

SELECT (SELECT w FROM b WHERE b.k = a.k) FROM a;
----
error 21000

SELECT (SELECT w FROM b) FROM a WHERE id > 100;

-- Limits, windows and DISTINCT apply to each outer row's own rows.
SELECT id, (SELECT id FROM b WHERE b.k = a.k ORDER BY w DESC, id LIMIT 1), (SELECT id FROM b WHERE w < a.v ORDER BY w, id LIMIT 1 OFFSET 1), (SELECT id FROM b ORDER BY abs(w - a.v), id LIMIT 1) FROM a;
----
1|2|1|2
2|2|NULL|1
3|3|1|6
4|NULL|1|4
5|NULL|NULL|5
6|3|1|6

SELECT id, (SELECT id FROM (SELECT * FROM b WHERE b.k = a.k ORDER BY id DESC) s LIMIT 1), (SELECT count(*) FROM (SELECT DISTINCT w FROM b WHERE b.id >= a.id) s) FROM a;
----
1|7|6
2|7|5
3|6|5
4|NULL|4
5|NULL|3
6|6|2

SELECT a.id, l.* FROM a, LATERAL (SELECT b.id, rank() OVER (ORDER BY w), sum(w) OVER () FROM b WHERE b.k = a.k) l;
----
1|1|1|25
1|2|2|25
1|7|2|25
2|1|1|25
2|2|2|25
2|7|2|25
3|3|2|30
3|6|1|30
6|3|2|30
6|6|1|30

SELECT a.id, l.* FROM a LEFT JOIN LATERAL (SELECT id, row_number() OVER (ORDER BY id DESC) n FROM b WHERE w > a.v) l ON n <= 2;
----
1|4|2
1|6|1
2|NULL|NULL
3|4|1
4|NULL|NULL
5|6|2
5|7|1
6|4|1

SELECT a.id, l.id FROM a, LATERAL (SELECT id FROM b ORDER BY id LIMIT a.k) l WHERE a.id < 4;
----
1|1
2|1
3|1
3|2

SELECT a.id, l.* FROM a, LATERAL (SELECT DISTINCT ON (k) k, id FROM b WHERE b.id > a.id ORDER BY k, id) l WHERE a.id > 3;
----
4|1|7
4|2|6
4|4|5
5|1|7
5|2|6
6|1|7

SELECT id, ARRAY(SELECT w FROM b WHERE b.k = a.k ORDER BY id DESC), ARRAY(SELECT id FROM b WHERE w > a.v ORDER BY 1 LIMIT 2) FROM a;
----
1|{10,10,5}|{4,6}
2|{10,10,5}|{}
3|{30,NULL}|{4}
4|{}|{}
5|{}|{1,2}
6|{30,NULL}|{4}

-- Correlation at depth, and through every operator.
SELECT id, (SELECT max((SELECT count(*) FROM a c WHERE c.k = b.k AND c.id <> a.id)) FROM b WHERE b.id <= a.id) FROM a;
----
1|1
2|1
3|2
4|2
5|2
6|2

SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.k AND NOT EXISTS (SELECT FROM a c WHERE c.v = b.w AND c.id >= a.id));
----
1
2
3
6

SELECT id, (SELECT (SELECT (SELECT a.id + x.n) FROM (SELECT a.k AS n) x)) FROM a;
----
1|2
2|3
3|5
4|NULL
5|8
6|8

SELECT id, (SELECT count(*) FROM (SELECT k FROM b WHERE w >= a.v EXCEPT SELECT a.k) s), (SELECT count(*) FROM (SELECT k FROM b INTERSECT ALL SELECT k FROM a c WHERE c.id <= a.id) s) FROM a;
----
1|2|1
2|0|2
3|1|3
4|0|4
5|4|4
6|1|5

SELECT id, (SELECT count(*) FROM (SELECT * FROM b WHERE b.k = a.k) x FULL JOIN (SELECT * FROM b WHERE w < a.v) y USING (id)), (SELECT count(x.id) FROM b x RIGHT JOIN b y ON x.id = y.id AND x.k = a.k) FROM a;
----
1|4|3
2|3|3
3|6|2
4|5|0
5|0|0
6|6|2

SELECT a.id, l.* FROM a, LATERAL (SELECT w, count(*), grouping(w) FROM b WHERE b.k = a.k GROUP BY ROLLUP (w)) l WHERE a.id IN (1, 4, 5);
----
1|10|2|0
1|5|1|0
1|NULL|3|1
4|NULL|0|1
5|NULL|0|1

SELECT a.id, l.* FROM a, LATERAL (VALUES ('k', k), ('v', v)) l WHERE id < 3;
----
1|k|1
1|v|10
2|k|1
2|v|NULL

SELECT id, (WITH RECURSIVE r(n) AS (SELECT a.k UNION ALL SELECT n + 1 FROM r WHERE n < a.id) SELECT sum(n) FROM r) FROM a;
----
1|1
2|3
3|5
4|NULL
5|12
6|20

SELECT id, (WITH m AS (SELECT w FROM b WHERE b.k = a.k) SELECT count(*) FROM m x, m y WHERE x.w <= y.w) FROM a;
----
1|7
2|7
3|1
4|0
5|0
6|1

SELECT a.id, x, y FROM a, LATERAL (SELECT v + 1 AS x) p LEFT JOIN LATERAL (SELECT x * 2 AS y WHERE x > 20) q ON true;
----
1|11|NULL
2|NULL|NULL
3|31|62
4|41|82
5|1|NULL
6|31|62

SELECT a.id, n FROM a LEFT JOIN LATERAL (SELECT count(*) n FROM b WHERE b.k = a.k) l ON n <> 2;
----
1|3
2|3
3|NULL
4|0
5|0
6|NULL

SELECT a.id, n FROM a LEFT JOIN generate_series(2, k) n ON true;
----
1|NULL
2|NULL
3|2
4|NULL
5|2
5|3
6|2

-- Subqueries in every clause.
SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k), sum((SELECT max(w) FROM b WHERE b.id = a.id)) FROM a GROUP BY k HAVING count(*) <= (SELECT count(*) + 1 FROM b WHERE b.k = a.k);
----
1|3|15
2|2|30
3|0|0
NULL|0|40

SELECT k, (SELECT count(*) FROM b WHERE w < max(a.v)), max(v) IN (SELECT w FROM b) FROM a GROUP BY k;
----
1|2|t
2|4|t
3|0|t
NULL|5|t

SELECT (SELECT sum(a.v)) FROM a;
----
110

SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k) FROM a GROUP BY ROLLUP (k);
----
1|3
2|2
3|0
NULL|0
NULL|0

SELECT (SELECT max(w) FROM b WHERE b.k = a.k) m, count(*) FROM a GROUP BY m;
----
10|2
30|2
NULL|2

SELECT (SELECT max(w) FROM b WHERE b.k = a.k), count(*) FROM a GROUP BY (SELECT max(w) FROM b WHERE b.k = a.k);
----
10|2
30|2
NULL|2

SELECT DISTINCT (SELECT max(w) FROM b WHERE b.k = a.k) FROM a ORDER BY (SELECT max(w) FROM b WHERE b.k = a.k);
----
10
30
NULL

SELECT id, sum(id) OVER (PARTITION BY (SELECT min(w) FROM b WHERE b.k = a.k)) FROM a ORDER BY (SELECT count(*) FROM b WHERE w > a.v), id LIMIT (SELECT count(*) FROM b WHERE k = 1);
----
2|3
4|9
3|9

SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.w = (SELECT max(w) FROM b c WHERE c.k = a.k);
----
1|2
1|7
2|2
2|7
3|6
4|NULL
5|NULL
6|6

SELECT a.id, b.id FROM a RIGHT JOIN b ON a.k = b.k AND EXISTS (SELECT FROM b c WHERE c.id = a.id + b.id + 3);
----
1|1
1|2
2|1
2|2
NULL|3
NULL|4
NULL|5
NULL|6
NULL|7

SELECT a.id, b.id FROM a FULL JOIN b ON a.id = b.id AND b.w IN (SELECT v FROM a);
----
1|NULL
2|2
3|NULL
4|4
5|5
6|6
NULL|1
NULL|3
NULL|7

VALUES ((SELECT max(id) FROM a), 1), (2, (SELECT min(w) FROM b));
----
2|0
6|1

SELECT id FROM a WHERE (SELECT max(w) FROM b WHERE b.k = a.k) BETWEEN 5 AND 20 OR (SELECT min(id) FROM b WHERE w = v) IN (SELECT k + 2 FROM b);
----
1
2
3
4
6

SELECT k, (SELECT count(*) FROM b WHERE b.w = a.v) FROM a GROUP BY k;
----
error 42803

SELECT (SELECT k, w FROM b);
----
error 42601

SELECT 1 IN (SELECT k, w FROM b);
----
error 42601

-- Outer values that are equal need not have the same result.
SELECT i, f, (SELECT count(*) FROM generate_series(27, 32) g WHERE date '2024-02-01' + g < date '2024-02-01' + i), (SELECT max(f::text || id) FROM b)
FROM (VALUES (interval '1 month', 0::float8), ('30 days', '-0'), (NULL, NULL)) v(i, f);
----
1 mon|0|2|07
30 days|-0|3|-07
NULL|NULL|0|NULL

-- AND and OR keep rows from a subquery, as CASE does.
SELECT id, k <> 3 OR (SELECT w FROM b WHERE b.k = a.k) IS NULL, k = 3 AND (SELECT w FROM b WHERE b.k = a.k) IS NULL FROM a WHERE id IN (1, 4, 5);
----
1|t|f
4|t|NULL
5|t|t

SELECT id, (SELECT max(acos(w - 30)) > 1 FROM b WHERE b.k = a.k) FROM a WHERE id = 3;
----
3|t

SELECT id, ARRAY(SELECT id FROM (SELECT id FROM b WHERE b.k = a.k ORDER BY id DESC) s) FROM a WHERE id IN (1, 3);
----
1|{7,2,1}
3|{6,3}
