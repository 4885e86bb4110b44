COPY (SELECT * FROM (VALUES (1, 1, 10, 'x'), (2, 1, NULL, 'y'), (3, 2, 30, 'x'), (4, NULL, 40, NULL), (5, 3, 0, 'z'), (6, 2, 30, 'y')) v(id, k, v, s)) TO '$DIR/a.parquet';

COPY (SELECT * FROM (VALUES (1, 1, 5), (2, 1, 10), (3, 2, NULL), (4, NULL, 40), (5, 4, 0), (6, 2, 30), (7, 1, 10)) v(id, k, w)) TO '$DIR/b.parquet';

-- Queries that mix clauses as reports do.
SELECT s, count(*) FROM a GROUP BY s HAVING s IS NOT NULL ORDER BY count(*) DESC, upper(s);
----
x|2
y|2
z|1

SELECT CASE WHEN v > 10 THEN 'hi' ELSE 'lo' END, count(*) FROM a GROUP BY CASE WHEN v > 10 THEN 'hi' ELSE 'lo' END;
----
hi|3
lo|3

SELECT k::numeric / 2 > 1, k::bigint = 1, k::text || 'x', k IN (1, 2.5) FROM a GROUP BY k::numeric, k::bigint, k::text, k;
----
NULL|NULL|NULL|NULL
f|f|2x|f
f|t|1x|t
t|f|3x|f

SELECT k::bigint = 1, count(*) FROM a GROUP BY k::bigint;
----
NULL|1
f|1
f|2
t|2

SELECT k::numeric + 0.5, count(*) FROM a GROUP BY k::numeric;
----
1.5|2
2.5|2
3.5|1
NULL|1

SELECT NOT (NOT (k > 1)), (k > 1) IS TRUE FROM a GROUP BY k > 1;
----
NULL|f
f|f
t|t

SELECT coalesce(k, 0) + 1.5 FROM a GROUP BY coalesce(k, 0);
----
1.5
2.5
3.5
4.5

SELECT NULL, 'a', count(*) FROM a GROUP BY 1, 2;
----
NULL|a|6

SELECT NULL UNION ALL SELECT k FROM a GROUP BY k;
----
1
2
3
NULL
NULL

SELECT 1, count(*) FROM a UNION ALL SELECT NULL, count(*) FROM a GROUP BY k;
----
1|6
NULL|1
NULL|1
NULL|2
NULL|2

SELECT k, s FROM a GROUP BY k, s UNION ALL SELECT NULL, '1' FROM a GROUP BY s;
----
1|x
1|y
2|x
2|y
3|z
NULL|1
NULL|1
NULL|1
NULL|1
NULL|NULL

SELECT count(DISTINCT (k, v)), count((k, v)) FROM a;
----
5|6

SELECT row_to_json(b) FROM b WHERE id = 3;
----
{"id":3,"k":2,"w":null}

SELECT to_json(x) FROM (SELECT id, s FROM a WHERE id = 1) x;
----
{"id":1,"s":"x"}

SELECT id FROM a ORDER BY (k, v) DESC, id;
----
4
5
3
6
2
1

SELECT id, v = ANY (ARRAY(SELECT w FROM b)), k = ANY (SELECT unnest(ARRAY[1, 3])) FROM a;
----
1|t|t
2|NULL|t
3|t|f
4|t|NULL
5|t|t
6|t|f

SELECT id FROM a WHERE id IN ('1', '2') AND s NOT IN ('y', NULL) IS NULL;
----
1

SELECT id, 'x' IN (SELECT s FROM a), NULL IN (SELECT k FROM b WHERE false), '1' IN (SELECT k FROM b) FROM a WHERE id = 1;
----
1|t|f|t

SELECT id, k IN (SELECT w / 5.0 FROM b), k::float8 IN (SELECT k::bigint FROM b) FROM a;
----
1|t|t
2|t|t
3|t|t
4|NULL|NULL
5|NULL|NULL
6|t|t

SELECT DISTINCT k, count(*) OVER (PARTITION BY k) FROM a ORDER BY count(*) OVER (PARTITION BY k), k;
----
3|1
NULL|1
1|2
2|2

