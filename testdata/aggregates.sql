COPY (SELECT n AS id, nullif(n % 4, 3) AS g, CASE WHEN n % 4 > 0 AND n % 5 > 0 THEN n END AS v, (n * 1.25)::numeric(10, 2) AS price, repeat(chr(97 + n * 7 % 26), n % 20) AS s FROM generate_series(1, 200) t(n)) TO '$DIR/t.parquet';

SELECT g, count(*), count(v), sum(v), min(v), max(v), round(avg(v), 4), sum(price), round(avg(price), 4), min(s), max(s) FROM t GROUP BY g;
----
NULL|50|40|4000|3|199|100.0000|6312.50|126.2500|bbbbbbb|zzzzzzzzzzzzzzz
0|50|0|NULL|NULL|NULL|NULL|6375.00|127.5000||yyyyyyyyyyyy
2|50|40|4000|2|198|100.0000|6250.00|125.0000|aa|yyyyyyyyyyyyyyyyyy
1|50|40|4000|1|197|100.0000|6187.50|123.7500|b|zzzzzzzzzzzzzzzzz

SELECT count(*), count(v), sum(v), min(s), avg(price), array_agg(id), stddev(v) FROM t WHERE id % 1000 = 999;
----
0|0|NULL|NULL|NULL|NULL|NULL

SELECT g, sum(100 / (id % 3)) FILTER (WHERE id % 3 > 0), count(*) FILTER (WHERE v > 150), bool_and(v > 1), bool_or(v > 198), bit_and(v), bit_or(v), bit_xor(id) FROM t GROUP BY g;
----
NULL|2500|10|t|t|3|255|4
0|2550|0|NULL|NULL|NULL|NULL|204
2|2450|10|t|f|2|254|4
1|2550|10|f|f|1|253|4

SELECT g, round(var_samp(v)::numeric, 4), round(stddev_pop(price)::numeric, 4), round(corr(v, id % 7)::numeric, 6), regr_count(v, id), round(regr_slope(price, id)::numeric, 6) FROM t GROUP BY g;
----
NULL|3420.5128|72.1543|0.068454|40|1.250000
0|NULL|72.1543|NULL|0|1.250000
2|3425.6410|72.1543|-0.027354|40|1.250000
1|3420.5128|72.1543|-0.044363|40|1.250000

SELECT g, array_agg(v ORDER BY v DESC NULLS LAST, id), string_agg(DISTINCT left(s, 1), '-' ORDER BY left(s, 1)) FROM t WHERE id <= 16 GROUP BY g;
----
0|{NULL,NULL,NULL,NULL}|c-e-g-i
1|{13,9,1,NULL}|h-j-l-n
2|{14,6,2,NULL}|o-q-s-u
NULL|{11,7,3,NULL}|b-v-x-z

SELECT g, percentile_cont(0.3) WITHIN GROUP (ORDER BY v), percentile_disc(ARRAY[0, 0.3, 1]) WITHIN GROUP (ORDER BY price DESC), mode() WITHIN GROUP (ORDER BY length(s) / 3) FROM t GROUP BY g;
----
0|NULL|{250.00,180.00,5.00}|0
1|59.8|{246.25,176.25,1.25}|0
2|60.8|{247.50,177.50,2.50}|0
NULL|61.8|{248.75,178.75,3.75}|1

SELECT percentile_disc(1.5) WITHIN GROUP (ORDER BY v) FROM t;
----
error 22003

SELECT sum(id * INTERVAL '1 day 1 hour'), avg(id * INTERVAL '1 month'), max(id * INTERVAL '1 minute') FROM t WHERE id <= 4;
----
10 days 10:00:00|2 mons 15 days|00:04:00

-- Totals leave the range of a bigint, in both directions.
SELECT id % 2, sum((9000000000000000000 + id) * (1 - id % 2 * 2)) FROM t GROUP BY 1;
----
0|900000000000000010100
1|-900000000000000010000

SELECT count(*), sum(c), max(c) FROM (SELECT n % 1500, (n % 3)::text, count(*) AS c FROM generate_series(1, 4000) g(n) GROUP BY 1, 2) x;
----
1500|4000|3

-- Enough groups for tables to grow, to stop looking keys up, and to be partitioned.
-- skip: zero_hashes tiny
SELECT count(*), sum(c), max(c), sum(low) FROM (SELECT n % 200000 * 1000003::bigint, count(*) AS c, min(n) AS low FROM generate_series(1, 450000) g(n) GROUP BY 1) x;
----
200000|450000|3|20000100000
