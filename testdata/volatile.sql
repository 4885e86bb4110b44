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