SELECT k, s, sum(v), rank() OVER (PARTITION BY grouping(k) + grouping(s) ORDER BY sum(v)) FROM a GROUP BY ROLLUP (k, s);
----
1|NULL|10|2
1|x|10|2
1|y|NULL|6
2|NULL|60|4
2|x|30|3
2|y|30|3
3|NULL|0|1
3|z|0|1
NULL|NULL|110|1
NULL|NULL|40|3
NULL|NULL|40|5

SELECT id, count(*) OVER (ORDER BY v::float8 RANGE BETWEEN 10.5 PRECEDING AND 0 FOLLOWING), count(*) OVER (ORDER BY v * 1.5 DESC RANGE 15 PRECEDING) FROM a;
----
1|2|1
2|1|1
3|2|3
4|3|1
5|1|2
6|2|3

WITH s AS (SELECT id FROM a ORDER BY id DESC) SELECT array_agg(id) FROM s;
----
{6,5,4,3,2,1}

SELECT a.id, u.* FROM a LEFT JOIN LATERAL unnest(ARRAY[k, v]) WITH ORDINALITY u(e, n) ON e > 2;
----
1|10|2
2|NULL|NULL
3|30|2
4|40|2
5|3|1
6|30|2

SELECT id, (SELECT sum(e) FROM unnest(ARRAY[k, v]) e), EXISTS (SELECT FROM generate_series(2, k)) FROM a;
----
1|11|f
2|1|f
3|32|t
4|40|f
5|3|t
6|32|t

SELECT id, generate_series(1, k) g FROM a ORDER BY g DESC, id LIMIT 3;
----
5|3
3|2
5|2

SELECT k, count(*) FROM a FULL JOIN b USING (k) FULL JOIN a c USING (k) GROUP BY k;
----
1|12
2|8
3|1
4|1
NULL|3

SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) v ORDER BY 1 DESC LIMIT 1;
----
2.5|NULL

VALUES (1), (3), (2) ORDER BY column1 DESC OFFSET 1;
----
2
1

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL (WITH p AS (SELECT * FROM r) SELECT x.n + y.n FROM p x, p y WHERE x.n < 9)) SELECT * FROM r;
----
1
16
2
4
8

WITH RECURSIVE m AS (SELECT max(id) x FROM a), r(n) AS (SELECT x - 3 FROM m UNION ALL SELECT n + 1 FROM r, m WHERE n < x) SELECT * FROM r x JOIN r y USING (n);
----
3
4
5
6

WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT b.id FROM r, LATERAL (SELECT id FROM b WHERE id > n ORDER BY id LIMIT 2) b) SELECT count(*) FROM r;
----
7

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE EXISTS (SELECT FROM b WHERE id = n + 3)) SELECT * FROM r;
----
1
2
3
4
5

SELECT public.a.id FROM public.a WHERE a.id = 1;
----
1

SELECT json_agg(id ORDER BY id) FROM a;
----
[1, 2, 3, 4, 5, 6]

SELECT json_build_object('a', id), format('%s', s) FROM a WHERE id = 1;
----
{"a" : 1}|x

SELECT (date '2024-01-01', date '2024-02-01') OVERLAPS (date '2024-01-15', date '2024-03-01');
----
t

SELECT id FROM a LIMIT 9223372036854775807 OFFSET 5;
----
6

SELECT bool_and(v > 0), every(id > 0), count(*) FILTER (WHERE k IN (SELECT k FROM b)), percentile_cont(ARRAY[0.25, 0.5]) WITHIN GROUP (ORDER BY v) FROM a;
----
f|t|4|{10,30}

SELECT k, percentile_disc(id / 10.0) WITHIN GROUP (ORDER BY v) FROM a GROUP BY k;
----
error 42803

SELECT 1 FROM a x WHERE a.id = 1;
----
error 42P01

SELECT 1 FROM a JOIN b ON count(*) > 0;
----
error 42803

SELECT id FROM a ORDER BY 'x';
----
error 42601

SELECT s + 1 FROM a;
----
error 42883

