COPY (SELECT n, nullif(n % 3, 0) AS p FROM generate_series(1, 3000) g(n)) TO '$DIR/parts' (FORMAT parquet, PARTITION_BY (p));

SELECT p, count(*), sum(n) FROM parts GROUP BY p;
----
1|1000|1499500
2|1000|1500500
NULL|1000|1501500

COPY (SELECT n FROM generate_series(1, 3000) g(n) ORDER BY n DESC) TO '$DIR/ordered.csv' (HEADER true);

SELECT n FROM ordered LIMIT 1;
----
3000

COPY (SELECT n FROM generate_series(1, 0) g(n)) TO '$DIR/nothing.parquet';

SELECT count(n) FROM nothing;
----
0
