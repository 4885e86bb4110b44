COPY (SELECT device, t::timestamp AS t, v::float8 AS v FROM (VALUES
  ('a', '2024-01-01 00:10', 1), ('a', '2024-01-01 00:50', 3), ('a', '2024-01-01 03:00', 8), ('a', '2024-01-01 03:30', NULL),
  ('b', '2024-01-01 01:15', 10), ('b', '2024-01-01 01:15', 12), ('b', '2024-01-01 02:00', 20),
  (NULL, '2024-01-01 02:30', 5), ('a', NULL, 99)) r(device, t, v)) TO '$DIR/r.parquet';

-- Tumbling windows.
SELECT time_bucket('1 hour', t), count(*), sum(v) FROM r GROUP BY 1 ORDER BY 1;
----
2024-01-01 00:00:00|2|4
2024-01-01 01:00:00|2|22
2024-01-01 02:00:00|2|25
2024-01-01 03:00:00|2|8
NULL|1|99

SELECT time_bucket('2 hours') AS w, count(*) FROM r WHERE t IS NOT NULL GROUP BY w ORDER BY w;
----
2024-01-01 00:00:00|4
2024-01-01 02:00:00|4

SELECT time_bucket('1 week', timestamp '2024-01-07 23:00'), time_bucket('3 months', timestamp '1969-12-31'),
  time_bucket('15 minutes', timestamp '2024-01-01 00:04', '2024-06-01 00:05'), time_bucket('1 day', timestamp 'infinity');
----
2024-01-01 00:00:00|1969-10-01 00:00:00|2023-12-31 23:50:00|infinity

-- Months count from the origin, and clamp to short ones.
SELECT time_bucket('2 months', d, '2022-10-31') FROM unnest('{2022-12-30,2022-12-31,2023-02-28,2023-04-29,2023-04-30,2022-10-30}'::timestamp[]) d ORDER BY d;
----
2022-08-31 00:00:00
2022-10-31 00:00:00
2022-12-31 00:00:00
2023-02-28 00:00:00
2023-02-28 00:00:00
2023-04-30 00:00:00

-- The width and the zone may differ from row to row.
SELECT time_bucket(w::interval, timestamptz '2024-06-01 01:30+00', z) FROM (VALUES (1, '1 day', 'Asia/Tokyo'), (2, '1 day', 'America/New_York'), (3, '1 hour', 'Asia/Kolkata'), (4, NULL, 'UTC')) x(n, w, z) ORDER BY n;
----
2024-05-31 15:00:00+00
2024-05-31 04:00:00+00
2024-06-01 01:30:00+00
NULL

SET TIME ZONE 'Europe/Berlin';

-- Days of 23 and 25 hours.
SELECT time_bucket('1 day', t), count(*)
FROM (SELECT generate_series(timestamptz '2024-03-30', '2024-03-31 23:00', '1 hour') UNION ALL SELECT generate_series(timestamptz '2024-10-27', '2024-10-28 23:00', '1 hour')) g(t)
GROUP BY 1 ORDER BY 1;
----
2024-03-30 00:00:00+01|24
2024-03-31 00:00:00+01|23
2024-10-27 00:00:00+02|25
2024-10-28 00:00:00+01|24

SELECT time_grid('1 hour', t, '2024-10-27 01:00', '2024-10-27 04:00') AS w, count(*) FROM (VALUES (timestamptz '2024-10-27 02:30+01')) g(t) GROUP BY w ORDER BY w;
----
2024-10-27 01:00:00+02|0
2024-10-27 02:00:00+02|0
2024-10-27 02:00:00+01|1
2024-10-27 03:00:00+01|0

SELECT w, count(*) FROM generate_series(timestamptz '2024-03-30', '2024-04-01 23:00', '1 hour') t, time_windows('2 days', '1 day', t) w GROUP BY w ORDER BY w;
----
2024-03-29 00:00:00+01|24
2024-03-30 00:00:00+01|47
2024-03-31 00:00:00+01|47
2024-04-01 00:00:00+02|24

SET TIME ZONE 'UTC';

-- Samoa had no 30 December 2011.
SELECT time_grid('1 day', t, '2011-12-29 00:00-10', '2012-01-02 00:00+14', zone => 'Pacific/Apia') AS w, count(*)
FROM (VALUES (timestamptz '2011-12-31 12:00+14')) g(t) GROUP BY w ORDER BY w;
----
2011-12-29 10:00:00+00|0
2011-12-30 10:00:00+00|1
2011-12-31 10:00:00+00|0

-- Sliding windows overlap, or leave gaps.
SELECT w, count(*), avg(v) FROM r, time_windows('2 hours', '1 hour', t) w WHERE device = 'a' GROUP BY w ORDER BY w;
----
2023-12-31 23:00:00|2|2
2024-01-01 00:00:00|2|2
2024-01-01 02:00:00|2|8
2024-01-01 03:00:00|2|8

