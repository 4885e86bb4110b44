-- The settings that spill rank these rows in a window, and the others collect them.
CREATE VIEW t AS SELECT n % 4 AS k, nullif((n * n) % 23, 3) AS x, 'v' || n % 7 AS s FROM generate_series(1, 50) g(n) UNION ALL SELECT 9, NULL, NULL;

SELECT k, median(x), percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC), percentile_disc(0.3) WITHIN GROUP (ORDER BY x), count(*) FROM t GROUP BY k;
----
0|8|12|4|12
1|8|10.2|2|13
2|8.5|12.7|4|13
3|9|16|6|12
9|NULL|NULL|NULL|1

SELECT percentile_disc(0) WITHIN GROUP (ORDER BY s), percentile_disc(1) WITHIN GROUP (ORDER BY s DESC), percentile_cont(1) WITHIN GROUP (ORDER BY x),
  percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY x), percentile_cont(0.37) WITHIN GROUP (ORDER BY x * interval '1 hour') FROM t;
----
v0|v0|18|NULL|06:00:00

SELECT k, mode() WITHIN GROUP (ORDER BY s), mode() WITHIN GROUP (ORDER BY x DESC) FILTER (WHERE s <> 'v1'),
  percentile_cont(k / 10.0) WITHIN GROUP (ORDER BY x) FILTER (WHERE s > 'v2') FROM t GROUP BY k;
----
0|v1|4|1
1|v0|12|1.6
2|v0|18|2.8
3|v0|16|7.5
9|NULL|NULL|NULL

SELECT k, median(x) FROM t WHERE k < 2 GROUP BY ROLLUP (k);
----
0|8
1|8
NULL|8

SELECT median(x), mode() WITHIN GROUP (ORDER BY x) FROM t WHERE k > 100;
----
NULL|NULL

SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY x) FROM t;
----
error 22003

SELECT percentile_disc(-0.5) WITHIN GROUP (ORDER BY x) FROM t;
----
error 22003
