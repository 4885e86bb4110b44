COPY (SELECT * FROM (VALUES (1, 1, 10, 'x'), (2, 1, NULL, 'y'), (3, 2, 30, 'x'), (4, NULL, 40, NULL), (5, 3, 0, 'z'), (6, 2, 30, 'y')) v(id, k, v, s)) TO '$DIR/a.parquet';

COPY (SELECT * FROM (VALUES (1, 1, 5), (2, 1, 10), (3, 2, NULL), (4, NULL, 40), (5, 4, 0), (6, 2, 30), (7, 1, 10)) v(id, k, w)) TO '$DIR/b.parquet';

-- Joins and their names.
SELECT * FROM a FULL JOIN b USING (id, k);
----
1|1|10|x|5
2|1|NULL|y|10
3|2|30|x|NULL
4|NULL|40|NULL|NULL
4|NULL|NULL|NULL|40
5|3|0|z|NULL
5|4|NULL|NULL|0
6|2|30|y|30
7|1|NULL|NULL|10

SELECT k, a.k, b.k, count(*) FROM a RIGHT JOIN b USING (k) GROUP BY 1, 2, 3;
----
1|1|1|6
2|2|2|4
4|NULL|4|1
NULL|NULL|NULL|1

SELECT j.* FROM (a NATURAL JOIN b) j(n);
----
1|1|10|x|5
2|1|NULL|y|10
3|2|30|x|NULL
6|2|30|y|30

SELECT u.k, w FROM a JOIN b USING (k) AS u WHERE a.id = 3;
----
2|30
2|NULL

SELECT a.id, b, b IS NULL, b IS NOT NULL FROM a LEFT JOIN b ON b.id = a.id + 2;
----
1|(3,2,)|f|f
2|(4,,40)|f|f
3|(5,4,0)|f|t
4|(6,2,30)|f|t
5|(7,1,10)|f|t
6|NULL|t|f

SELECT count(b.*), count(*) FROM a LEFT JOIN b ON b.id = a.id + 2;
----
5|6

SELECT (x).k, (x).* FROM (SELECT b AS x FROM b WHERE id = 1) s;
----
1|1|1|5

SELECT * FROM a, b a;
----
error 42712

SELECT * FROM a, (SELECT a.id) s;
----
error 42P01

SELECT * FROM a RIGHT JOIN LATERAL (SELECT a.id) s ON true;
----
error 42P10

SELECT * FROM a JOIN b USING (v);
----
error 42703

-- Grouping.
SELECT k, s, grouping(k, s), count(*) FROM a GROUP BY CUBE (k, s) HAVING grouping(s) = 1 OR k = 1;
----
1|NULL|1|2
1|x|0|1
1|y|0|1
2|NULL|1|2
3|NULL|1|1
NULL|NULL|1|1
NULL|NULL|3|6

SELECT k, count(*) FROM a GROUP BY DISTINCT ROLLUP (k), ROLLUP (k);
----
1|2
2|2
3|1
NULL|1
NULL|6

SELECT k + 1, (k + 1) * 2, 'c', sum(k) FROM a GROUP BY GROUPING SETS ((1, 3), ());
----
2|4|c|2
3|6|c|4
4|8|c|3
NULL|NULL|NULL|9
NULL|NULL|c|NULL

SELECT x, y, count(*) FROM (SELECT k x, k y FROM a WHERE k = 1) s GROUP BY ROLLUP (x, y);
----
1|1|2
1|NULL|2
NULL|NULL|2

SELECT count(*) FROM a WHERE false GROUP BY GROUPING SETS ((), (), (k));
----
0
0

SELECT 1 FROM a HAVING true;
----
1

SELECT 1 FROM a GROUP BY ();
----
1

SELECT v / 20 AS k, count(*) FROM a GROUP BY k, v;
----
0|1
0|1
1|2
2|1
NULL|1

SELECT k, rank() OVER (ORDER BY sum(v) DESC), sum(sum(v)) OVER () FROM a GROUP BY k;
----
1|3|110
2|1|110
3|4|110
NULL|2|110

SELECT array_agg(id), string_agg(s, '') FROM (SELECT * FROM a ORDER BY v DESC, id) o;
----
{2,4,3,6,1,5}|yxyxz

SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY v DESC), mode() WITHIN GROUP (ORDER BY s), array_agg(DISTINCT k ORDER BY k DESC), sum(DISTINCT v ORDER BY v) FROM a;
----
30|x|{NULL,3,2,1}|80

SELECT sum(count(*)) FROM a;
----
error 42803

