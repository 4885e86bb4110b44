COPY (SELECT * FROM (VALUES (1), (1), (2), (3), (3)) v(k)) TO '$DIR/t.parquet';

-- The subject of a CASE is computed once for each row, in any clause.
SELECT count(CASE random(0, 2) WHEN 0 THEN 'a' WHEN 1 THEN 'b' WHEN 2 THEN 'c' END) FROM generate_series(1, 200);
----
200

SELECT count(*) FROM generate_series(1, 200) WHERE CASE random(0, 1) WHEN 0 THEN true WHEN 1 THEN true END;
----
200

SELECT CASE random(0, 1) WHEN 0 THEN 'a' WHEN 1 THEN 'b' END, count(*) > 0 FROM generate_series(1, 200)
GROUP BY CASE random(0, 1) WHEN 0 THEN 'a' WHEN 1 THEN 'b' END;
----
a|t
b|t

SELECT count(c), count(DISTINCT c) FROM (
  SELECT CASE random(0, 1) + g % 100 - min(g) % 100 WHEN 0 THEN 'a' WHEN 1 THEN 'b' END c FROM generate_series(1, 200) g GROUP BY g) s;
----
200|2

SELECT count(h) FROM generate_series(1, 20) g LEFT JOIN generate_series(1, 10) h ON CASE random(0, 1) + g * h * 0 WHEN 0 THEN true WHEN 1 THEN true END;
----
200

SELECT count(CASE WHEN k > 1 THEN CASE random(0, 1) + 0 / (k - 1) WHEN 0 THEN 1 WHEN 1 THEN 1 END END) FROM t;
----
3

CREATE TABLE drawn (c text);

INSERT INTO drawn VALUES (CASE random(0, 1) WHEN 0 THEN 'a' WHEN 1 THEN 'a' END), ('a');

INSERT INTO drawn SELECT 'b' FROM generate_series(1, 100);

UPDATE drawn SET c = CASE random(0, 1) WHEN 0 THEN c WHEN 1 THEN c END;

SELECT c, count(*) FROM drawn GROUP BY c;
----
a|2
b|100

-- So is what is compared with the rows of a subquery.
SELECT count(*) FROM generate_series(1, 200) WHERE random(1, 3) IN (SELECT k FROM t);
----
200

SELECT count(*) FROM generate_series(1, 200) WHERE random(1, 3) NOT IN (SELECT k FROM t);
----
0

-- A correlated subquery has a result of its own for each outer row, equal ones too.
SELECT count(DISTINCT (SELECT string_agg(chr(random(65, 90)), '') FROM generate_series(1, 20) WHERE g = g)) FROM generate_series(1, 50) g;
----
50

SELECT count(DISTINCT (SELECT sum(random()) FROM t u WHERE u.k = t.k)), count(DISTINCT (SELECT random() FROM t u WHERE u.k = t.k LIMIT 1)) FROM t;
----
5|5

SELECT count(*), count(DISTINCT v) FROM t, LATERAL (SELECT sum(random()) OVER () v FROM t u WHERE u.k = t.k) s;
----
9|5

-- A WITH query is computed once, though its only reader runs many times.
WITH r AS (SELECT random() v) SELECT count(DISTINCT (SELECT v + k * 0 FROM r)) FROM t;
----
1

WITH RECURSIVE once AS (SELECT random() v), r AS (SELECT 0 n, NULL::float8 v UNION ALL SELECT n + 1, once.v FROM r, once WHERE n < 5)
SELECT count(v), count(DISTINCT v) FROM r;
----
5|1

-- Calls that are written twice are made twice, but ORDER BY means the one that is selected.
SELECT sum(random()) = sum(random()), array_agg(random()) = array_agg(random()) FROM t;
----
f|f

SELECT count(*) FROM (SELECT lag(random()) OVER () p, lag(random()) OVER () q, unnest(ARRAY[random()]) r, unnest(ARRAY[random()]) s FROM t) u WHERE p = q OR r = s;
----
0

SELECT count(*) FROM (SELECT DISTINCT sum(random()) FROM t GROUP BY k ORDER BY sum(random())) s;
----
3

-- What is written twice still matches itself, wherever one clause must repeat another.
SELECT CASE k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END + 1, count(*), grouping(CASE t.k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END) FROM t
GROUP BY CASE k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END HAVING CASE k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END > 0;
----
11|2|0
21|1|0

SELECT count(*) FROM t GROUP BY CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END ORDER BY CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END;
----
4
1

SELECT DISTINCT ON (CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END) k FROM t ORDER BY CASE t.k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END, k;
----
1
2

SELECT DISTINCT CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END FROM t ORDER BY CASE t.k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END;
----
1
NULL

SELECT DISTINCT sum(CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END) FROM t GROUP BY k ORDER BY sum(CASE k + random(0, 0) WHEN 1 THEN 1 WHEN 3 THEN 1 END);
----
2
NULL

SELECT DISTINCT ON (sum(k + random(0, 0))) k FROM t GROUP BY k ORDER BY sum(k + random(0, 0)), k;
----
1
3

SELECT DISTINCT ON (sum(k + random(0, 0)) OVER (PARTITION BY k)) k FROM t ORDER BY sum(k + random(0, 0)) OVER (PARTITION BY k), k;
----
1
3

SELECT array_agg(DISTINCT CASE k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END ORDER BY CASE k + random(0, 0) WHEN 1 THEN 10 WHEN 2 THEN 20 END DESC) FROM t;
----
{NULL,20,10}

SELECT unnest(ARRAY[k + random(0, 0)]) + 1 FROM t GROUP BY unnest(ARRAY[k + random(0, 0)]);
----
2
3
4

SELECT count(*) FROM (SELECT row_number() OVER w a, count(*) OVER w b FROM generate_series(1, 200) g
  WINDOW w AS (ORDER BY CASE random(0, 1) WHEN 0 THEN g WHEN 1 THEN -g END)) s WHERE a <> b;
----
0

SELECT percentile_disc(CASE random(0, 0) WHEN 0 THEN 0.5 WHEN 1 THEN 1 END) WITHIN GROUP (ORDER BY k) FROM t;
----
2

-- A lone WHEN reads its subject once as it is.
SELECT count(*) FROM t FULL JOIN t u ON t.k = u.k AND CASE t.k - u.k + random(0, 0) WHEN 0 THEN true END;
----
9

-- An average counts the very values that it sums.
SELECT min(a), max(a), min(b), max(b) FROM (
  SELECT avg(CASE WHEN random() < 0.5 THEN 1::float8 END) a, avg(1::float8) FILTER (WHERE random() < 0.5) b
  FROM generate_series(1, 21000) g GROUP BY ROLLUP (g % 2, g % 3)) s;
----
1|1|1|1
