-- Write five million sales and their customers as Parquet.
COPY (
    SELECT n AS id, 'customer ' || n AS name,
           (ARRAY['Africa', 'Americas', 'Asia', 'Europe', 'Oceania'])[(n % 5 + 1)::int] AS region
    FROM generate_series(1, 100000) g(n)
) TO 'customers.parquet';

COPY (
    SELECT n::bigint * 7919 % 100000 + 1 AS customer_id,
           DATE '2024-01-01' + n % 731 AS day,
           (n::bigint * 104729 % 49999 / 100.0)::numeric(9, 2) AS amount
    FROM generate_series(1, 5000000) g(n)
) TO 'sales' WITH (format parquet);

CREATE VIEW revenue AS
SELECT c.region, extract(year FROM s.day) AS year, count(*) AS sales, sum(s.amount) AS revenue
FROM read_parquet('sales/*.parquet') s
JOIN read_parquet('customers.parquet') c ON c.id = s.customer_id
GROUP BY 1, 2;

-- Join and aggregate them, then see where the time went.
SELECT * FROM revenue ORDER BY region, year;

EXPLAIN ANALYZE SELECT * FROM revenue ORDER BY region, year;