SELECT CASE WHEN true THEN 1 ELSE s END FROM a;
----
error 42804

-- JSON objects from rows.
SELECT k, json_object_agg(id, s ORDER BY id DESC), jsonb_object_agg(s, v ORDER BY id) FILTER (WHERE s > 'x') FROM a GROUP BY k ORDER BY k;
----
1|{ "2" : "y", "1" : "x" }|{"y": null}
2|{ "6" : "y", "3" : "x" }|{"y": 30}
3|{ "5" : "z" }|{"z": 0}
NULL|{ "4" : null }|NULL

SELECT id, jsonb_object_agg('last', ARRAY[id, v]) OVER (ORDER BY id) FROM a WHERE id < 3 ORDER BY id;
----
1|{"last": [1, 10]}
2|{"last": [2, null]}

SELECT json_object_agg(s, v) FROM a;
----
error 22004

SELECT json_object_agg(s) FROM a;
----
error 42883

SELECT * FROM jsonb_each('{"bb": 1, "a": 2, "a": [1,2]}');
----
a|[1, 2]
bb|1

-- JSON values compare by kind, then by value.
SELECT id, to_jsonb(v) > '9', to_jsonb(s) < '1', to_jsonb(ARRAY[v]) >= '[30.0]', jsonb_build_object('v', v) <= '{"v": 9}', to_jsonb(ARRAY[0, id]) > '[7]' FROM a ORDER BY id;
----
1|t|t|f|f|t
2|NULL|t|f|t|t
3|t|t|t|f|t
4|t|NULL|t|f|t
5|f|t|f|t|t
6|t|t|t|f|t

-- The rank that a row would have.
SELECT rank(30) WITHIN GROUP (ORDER BY v), dense_rank(35) WITHIN GROUP (ORDER BY v), rank(30) WITHIN GROUP (ORDER BY v DESC), rank(NULL) WITHIN GROUP (ORDER BY v), rank(NULL) WITHIN GROUP (ORDER BY v NULLS FIRST), dense_rank(2, 'y') WITHIN GROUP (ORDER BY k DESC, s) FROM a;
----
3|4|3|6|1|4

SELECT k, percent_rank(20) WITHIN GROUP (ORDER BY v), cume_dist(30) WITHIN GROUP (ORDER BY v) FILTER (WHERE id <> 3 AND id <> 1) FROM a GROUP BY k ORDER BY k;
----
1|0.5|0.5
2|0|1
3|1|1
NULL|0|0.5

SELECT rank(1) WITHIN GROUP (ORDER BY v), percent_rank(1) WITHIN GROUP (ORDER BY v), cume_dist(1) WITHIN GROUP (ORDER BY v) FROM a WHERE id < 0;
----
1|0|1

SELECT rank(1, 2) WITHIN GROUP (ORDER BY v) FROM a;
----
error 42883

-- CASE and COALESCE keep a bad outer value from a subquery.
SELECT id, CASE WHEN v <> 0 THEN (SELECT count(*) FROM b WHERE w > 100 / v) END FROM a ORDER BY id;
----
1|2
2|NULL
3|5
4|5
5|NULL
6|5

SELECT id, CASE WHEN v = 0 THEN -1 ELSE (SELECT sum(w / v) FROM b WHERE b.id >= a.id) END FROM a ORDER BY id;
----
1|9
2|NULL
3|2
4|1
5|-1
6|1

SELECT id, CASE WHEN v > 0 THEN EXISTS (SELECT FROM b WHERE b.k = 30 / v) END, coalesce(nullif(v = 0, false), k IN (SELECT w / v FROM b)) FROM a ORDER BY id;
----
1|f|t
2|NULL|NULL
3|t|NULL
4|f|NULL
5|NULL|t
6|t|NULL

SELECT k, CASE WHEN k <> 3 THEN (SELECT w FROM b WHERE b.id = 2 / (3 - a.k)) END FROM a GROUP BY k ORDER BY k;
----
1|5
2|10
3|NULL
NULL|NULL

SELECT id, CASE WHEN id > 0 THEN (SELECT count(*) FROM b WHERE w > 100 / v) END FROM a;
----
error 22012