SELECT time_windows('20 minutes', '1 hour', t) AS w, device, sum(v) FROM r GROUP BY 1, 2 ORDER BY 1;
----
2024-01-01 00:00:00|a|1
2024-01-01 01:00:00|b|22
2024-01-01 02:00:00|b|20
2024-01-01 03:00:00|a|8

SELECT w, last(v), count(DISTINCT device), median(v) FROM r, time_windows('90 minutes', '1 hour', t) w WHERE w >= '2024-01-01 01:00' GROUP BY w ORDER BY w;
----
2024-01-01 01:00:00|20|1|12
2024-01-01 02:00:00|8|2|8
2024-01-01 03:00:00|8|1|8

-- Empty windows, in each series, and their filling.
SELECT device, time_grid('1 hour', t, '2024-01-01', '2024-01-01 04:30') AS w, count(v), avg(v), locf(avg(v)), interpolate(avg(v)), coalesce(avg(v), -1)
FROM r GROUP BY device, w ORDER BY device, w;
----
a|2024-01-01 00:00:00|2|2|2|2|2
a|2024-01-01 01:00:00|0|NULL|2|4|-1
a|2024-01-01 02:00:00|0|NULL|2|6|-1
a|2024-01-01 03:00:00|1|8|8|8|8
a|2024-01-01 04:00:00|0|NULL|8|NULL|-1
b|2024-01-01 00:00:00|0|NULL|NULL|NULL|-1
b|2024-01-01 01:00:00|2|11|11|11|11
b|2024-01-01 02:00:00|1|20|20|20|20
b|2024-01-01 03:00:00|0|NULL|20|NULL|-1
b|2024-01-01 04:00:00|0|NULL|20|NULL|-1
NULL|2024-01-01 00:00:00|0|NULL|NULL|NULL|-1
NULL|2024-01-01 01:00:00|0|NULL|NULL|NULL|-1
NULL|2024-01-01 02:00:00|1|5|5|5|5
NULL|2024-01-01 03:00:00|0|NULL|5|NULL|-1
NULL|2024-01-01 04:00:00|0|NULL|5|NULL|-1

-- The last windows are cut off at the finish.
SELECT time_grid('2 hours', t, '2024-01-01 00:30', '2024-01-01 03:00', step => '1 hour') AS w, sum(v), difference(sum(v)), rate(sum(v)) * 3600 FROM r GROUP BY w ORDER BY w;
----
2024-01-01 00:30:00|45|NULL|NULL
2024-01-01 01:30:00|25|-20|-20
2024-01-01 02:30:00|5|-20|-20

SELECT time_grid('1 month', t, '2023-01-31', '2023-04-01'), count(*) FROM r GROUP BY 1 HAVING count(*) = 0 ORDER BY 1;
----
2023-01-31 00:00:00|0
2023-02-28 00:00:00|0
2023-03-31 00:00:00|0

SELECT time_grid('1 hour', t, '2024-01-01', '2024-01-01'), count(*) FROM r GROUP BY 1;

SELECT d, (SELECT count(*) FROM (SELECT count(*) AS n FROM r WHERE device = d GROUP BY time_grid('1 hour', t, '2024-01-01', '2024-01-01 05:00')) g WHERE n = 0)
FROM (VALUES ('a'), ('b'), ('c')) x(d) ORDER BY d;
----
a|3
b|3
c|5

-- The same functions over any window.
SELECT n, locf(x) OVER w, interpolate(x) OVER w, difference(x) OVER w, rate(x) OVER w
FROM (VALUES (1, 0, NULL), (1, 1, 10), (1, 2, NULL), (1, 5, 30), (1, 6, NULL), (2, 7, NULL), (2, 8, 1), (2, 10, 0)) s(k, n, x)
WINDOW w AS (PARTITION BY k ORDER BY n) ORDER BY n;
----
0|NULL|NULL|NULL|NULL
1|10|10|NULL|NULL
2|10|15|NULL|NULL
5|30|30|20|5
6|30|NULL|NULL|NULL
7|NULL|NULL|NULL|NULL
8|1|1|NULL|NULL
10|0|0|-1|-0.5

SELECT count(*), sum(filled), sum(step) FROM (
  SELECT locf(x) OVER (ORDER BY n) AS filled, difference(x) OVER (ORDER BY n) AS step
  FROM (SELECT n, CASE WHEN n % 2048 = 1 THEN n END AS x FROM generate_series(1, 6144) n) s) f;
----
6144|12589056|4096

-- Two readings at one time have no rate.
SELECT rate(v) OVER (ORDER BY t, v) FROM r WHERE device = 'b' ORDER BY t, v LIMIT 2;
----
NULL
NULL