SELECT k FROM a WHERE sum(v) > 0;
----
error 42803

SELECT count(*) FROM a GROUP BY 1;
----
error 42803

SELECT grouping(v) FROM a GROUP BY k;
----
error 42803

SELECT k FROM a GROUP BY 2;
----
error 42P10

-- Ordering and limits.
SELECT -id AS id FROM a ORDER BY id LIMIT 2;
----
-6
-5

SELECT -id AS id FROM a ORDER BY id + 0 LIMIT 2;
----
-1
-2

SELECT v FROM a ORDER BY v DESC NULLS LAST OFFSET 1 FETCH FIRST 1 ROW WITH TIES;
----
30
30

SELECT id FROM a ORDER BY id USING > LIMIT NULL OFFSET 4.4;
----
2
1

SELECT DISTINCT ON (k, s) id FROM a ORDER BY s, k, id DESC;
----
1
3
2
6
5
4

SELECT DISTINCT ON (k) id FROM a ORDER BY id;
----
error 42P10

SELECT DISTINCT k FROM a ORDER BY id;
----
error 42P10

SELECT id, k AS id FROM a ORDER BY id;
----
error 42702

SELECT id FROM a LIMIT -1;
----
error 2201W

SELECT id FROM a LIMIT id;
----
error 42P10

SELECT count(*) FROM (SELECT FROM a) s;
----
6

-- Windows.
SELECT id, sum(v) OVER (w ROWS 1 PRECEDING), lag(v, 2, -1) OVER w, count(*) OVER (ORDER BY v DESC RANGE BETWEEN 10 PRECEDING AND 5 FOLLOWING), count(*) OVER (ORDER BY k GROUPS 1 PRECEDING EXCLUDE TIES) FROM a WINDOW w AS (ORDER BY id);
----
1|10|-1|1|1
2|10|-1|1|1
3|30|10|3|3
4|70|NULL|1|2
5|40|30|2|3
6|30|40|3|3

SELECT n, count(*) OVER (ORDER BY n RANGE BETWEEN 1 PRECEDING AND 5 FOLLOWING) FROM (VALUES (9223372036854775807), (9223372036854775806), (-9223372036854775807)) v(n);
----
-9223372036854775807|1
9223372036854775806|2
9223372036854775807|2

SELECT d, count(*) OVER (ORDER BY d RANGE '1 month' PRECEDING) FROM (VALUES (date '2024-01-31'), ('2024-02-29'), ('2024-03-31')) v(d);
----
2024-01-31|1
2024-02-29|2
2024-03-31|2

SELECT t, count(*) OVER (ORDER BY t RANGE interval '2 hours' PRECEDING) FROM (VALUES (time '00:30'), ('01:00'), ('23:30')) v(t);
----
00:30:00|1
01:00:00|2
23:30:00|1

SELECT sum(v) OVER (ORDER BY id ROWS -1 PRECEDING) FROM a;
----
error 22013

SELECT sum(v) OVER (ORDER BY id, k RANGE 1 PRECEDING) FROM a;
----
error 42P20

SELECT sum(v) OVER w FROM a;
----
error 42704

SELECT rank() FROM a;
----
error 42809

SELECT sum(rank() OVER ()) FROM a;
----
error 42803

-- Set operations.
SELECT k FROM a EXCEPT ALL SELECT k FROM b WHERE id > 1;
----
3

SELECT k FROM a INTERSECT ALL SELECT k FROM b;
----
1
1
2
2
NULL

SELECT k, v FROM a INTERSECT SELECT k, w FROM b;
----
1|10
2|30
NULL|40

SELECT '1' UNION SELECT 2 UNION ALL SELECT NULL UNION ALL SELECT 2 ORDER BY 1;
----
1
2
2
NULL

SELECT 1 UNION ALL SELECT 1 UNION SELECT 2 UNION SELECT 2 EXCEPT SELECT 3;
----
1
2

(SELECT id FROM a ORDER BY id DESC LIMIT 1) UNION (SELECT k FROM b ORDER BY k LIMIT 2) ORDER BY id DESC;
----
6
1

SELECT s FROM a UNION SELECT id FROM b;
----
error 42804

-- WITH.
WITH t AS (SELECT k, sum(v) n FROM a GROUP BY k), u(x) AS (SELECT max(n) FROM t) SELECT k FROM t, u WHERE n = x;
----
2

WITH t AS (SELECT random() r) SELECT x.r = y.r FROM t x, t y;
----
t

