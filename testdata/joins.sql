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
