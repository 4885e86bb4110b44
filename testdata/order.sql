COPY (SELECT n, n * 7919 % 1000 AS k, nullif(n % 4, 0) AS few, 'a shared and rather long prefix ' || n % 11 AS name
      FROM generate_series(1, 5000) g(n)) TO '$DIR/t.parquet';

-- NULL is last, unless the order is descending.
SELECT x FROM (VALUES (2), (NULL), (-1)) v(x) ORDER BY x;
----
-1
2
NULL

SELECT x FROM (VALUES (2), (NULL), (-1)) v(x) ORDER BY x DESC;
----
NULL
2
-1

SELECT x::float8 FROM (VALUES ('NaN'), ('1.5'), ('-Infinity'), ('Infinity'), ('-2')) v(x) ORDER BY 1;
----
-Infinity
-2
1.5
Infinity
NaN

SELECT x FROM (VALUES (interval '1 month'), ('29 days'), ('721 hours')) v(x) ORDER BY x;
----
29 days
1 mon
721:00:00

SELECT x FROM (VALUES (ARRAY[1, 2]), (ARRAY[1]), (ARRAY[0, 9, 9])) v(x) ORDER BY x;
----
{0,9,9}
{1}
{1,2}

SELECT n, few FROM t ORDER BY few DESC NULLS LAST, n DESC LIMIT 2;
----
4999|3
4995|3

SELECT n FROM t ORDER BY name DESC, -n LIMIT 2 OFFSET 1;
----
4981
4970

SELECT n FROM t ORDER BY few NULLS FIRST, n OFFSET 4998;
----
4995
4999

SELECT count(*) FROM (SELECT n FROM t ORDER BY k LIMIT 0) s;
----
0

SELECT count(*), sum(k) FROM (SELECT k FROM t ORDER BY k LIMIT 1000000 OFFSET 4990) s;
----
10|9985