WITH a AS (SELECT id + 1 AS id FROM a) SELECT (WITH a AS (SELECT max(id) FROM a) SELECT * FROM a), min(id) FROM a;
----
7|2

WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n % 3 + 1 FROM r), first AS (SELECT * FROM later), later AS (SELECT 7 m) SELECT * FROM r, first;
----
1|7
2|7
3|7

WITH RECURSIVE r(n, x) AS (SELECT 1, 100.0 UNION ALL SELECT n + 1, x * 1.05 FROM r WHERE n < 5) SELECT round(max(x), 6) FROM r;
----
121.550625

WITH RECURSIVE r(id, path) AS (SELECT 1, '1' UNION ALL SELECT b.id, path || '/' || b.id FROM r JOIN b ON b.k = r.id AND b.id > r.id) SELECT path FROM r;
----
1
1/2
1/2/3
1/2/6
1/7

WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT (SELECT min(w) FROM b WHERE w > n) FROM r WHERE n IS NOT NULL) SELECT * FROM r;
----
0
10
30
40
5
NULL

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT x.n FROM r x, r y) SELECT * FROM r;
----
error 42P19

WITH RECURSIVE r(n) AS (SELECT n FROM r UNION ALL SELECT 1) SELECT * FROM r;
----
error 42P19

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT max(n) FROM r) SELECT * FROM r;
----
error 42P19

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM r WHERE n < 2) SELECT * FROM r;
----
error 42804

-- Functions that return sets.
SELECT generate_series(1, 3), unnest(ARRAY['p', 'q']);
----
1|p
2|q
3|NULL

SELECT generate_series(1, generate_series(1, 2));
----
1
1
2

SELECT unnest(ARRAY[k, 1]), count(*) FROM a GROUP BY 1;
----
1|8
2|2
3|1
NULL|1

SELECT k, generate_series(2, count(*)) FROM a GROUP BY k;
----
1|2
2|2

SELECT * FROM unnest(ARRAY[1, 2], ARRAY['p']) WITH ORDINALITY;
----
1|p|1
2|NULL|2

SELECT g, g.g FROM generate_series(10, 1, -4) g;
----
10|10
2|2
6|6

SELECT key, value FROM json_each('{"p": 1}') UNION ALL SELECT 'e', value FROM json_array_elements('[2]');
----
e|2
p|1

SELECT * FROM upper('p'), ROWS FROM (generate_series(1, 2), abs(-1));
----
P|1|1
P|2|NULL

SELECT id FROM a WHERE generate_series(1, 2) = 1;
----
error 0A000

-- Expressions that the binder spells out.
SELECT id, (k, v) < (2, 30), (k, v) >= (1, 10), (k, v) IS DISTINCT FROM (2, 30), (k, v) IS NULL, (k, v) IS NOT NULL, v BETWEEN SYMMETRIC 30 AND 10, (v > 10) IS NOT TRUE, (v > 10) IS UNKNOWN FROM a;
----
1|t|t|t|f|t|t|t|f
2|t|NULL|t|f|f|NULL|t|t
3|f|t|f|f|t|t|f|f
4|NULL|NULL|t|f|f|f|f|f
5|f|t|t|f|t|f|t|f
6|f|t|f|f|t|t|f|f

SELECT interval '3' month, interval '1.9' day, interval '1-2' year to month, interval '1 2:03:04' day to hour, interval '2:03' minute to second, interval '1.2345' second(2), interval '1 day 1.5 s' minute;
----
3 mons|1 day|1 year 2 mons|1 day 02:00:00|00:02:03|00:00:01.23|1 day

SELECT 2147483648, -2147483648, 9223372036854775808, 1e3, 1.50, 'abcdef'::varchar(3), '{{1,2},{3,4}}'::int[], ARRAY[]::int[], ARRAY['1', 2]::text[], timestamp(0) '2024-01-01 00:00:00.6';
----
2147483648|-2147483648|9223372036854775808|1000|1.50|abc|{{1,2},{3,4}}|{}|{1,2}|2024-01-01 00:00:01

SELECT (ARRAY[1, 2, 3])[2], (ARRAY[1, 2, 3])[2:], (ARRAY[1, 2, 3])[:1], 2 = ANY ('{1,2}'), make_interval(days => 2, mins => 1), 'a' COLLATE "C", date('2024-01-02'::timestamp);
----
2|{2,3}|{1}|t|2 days 00:01:00|a|2024-01-02

SELECT 1 FROM a WHERE id;
----
error 42804

SELECT 1::nothing;
----
error 42704
