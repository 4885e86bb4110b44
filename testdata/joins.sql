-- Keys repeat on both sides, and some are NULL. k is dense, far is sparse, and s is text.
COPY (SELECT n AS id, nullif(n % 50, 7) AS k, nullif(n % 50, 7) * 1000000007::bigint AS far, 'a long enough key ' || nullif(n % 50, 7) AS s FROM generate_series(1, 400) g(n)) TO '$DIR/a.parquet';

COPY (SELECT n AS id, nullif(n % 40 + 20, 30) AS k, nullif(n % 40 + 20, 30) * 1000000007::bigint AS far, 'a long enough key ' || nullif(n % 40 + 20, 30) AS s FROM generate_series(1, 120) g(n)) TO '$DIR/b.parquet';

SELECT count(*), sum(a.id), sum(b.id) FROM a JOIN b ON a.k = b.k;
----
696|145920|39000

SELECT count(*), sum(a.id), sum(b.id) FROM a JOIN b ON a.far = b.far;
----
696|145920|39000

SELECT count(*), sum(a.id), sum(b.id) FROM a JOIN b ON a.s = b.s AND a.k = b.k;
----
696|145920|39000

SELECT count(*), sum(a.id), sum(b.id) FROM a JOIN b ON a.k * 5000 = b.k * 5000;
----
696|145920|39000

SELECT count(*), count(a.k) FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k;
----
720|696

SELECT count(*), count(a.id), count(b.id) FROM a LEFT JOIN b ON a.k = b.k AND a.id < b.id;
----
431|431|89

SELECT count(*), count(a.id), count(b.id) FROM a RIGHT JOIN b ON a.s = b.s AND a.id < b.id;
----
150|89|150

SELECT count(*), count(a.id), count(b.id) FROM a FULL JOIN b ON a.far = b.far AND a.id < b.id;
----
492|431|150

SELECT count(*), count(a.id), count(b.id) FROM a LEFT JOIN b ON a.id + 100 < b.id;
----
571|571|190

SELECT count(*), sum(id) FROM a WHERE EXISTS (SELECT FROM b WHERE b.s = a.s);
----
232|48640

SELECT count(*), sum(id) FROM b WHERE EXISTS (SELECT FROM a WHERE b.s = a.s);
----
87|4875

SELECT count(*), sum(id) FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.k AND b.id > a.id);
----
342|76740

SELECT count(*), sum(id) FROM b WHERE NOT EXISTS (SELECT FROM a WHERE b.k = a.k);
----
33|2385

SELECT k IN (SELECT k FROM b), k IN (SELECT k FROM b WHERE k > 0), k IN (SELECT k FROM b WHERE id % 500 = 200), count(*) FROM a GROUP BY 1, 2, 3;
----
NULL|NULL|f|8
t|t|f|232
NULL|f|f|160

SELECT k > ANY (SELECT k FROM b WHERE b.id % 10 = a.id % 10), count(*) FROM a GROUP BY 1;
----
f|208
t|160
NULL|32

SELECT sum((SELECT k FROM b WHERE b.id = a.id)) FROM a;
----
4650

SELECT sum((SELECT id FROM b WHERE b.k = a.k)) FROM a;
----
error 21000

-- One key fills the build side, so partitioning cannot make it smaller.
SELECT count(*), count(y.n), sum(x.n) FROM generate_series(1, 6000) x(n) LEFT JOIN (SELECT n, 1 AS k FROM generate_series(1, 5000) g(n)) y ON y.k = x.n / 3;
----
20997|15000|18062988

-- Repeats on both sides of a semi join do not multiply.
SELECT count(*) FROM generate_series(1, 3000) x(n) WHERE n % 2 IN (SELECT n % 2 FROM generate_series(1, 9000) g(n));
----
3000

-- Joins with no equality search an ordered table.
SELECT count(*), sum(a.id), sum(b.id) FROM a JOIN b ON a.id BETWEEN b.k AND b.k + b.id % 7;
----
465|19374|28149

SELECT count(*), count(a.id), count(b.id) FROM a RIGHT JOIN b ON b.id > a.k * 2 AND b.id <= a.k * 2 + 3;
----
1196|1176|1196

SELECT count(*), count(b.id) FROM a LEFT JOIN b ON a.s < b.s AND a.far / 3.0 >= b.far / 4.0;
----
7992|7872

SELECT count(*), sum(id) FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k::float8 < a.k AND b.id * INTERVAL '1 day' > a.id * INTERVAL '1 day');
----
342|76720

SELECT id > ALL (SELECT id FROM b), k <= ANY (SELECT k - 30 FROM b), s <> ALL (SELECT s FROM b WHERE k > 0), k <> ANY (SELECT k FROM b WHERE k = 21), count(*) FROM a GROUP BY 1, 2, 3, 4;
----
f|t|f|f|2
f|t|f|t|19
f|t|t|t|56
f|NULL|f|t|38
f|NULL|t|t|2
f|NULL|NULL|NULL|3
t|t|f|f|6
t|t|f|t|53
t|t|t|t|96
t|NULL|f|t|114
t|NULL|t|t|6
t|NULL|NULL|NULL|5

SELECT (k, id % 3) IN (SELECT k, id % 2 FROM b), (k, s) NOT IN (SELECT k, s FROM b WHERE k > 40), count(*) FROM a GROUP BY 1, 2;
----
NULL|NULL|6
NULL|t|80
f|f|34
t|f|25
f|t|188
NULL|f|13
t|t|52
f|NULL|2

-- Grouping sets have several rows, even with no keys but constants.
SELECT count(*) FROM generate_series(1, 3) LEFT JOIN (SELECT 1 FROM generate_series(1, 5) GROUP BY GROUPING SETS ((), ())) s ON true;
----
6

SELECT count(*) FROM generate_series(1, 3) LEFT JOIN (SELECT 1 c FROM generate_series(1, 5) GROUP BY ROLLUP (1)) s ON true;
----
6

-- Grouping below the join would take a month and 30 days for one value.
SELECT extract(day FROM i)::int, count(*)
FROM (SELECT interval '1 month' i FROM generate_series(1, 1000) UNION ALL SELECT interval '30 days' FROM generate_series(1, 1000)) s, generate_series(1, 3) GROUP BY 1;
----
0|3000
30|3000
