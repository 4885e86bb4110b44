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
