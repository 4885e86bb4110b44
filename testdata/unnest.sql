SELECT * FROM unnest(ARRAY[1, NULL, 3], ARRAY['a']) WITH ORDINALITY ORDER BY 3;
----
1|a|1
NULL|NULL|2
3|NULL|3

SELECT id, x FROM (VALUES (1, ARRAY[5, 6]), (2, NULL), (3, '{}'), (4, ARRAY[7])) v(id, list), unnest(list) x;
----
1|5
1|6
4|7

-- Lists that span batches.
SELECT count(*), sum(i) FROM (VALUES (3000), (0), (2)) v(n), generate_series(1, n) i;
----
3002|4501503

-- A constant array is indexed once.
SELECT n, array_position(ARRAY[3, NULL, 1, 3], nullif(n, 0)), array_position(ARRAY[3, NULL, 1, 3], 3, n + 1), (ARRAY['a', NULL, 'c'])[n]
FROM generate_series(-1, 4) g(n) ORDER BY n;
----
-1|NULL|1|NULL
0|2|1|NULL
1|3|4|a
2|NULL|4|NULL
3|1|4|c
4|NULL|NULL|NULL
