CALL clear_cache();

CALL system.clear_cache();

SELECT parameters, superuser_only FROM system.procedures WHERE name = 'clear_cache';
----
|t

CALL no_such_thing(1);
----
error 42883

CALL public.clear_cache();
----
error 42883

CALL clear_cache('a' || 'b');
----
error 42883

CALL clear_cache(what => 1);
----
error 42883

CALL clear_cache(what => 1, 2);
----
error 42601

CALL clear_cache((SELECT 1));
----
error 0A000

CALL clear_cache(1 / 0);
----
error 22012
