-- Groupings large enough to leave the array of groups, and grouping sets that are computed from one another.
COPY (
  SELECT n, nullif(n % 3, 2) AS a, CASE WHEN n % 7 > 0 THEN 'a rather long name ' || n % 7 END AS b, n % 5 AS c,
    nullif(n % 11, 0) AS v, (n % 13 / 4.0)::numeric(9,2) AS d, n % 17 * interval '1 hour' AS span
  FROM generate_series(1, 21000) g(n)
) TO '$DIR/t.parquet';

SELECT a, c % 2 AS odd, grouping(a, c % 2), count(*), count(v), sum(v), min(b), avg(v), avg(d), avg(v::float8), avg(span), avg(n) FILTER (WHERE a = 1)
FROM t GROUP BY CUBE (a, c % 2);
----
0|0|0|4200|3819|21000|a rather long name 1|5.4988216810683425|1.5000595238095238|5.49882168107|07:59:59.142857|NULL
0|1|0|2800|2545|13999|a rather long name 1|5.5005893909626719|1.5000000000000000|5.50058939096|08:00:00|NULL
0|NULL|1|7000|6364|34999|a rather long name 1|5.4995285983658077|1.5000357142857143|5.49952859837|07:59:59.485714|NULL
1|0|0|4200|3818|20999|a rather long name 1|5.5000000000000000|1.5005357142857143|5.5|07:59:40.285714|10499.5000000000000000
1|1|0|2800|2546|14003|a rather long name 1|5.5000000000000000|1.4982142857142857|5.5|08:00:16.714286|10499.5000000000000000
1|NULL|1|7000|6364|35002|a rather long name 1|5.5000000000000000|1.4996071428571429|5.5|07:59:54.857143|10499.5000000000000000
NULL|0|0|4200|3818|20999|a rather long name 1|5.5000000000000000|1.4989880952380952|5.5|08:00:09.428571|NULL
NULL|0|2|12600|11455|62998|a rather long name 1|5.4996071584460934|1.4998611111111111|5.49960715845|07:59:56.285714|10499.5000000000000000
NULL|1|0|2800|2545|13996|a rather long name 1|5.4994106090373281|1.5010714285714286|5.49941060904|07:59:27.857143|NULL
NULL|1|2|8400|7636|41998|a rather long name 1|5.5000000000000000|1.4997619047619048|5.5|07:59:54.857143|10499.5000000000000000
NULL|NULL|1|7000|6363|34995|a rather long name 1|5.4997642621404998|1.4998214285714286|5.49976426214|07:59:52.8|NULL
NULL|NULL|3|21000|19091|104996|a rather long name 1|5.4997642868367293|1.4998214285714286|5.49976428684|07:59:55.714286|10499.5000000000000000

-- A key that is NULL stays apart from one that is left out.
SELECT level, count(*), count(a), count(b), sum(total)
FROM (SELECT a, b, grouping(a, b, c) AS level, sum(n) AS total FROM t GROUP BY ROLLUP (a, b, c)) r GROUP BY level;
----
0|105|70|90|220510500
1|21|14|18|220510500
3|3|2|0|220510500
7|1|0|0|220510500

-- No rows: only the empty sets have groups.
SELECT a, b, count(*), sum(v), avg(v) FROM t WHERE b || n = 'none' GROUP BY GROUPING SETS ((a, b), (a), (), ());
----
NULL|NULL|0|NULL|NULL
NULL|NULL|0|NULL|NULL

-- Repeated sets, no calls, and no set of all the keys.
SELECT a, c FROM t GROUP BY GROUPING SETS ((a), (a, a), (c), (), ());
----
0|NULL
0|NULL
1|NULL
1|NULL
NULL|0
NULL|1
NULL|2
NULL|3
NULL|4
NULL|NULL
NULL|NULL
NULL|NULL
NULL|NULL

SELECT a, c, sum(n) FROM t GROUP BY ROLLUP (a, c) HAVING c IS NULL AND (a = 1 OR a IS NULL);
----
1|NULL|73496500
NULL|NULL|220510500
NULL|NULL|73503500

SELECT k, (SELECT count(*) FROM (SELECT 1 FROM t WHERE c < k GROUP BY ROLLUP (a, c)) r) FROM generate_series(0, 2) g(k);
----
0|1
1|7
2|10

WITH RECURSIVE r(k) AS (SELECT 1::bigint UNION SELECT k + m FROM r, (SELECT max(c) AS m FROM t GROUP BY ROLLUP (a, b)) s WHERE k < 9)
SELECT k FROM r;
----
1
5
9

-- Keys that are packed into half a word, into a word, and into one until a string has too many values.
-- skip: zero_hashes tiny
SELECT count(*), count(b), sum(rows), sum(k), max(b) FROM (SELECT b, n / 40 * 9001 AS k, a, count(*) AS rows FROM t GROUP BY 1, 2, 3) g;
----
11026|9450|21000|26004564075|a rather long name 6

-- skip: zero_hashes tiny
SELECT count(*), count(b), sum(rows), sum(k), max(b) FROM (SELECT b, n / 40 * -9000000001 AS k, a, count(*) AS rows FROM t GROUP BY 1, 2, 3) g;
----
11026|9450|21000|-26001675002889075|a rather long name 6

-- skip: zero_hashes tiny
SELECT count(*), sum(rows), min(s), max(s) FROM (SELECT 'a rather long name ' || n / 2 AS s, n / 4 * 9001, count(*) AS rows FROM t GROUP BY 1, 2) g;
----
10501|21000|a rather long name 0|a rather long name 9999
