CREATE TABLE t AS SELECT 'd1' AS device, timestamptz '2024-03-02' AS time, 1.5::float8 AS x;
CREATE TABLE readings AS TABLE t;
CREATE TABLE events AS SELECT device, time FROM t;
