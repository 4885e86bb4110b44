-- A dashboard's numbers, kept current as orders come and go.
-- Run it with: quern sql -f examples/materialized-view.sql

CREATE TABLE customers (id integer, region text);
CREATE TABLE orders (id bigint, customer integer, total numeric(10, 2));

INSERT INTO customers SELECT n, (ARRAY['north', 'east', 'south', 'west'])[n % 4 + 1] FROM generate_series(1, 1000) g(n);
INSERT INTO orders SELECT n, n % 1000 + 1, n % 97 FROM generate_series(1, 100000) g(n);

CREATE MATERIALIZED VIEW revenue AS
SELECT region, count(*) AS orders, sum(total) AS total, max(total) AS largest
FROM orders JOIN customers ON customers.id = orders.customer
GROUP BY region;

CREATE MATERIALIZED VIEW leader AS SELECT region, total FROM revenue ORDER BY total DESC LIMIT 1;

-- Each of these costs the views about as much as the rows that it touches.
INSERT INTO orders VALUES (100001, 2, 25000);
UPDATE customers SET region = 'north' WHERE id = 7;
DELETE FROM orders WHERE id <= 10;

-- The views follow by themselves. REFRESH waits until they have.
REFRESH MATERIALIZED VIEW leader;

SELECT * FROM revenue ORDER BY region;
SELECT * FROM leader;
SELECT name, mode, state FROM system.materialized_views ORDER BY name;
