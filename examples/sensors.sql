-- Loads a week of generated readings into a native table, and downsamples them.
--   quern sql -f examples/sensors.sql

CREATE TABLE readings (device text NOT NULL, time timestamptz NOT NULL, celsius double precision) WITH (sort_key = 'device, time');

-- Twenty sensors report every ten seconds. Each is silent for two hours a day.
INSERT INTO readings
SELECT 'sensor-' || d, timestamptz '2024-03-27 00:00+01' + s * interval '1 second', round((15 + d / 4.0 - 6 * cos(s * 2 * pi() / 86400))::numeric, 2)
FROM generate_series(0, 7 * 86400 - 1, 10) s, generate_series(1, 20) d
WHERE s / 7200 % 12 <> d % 12;

SET TIME ZONE 'Europe/Berlin';

-- Downsample to hours, keeping the empty ones and drawing a line across them.
CREATE TABLE hourly AS
SELECT device, time_grid('1 hour', time, '2024-03-27', '2024-04-03') AS hour,
    count(*) AS readings, round(interpolate(avg(celsius))::numeric(9, 4), 2) AS celsius
FROM readings GROUP BY device, hour;

SELECT hour, readings, celsius FROM hourly WHERE device = 'sensor-1' ORDER BY hour LIMIT 6;

-- The clocks went forward on 31 March, so that day has 23 hours.
SELECT time_bucket('1 day') AS day, count(*) AS hours, min(celsius), max(celsius)
FROM hourly WHERE device = 'sensor-1' GROUP BY day ORDER BY day;

-- The latest reading of a sensor.
SELECT max(time), last(celsius) FROM readings WHERE device = 'sensor-7';

-- What each sensor last said before an alarm.
SELECT alarm.*, r.time AS seen, r.celsius
FROM (VALUES ('sensor-1', timestamptz '2024-03-28 03:30'), ('sensor-2', '2024-04-01 12:00:05')) alarm(device, time)
LEFT JOIN LATERAL (SELECT time, celsius FROM readings WHERE device = alarm.device AND time <= alarm.time ORDER BY time DESC LIMIT 1) r ON true
ORDER BY alarm.device;

-- From now on, count each sensor's readings every hour. Each run also redoes the hour before, for late rows.
CREATE TABLE activity (device text, hour timestamptz, readings bigint);
CALL create_continuous_query('activity',
    $$INSERT INTO activity SELECT device, time_bucket('1 hour') AS hour, count(*) FROM readings GROUP BY device, hour$$,
    every => '1 hour', range_start => '2 hours');

-- Fill in the past. Doing so twice would change nothing.
CALL run_continuous_query('activity', '2024-03-27', '2024-04-04');

-- Keep raw readings for a month. These are older, so they are gone at once, and the downsampled tables remain.
CALL set_retention('readings', '30 days');
SELECT (SELECT count(*) FROM readings) AS raw, (SELECT count(*) FROM hourly) AS hourly, (SELECT sum(readings) FROM activity) AS counted;