-- first and last pass over NULL.
SELECT device, first(v), last(v), last(v::text || ' is a long reading', t), first(t, v::int) FROM r GROUP BY device ORDER BY device;
----
a|1|8|8 is a long reading|2024-01-01 00:10:00
b|10|20|20 is a long reading|2024-01-01 01:15:00
NULL|5|5|5 is a long reading|2024-01-01 02:30:00

SELECT first(v), last(v), last(v) FILTER (WHERE v > 100) FROM r WHERE t = '2024-01-01 01:15';
----
10|12|NULL

SELECT n, last(x, n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM (VALUES (1, 'a'), (2, NULL), (3, NULL), (4, 'd')) s(n, x) ORDER BY n;
----
1|a
2|a
3|NULL
4|d

-- As-of joins.
COPY (SELECT n, device, t::timestamp AS t FROM (VALUES
  (1, 'a', '2024-01-01 00:00'), (2, 'a', '2024-01-01 00:50'), (3, 'a', '2024-01-01 03:45'), (4, 'b', '2024-01-01 01:30'),
  (5, 'c', '2024-01-01 02:00'), (6, NULL, '2024-01-01 03:00'), (7, 'a', NULL)) e(n, device, t)) TO '$DIR/e.parquet';

SELECT n,
  (SELECT v FROM r WHERE device = e.device AND t <= e.t ORDER BY t DESC, v DESC LIMIT 1),
  (SELECT v FROM r WHERE device = e.device AND e.t > t ORDER BY t DESC, v LIMIT 1),
  (SELECT v FROM r WHERE device = e.device AND t >= e.t ORDER BY t LIMIT 1),
  (SELECT v FROM r WHERE device IS NOT DISTINCT FROM e.device AND t > e.t - interval '1 hour' ORDER BY t, v LIMIT 1)
FROM e ORDER BY n;
----
1|NULL|NULL|1|1
2|3|1|3|1
3|NULL|NULL|NULL|8
4|12|10|20|10
5|NULL|NULL|NULL|NULL
6|NULL|NULL|NULL|5
7|NULL|NULL|NULL|NULL

SELECT n, p.* FROM e LEFT JOIN LATERAL (
  SELECT r.t, e.t - r.t AS age, 'found' AS word FROM r
  WHERE device = e.device AND t <= e.t AND t > e.t - interval '30 minutes' AND v IS NOT NULL ORDER BY t DESC LIMIT 1) p ON n <> 2
WHERE n <= 4 ORDER BY n;
----
1|NULL|NULL|NULL
2|NULL|NULL|NULL
3|NULL|NULL|NULL
4|2024-01-01 01:15:00|00:15:00|found

SELECT n, p.t FROM e, LATERAL (SELECT t FROM r WHERE t < e.t ORDER BY t DESC LIMIT 1) p ORDER BY n;
----
2|2024-01-01 00:10:00
3|2024-01-01 03:30:00
4|2024-01-01 01:15:00
5|2024-01-01 01:15:00
6|2024-01-01 02:30:00

-- Few rows on the left look up their keys first.
SELECT k, (SELECT n FROM generate_series(1, 3000) n WHERE n % 7 = k AND n <= cut ORDER BY n DESC LIMIT 1) FROM (VALUES (1, 100::bigint), (3, 2), (9, 50)) l(k, cut) ORDER BY k;
----
1|99
3|NULL
9|NULL

-- The furthest row is no as-of join, and is still right.
SELECT n, (SELECT t FROM r WHERE device = e.device AND t <= e.t ORDER BY t LIMIT 1) FROM e WHERE n = 3;
----
3|2024-01-01 00:10:00

-- Bad input.
SELECT time_bucket('0 seconds', t) FROM r WHERE false;
----
error 22023

SELECT time_bucket(make_interval(mins => -n), t) FROM e;
----
error 22023

SELECT time_bucket('1 month -1 day', t) FROM r;
----
error 22023

SELECT time_windows('1 hour', '-1 hour', t) FROM r;
----
error 22023

SELECT time_windows('1 year', '1 second', t) FROM r;
----
error 54000

SELECT time_grid('1 millisecond', t, '2024-01-01', '2025-01-01') FROM r GROUP BY 1;
----
error 54000

SELECT time_grid('1 hour', t, '2024-01-02', '2024-01-01') FROM r GROUP BY 1;
----
error 22023

SELECT time_grid('1 hour', t, '2024-01-01', 'infinity') FROM r GROUP BY 1;
----
error 22023

SELECT time_grid('1 hour', t, t, '2024-01-02') FROM r GROUP BY 1;
----
error 0A000

SELECT time_grid('1 hour', t, '2024-01-01', '2024-01-02') FROM r;
----
error 42803

SELECT locf(v) FROM r;
----
error 42809

SELECT rate(v) OVER (ORDER BY device) FROM r;
----
error 42P20

SELECT last(n) FROM generate_series(1, 3) n;
----
error 42703
