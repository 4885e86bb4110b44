COPY (SELECT * FROM (VALUES (1, 'a', 10, 1.5), (2, 'a', 10, NULL), (3, 'a', 12, 4.0), (4, 'a', 20, 0.5), (5, NULL, NULL, 2.0), (6, NULL, 3, 3.0))
      v(id, p, k, x)) TO '$DIR/t.parquet';

SELECT id, rank() OVER w, dense_rank() OVER w, cume_dist() OVER w, sum(x) OVER w FROM t WINDOW w AS (PARTITION BY p ORDER BY k) ORDER BY id;
----
1|1|1|0.5|1.5
2|1|1|0.5|1.5
3|3|2|0.75|5.5
4|4|3|1|6.0
5|2|2|1|5.0
6|1|1|0.5|3.0

SELECT id, lag(k, 2, -id) OVER w, lead(p) OVER w, ntile(4) OVER w FROM t WINDOW w AS (ORDER BY id) ORDER BY id;
----
1|-1|a|1
2|-2|a|1
3|10|a|2
4|10|NULL|2
5|12|NULL|3
6|20|NULL|4

SELECT id, count(*) OVER (ORDER BY k DESC RANGE BETWEEN 2 PRECEDING AND 7 FOLLOWING),
    string_agg(id::text, '') OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW),
    min(x) FILTER (WHERE id <> 4) OVER (ORDER BY k GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING EXCLUDE TIES)
FROM t ORDER BY id;
----
1|4|2|1.5
2|4|13|4.0
3|3|24|4.0
4|1|35|2.0
5|1|46|2.0
6|1|5|1.5

-- Every row of a partition gets the very same sum of floats.
SELECT count(DISTINCT total) FROM (SELECT sum(1 / n::float8) OVER (PARTITION BY n % 2) AS total FROM generate_series(1, 5000) g(n)) s;
----
2

-- Sums too large for 64 bits.
SELECT sum(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM (VALUES (9223372036854775807), (9223372036854775806), (1)) v(n) ORDER BY 1;
----
1
9223372036854775807
18446744073709551613

SELECT ntile(0) OVER () FROM t;
----
error 22014

SELECT nth_value(id, id - 1) OVER () FROM t;
----
error 22016

-- Partitions and peers that span several batches. Short runs of the second key lie between long ones that are equal.
-- skip: tiny
SELECT a, b, size, place, count(*) FROM (
  SELECT a, b, count(*) OVER (PARTITION BY a, b) AS size, rank() OVER (PARTITION BY a ORDER BY b) AS place
  FROM (SELECT nullif(n / 7000, 1) AS a, 'a long enough key ' || nullif(n % 7000 / 6900, 1) AS b FROM generate_series(0, 20999) g(n)) s
) w GROUP BY 1, 2, 3, 4 ORDER BY 1, 2;
----
0|a long enough key 0|6900|1|6900
0|NULL|100|6901|100
2|a long enough key 0|6900|1|6900
2|NULL|100|6901|100
NULL|a long enough key 0|6900|1|6900
NULL|NULL|100|6901|100
