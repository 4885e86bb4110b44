-- Tumbling windows.
SELECT count(*), sum(n * n), avg(mean), max(w)
FROM (SELECT time_bucket(INTERVAL '1 hour', time) AS w, count(value) AS n, avg(value) AS mean FROM readings GROUP BY device, w) s;

-- Days by the clocks of a zone, one of which is short.
SELECT time_bucket(INTERVAL '1 day', time, 'Europe/Berlin') AS day, count(*), min(value), max(value) FROM readings GROUP BY day ORDER BY day;

-- Sliding windows.
SELECT count(*), sum(n * n), avg(mean), min(w)
FROM (SELECT w, count(value) AS n, avg(value) AS mean FROM readings, time_windows('1 hour', '15 minutes', time) w GROUP BY device, w) s;
-- In DuckDB:
SELECT count(*), sum(n * n), avg(mean), min(w)
FROM (SELECT make_timestamptz(pane - k * 900000000) AS w, sum(n) AS n, sum(total) / sum(n) AS mean
    FROM (SELECT device, epoch_us(time) // 900000000 * 900000000 AS pane, count(value) AS n, sum(value) AS total FROM readings GROUP BY ALL), range(4) r(k)
    GROUP BY device, w) s;

-- Empty windows, filled by the previous value.
SELECT count(*), count(mean), count(filled), avg(filled)
FROM (SELECT avg(value) AS mean, locf(avg(value)) AS filled FROM readings
    GROUP BY device, time_grid('10 minutes', time, '2024-03-26 00:00+00', '2024-04-05 00:00+00')) s;
-- In DuckDB:
WITH g AS (SELECT device, epoch_us(time) // 600000000 AS w, avg(value) AS mean FROM readings WHERE time < '2024-04-05 00:00+00' GROUP BY ALL)
SELECT count(*), count(mean), count(filled), avg(filled)
FROM (SELECT mean, last_value(mean IGNORE NULLS) OVER (PARTITION BY device ORDER BY w) AS filled
    FROM (SELECT DISTINCT device FROM g) CROSS JOIN range(2852352, 2852352 + 1440) r(w) LEFT JOIN g USING (device, w)) s;

-- Empty windows, filled by a line.
SELECT count(*), count(filled), avg(filled)
FROM (SELECT interpolate(avg(value)) AS filled FROM readings
    GROUP BY device, time_grid('10 minutes', time, '2024-03-26 00:00+00', '2024-04-05 00:00+00')) s;
-- In DuckDB:
WITH g AS (SELECT device, epoch_us(time) // 600000000 AS w, avg(value) AS mean FROM readings WHERE time < '2024-04-05 00:00+00' GROUP BY ALL)
SELECT count(*), count(filled), avg(filled)
FROM (SELECT CASE WHEN w BETWEEN min(w) FILTER (mean IS NOT NULL) OVER d AND max(w) FILTER (mean IS NOT NULL) OVER d THEN fill(mean) OVER (d ORDER BY w) END AS filled
    FROM (SELECT DISTINCT device FROM g) CROSS JOIN range(2852352, 2852352 + 1440) r(w) LEFT JOIN g USING (device, w)
    WINDOW d AS (PARTITION BY device)) s;

-- Missing readings, filled by the previous one.
SELECT count(filled), avg(filled) FROM (SELECT locf(value) OVER (PARTITION BY device ORDER BY time) AS filled FROM readings) s;
-- In DuckDB:
SELECT count(filled), avg(filled) FROM (SELECT last_value(value IGNORE NULLS) OVER (PARTITION BY device ORDER BY time) AS filled FROM readings) s;

-- The ends of each series.
SELECT device, first(value), last(value) FROM readings GROUP BY device;
-- In DuckDB:
SELECT device, arg_min(value, time), arg_max(value, time) FROM readings GROUP BY device;

-- Rates.
SELECT count(r), avg(abs(r)) FROM (SELECT rate(value) OVER (PARTITION BY device ORDER BY time) AS r FROM readings) s;
-- In DuckDB:
SELECT count(r), avg(abs(r))
FROM (SELECT (value - lag(value) OVER w) / ((epoch_us(time) - epoch_us(lag(time) OVER w)) / 1e6) AS r FROM readings WHERE value IS NOT NULL
    WINDOW w AS (PARTITION BY device ORDER BY time)) s;

-- The reading in force at each event.
SELECT count(*), count(r.value), avg(r.value), max(r.time)
FROM events e LEFT JOIN LATERAL (SELECT time, value FROM readings WHERE device = e.device AND time <= e.time ORDER BY time DESC LIMIT 1) r ON true;
-- In DuckDB:
SELECT count(*), count(r.value), avg(r.value), max(r.time) FROM events e ASOF LEFT JOIN readings r ON r.device = e.device AND r.time <= e.time;

-- The next event after each reading.
SELECT count(*), sum(e.id), avg(r.value)
FROM readings r, LATERAL (SELECT id FROM events WHERE device = r.device AND time > r.time ORDER BY time LIMIT 1) e;
-- In DuckDB:
SELECT count(*), sum(e.id), avg(r.value) FROM readings r ASOF JOIN events e ON e.device = r.device AND e.time > r.time;
