-- Readings from a thousand devices, over about ten days at ten million rows, and a tenth
-- as many events. Each value is a function of the row number and of seed().
CREATE MACRO unit(x, salt) AS (hash((x::bigint * 64 + salt) * 1000 + seed()) >> 11)::double / 9007199254740992;
CREATE MACRO devices() AS least(1000, greatest(3, row_count() // 1000));
CREATE MACRO device(n) AS 'device-' || (n % devices());
-- The days around a change of the clocks in Europe.
CREATE MACRO moment(micros) AS TIMESTAMPTZ '2024-03-26 00:00:00+00' + to_microseconds(micros::bigint);
CREATE MACRO period() AS 864000000000 // (row_count() // devices());

-- A device reports once in each period, at no fixed moment. Some fall silent for hours,
-- some values are missing, and rows arrive a little out of order.
CREATE VIEW readings AS
SELECT device(n) AS device, time,
    CASE WHEN unit(n, 2) > 0.1 THEN round(20 + 10 * sin(n / 50000.0) + 5 * unit(n, 3), 2) END AS value
FROM (SELECT range AS n, moment((range // devices() + 0.99 * unit(range, 1)) * period()) AS time FROM range(row_count() * 20 // 19))
WHERE unit(n % devices() * 100000 + epoch(time)::bigint // 7200 % 100000, 4) > 0.05;

CREATE VIEW events AS
SELECT range AS id, device(floor(unit(range, 5) * (devices() + 1))::bigint) AS device, moment(unit(range, 6) * 864000000000) AS time
FROM range(row_count() // 10);
