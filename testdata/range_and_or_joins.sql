-- Some ranges of b are long, some run backwards, and some have a NULL end.
COPY (SELECT n AS id, nullif(n % 50, 7) AS k, n * 37 % 1000 AS x, 'a long enough key ' || nullif(n % 61, 9) AS s, nullif(n % 83, 5) / 4.0 AS d, timestamp '2024-01-01' + n * interval '7 minutes' AS t, CASE WHEN n = 200 THEN 2147483647 ELSE n END AS edge FROM generate_series(1, 220) g(n)) TO '$DIR/a.parquet';

COPY (SELECT n AS id, nullif(n % 140 + 20, 30) AS k, nullif(n * 53 % 900, 106) AS lo, nullif(n * 53 % 900 + CASE WHEN n % 41 = 0 THEN 500 WHEN n % 13 = 0 THEN 190 WHEN n % 29 = 0 THEN -9 ELSE 1 END, 160) AS hi, 'a long enough key ' || nullif(n % 140 + 20, 33) AS s, nullif(n, 50) / 2.0 AS d, timestamp '2024-01-01' + n * interval '11 minutes' AS t, CASE WHEN n = 250 THEN 2147483647 ELSE n END AS edge FROM generate_series(1, 260) g(n)) TO '$DIR/b.parquet';

-- c has several batches, so that a join on a key with few values comes to sort its chains.
COPY (SELECT n AS id, nullif(n % 4, 3) AS k, 'key ' || nullif(n % 4, 3) AS s, nullif(n * 37 % 1000, 74) AS x, CASE WHEN n = 6500 THEN 2147483647 ELSE n END AS edge FROM generate_series(1, 7000) g(n)) TO '$DIR/c.parquet';

SELECT count(*), sum(a.id * b.id) FROM a JOIN b ON a.k = b.k OR a.s = b.s;
----
444|4819688

SELECT count(*), sum(id) FROM a WHERE EXISTS (SELECT FROM b WHERE b.id < 150 AND b.id % 3 > 0 AND (a.k = b.k OR a.s = b.s));
----
151|18242

SELECT count(*), sum(id) FROM b WHERE NOT EXISTS (SELECT FROM a WHERE a.k = b.k OR a.s = b.s);
----
179|26550

SELECT count(m), count(*) FILTER (WHERE m) FROM (SELECT a.k IN (SELECT b.k FROM b WHERE a.k = b.k OR a.s = b.s) m FROM a) q;
----
213|117

SELECT count(*), count(b.id) FROM a LEFT JOIN b ON b.id > 1000 AND (a.k = b.k OR a.s = b.s);
----
220|0

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.k = b.k OR a.s = b.s;
----
658|479|623|4819688

SELECT count(*), sum(a.id * b.id) FROM a JOIN b ON a.x BETWEEN b.lo AND b.hi;
----
1492|23328140

SELECT count(*), sum(id) FROM a WHERE EXISTS (SELECT FROM b WHERE b.id < 150 AND b.id % 3 > 0 AND (a.x BETWEEN b.lo AND b.hi));
----
211|23329

SELECT count(*), sum(id) FROM b WHERE NOT EXISTS (SELECT FROM a WHERE a.x BETWEEN b.lo AND b.hi);
----
183|23622

SELECT count(m), count(*) FILTER (WHERE m) FROM (SELECT a.k IN (SELECT b.k FROM b WHERE a.x BETWEEN b.lo AND b.hi) m FROM a) q;
----
215|7

SELECT count(*), count(b.id) FROM a LEFT JOIN b ON b.id > 1000 AND (a.x BETWEEN b.lo AND b.hi);
----
220|0

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.x BETWEEN b.lo AND b.hi;
----
1675|1492|1675|23328140

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id < b.id AND (a.k = b.k AND a.s = b.s OR a.k = b.k + 1 AND a.x > b.lo OR b.d = a.d OR a.s = b.s);
----
470|251|353|1515055

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.k = b.k AND a.x > 500 OR a.k = b.k AND b.lo > 500 OR a.id = b.id;
----
415|375|415|5050464

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.k IN (b.k, b.lo);
----
523|332|490|3263975

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.k = b.k OR a.x > b.hi + 900;
----
975|795|885|9261870

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.k::float8 = b.d OR a.d * 8 = b.k;
----
683|552|681|6144760

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON b.hi >= a.x AND b.lo < a.x + 3;
----
1764|1592|1764|24796255

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON b.t BETWEEN a.t - interval '10 minutes' AND a.t + interval '10 minutes';
----
539|419|539|4327250

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id BETWEEN b.id - 2 AND b.id + 2;
----
1135|1097|1135|17867851

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.x > b.lo + 950;
----
629|384|425|2394042

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.x BETWEEN b.lo + NULL::int AND b.hi;
----
480|220|260|NULL

-- A bound or a key that overflows on a row which the condition rules out is no error.
SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id + b.id < 190 AND b.id BETWEEN a.edge AND a.edge + 1;
----
479|314|353|567055

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id + b.id < 190 AND a.id BETWEEN b.edge AND b.edge + 1;
----
479|313|354|567055

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id + b.id < 190 AND (a.edge + 1 = b.id OR a.k = b.k);
----
436|285|352|463625

SELECT count(*), count(a.id), count(b.id), sum(a.id * b.id) FROM a FULL JOIN b ON a.id + b.id < 190 AND (a.id = b.edge + 1 OR a.k = b.k);
----
438|286|353|463625

SELECT count(*), count(c.id), count(b.id), sum(c.id * b.id) FROM c FULL JOIN b ON c.k = nullif(b.id % 2, b.k - 100) AND (c.x BETWEEN b.lo AND b.hi);
----
15511|15386|11864|5679123310

SELECT count(*), count(c.id), count(b.id), sum(c.id * b.id) FROM c FULL JOIN b ON c.s = 'key ' || nullif(b.id % 2, b.k - 100) AND (b.lo >= c.x - 1 AND b.lo < c.x + 2);
----
7134|7000|1016|402005289

SELECT count(*), count(c.id), count(b.id), sum(c.id * b.id) FROM c FULL JOIN b ON c.k = nullif(b.id % 2, b.k - 100) AND (c.id + b.id < 6400 AND b.id BETWEEN c.edge - 5000 AND c.edge + 1 - 5000);
----
7134|7000|260|84651183

SELECT count(*), count(c.id), count(b.id), sum(c.id * b.id) FROM c FULL JOIN b ON c.k = nullif(b.id % 2, b.k - 100) AND (c.id + b.id * 1000 < 240000 AND b.id + c.x < 240 AND c.x BETWEEN b.edge AND b.edge + 1);
----
7203|7000|602|81610599

SELECT count(*), sum(id) FROM c WHERE EXISTS (SELECT FROM b WHERE c.k = nullif(b.id % 2, b.k - 100) AND b.lo > c.x + 700);
----
567|1995840

SELECT count(*), sum(id) FROM c WHERE NOT EXISTS (SELECT FROM b WHERE c.k = nullif(b.id % 2, b.k - 100) AND b.hi < c.x - 700);
----
5964|20867686

SELECT count(*) FROM a JOIN b ON a.edge + 1 = b.id OR a.k = b.k;
----
error 22003

SELECT sum((SELECT b.id FROM b WHERE b.id = a.id OR b.t = a.t AND b.id = a.id + 0 OR b.edge = a.id)) FROM a;
----
24310
