-- Loads a file into a native table, changes its rows and columns, and backs it up.
-- Run it in an empty folder, and add --data-dir DIR to keep the tables:
--   quern sql -f native-tables.sql

CREATE SCHEMA shop;
CREATE TABLE shop.orders (
    day date NOT NULL,
    id bigint NOT NULL,
    amount numeric(9, 2) NOT NULL,
    status text NOT NULL DEFAULT 'open'
) WITH (sort_key = 'day');

-- A file to load. Its header is matched by name, and status gets its default.
COPY (SELECT n AS id, n % 9000 / 100.0 AS amount, date '2024-01-01' + n % 366 AS day FROM generate_series(1, 200000) n) TO 'orders.csv';
COPY shop.orders (id, day, amount) FROM 'orders.csv';

INSERT INTO shop.orders VALUES ('2025-01-01', 200001, 12.50), ('2025-01-01', 200002, 7.25);
UPDATE shop.orders SET status = 'shipped' WHERE day < '2024-12-01';
DELETE FROM shop.orders WHERE amount = 0;

-- A transaction holds one write, which nobody sees before COMMIT.
BEGIN;
DELETE FROM shop.orders;
ROLLBACK;

-- Adding a column rewrites nothing.
ALTER TABLE shop.orders ADD currency text NOT NULL DEFAULT 'EUR';
SELECT status, currency, count(*), sum(amount) FROM shop.orders GROUP BY status, currency ORDER BY status;

-- The sort key lets a scan skip what it does not need: see "pruned".
EXPLAIN ANALYZE SELECT sum(amount) FROM shop.orders WHERE day = '2024-03-15';

-- Deleted rows are purged in the background; this does it now.
CALL compact('shop.orders');
CALL backup('shop-backup');
