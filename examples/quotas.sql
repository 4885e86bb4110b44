-- A team gets a schema of bounded size, and its dashboard a bounded share of the cluster.
CREATE SCHEMA team;
CALL set_space_quota('team', disk => '1GiB', tables => 20, series => 200);
CREATE TABLE team.readings AS SELECT n, sin(n) AS value FROM generate_series(1, 10000) g(n);

CREATE USER dashboard;
CALL set_throttle_quota('dashboard', requests => '50/s', read_bytes => '100MiB/min', memory => '256MiB', threads => 1);

SELECT * FROM system.quotas WHERE allowed IS NOT NULL;

-- 0 lifts a quota, and the others stay.
CALL set_throttle_quota('dashboard', threads => 0);
