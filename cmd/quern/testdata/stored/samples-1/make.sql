-- The first release ran this with --data-dir=data to write samples.zip, which is never made again.
-- A pipe keeps its folder's full path, so this one is spelled to follow the working directory.
CREATE TABLE orders (id bigint, total numeric(10, 2), wait interval);
INSERT INTO orders VALUES (1, 120, '1 day'), (2, 8, NULL);
CALL create_pipe('as_parquet', 'orders', '/proc/self/cwd/parquet');
CALL create_pipe('as_csv', 'orders', '/proc/self/cwd/csv', format => 'csv');
CALL create_pipe('as_json', 'orders', '/proc/self/cwd/json', format => 'json');
CALL await_pipe('as_parquet'); CALL await_pipe('as_csv'); CALL await_pipe('as_json');
UPDATE orders SET total = 9 WHERE id = 2;
CALL await_pipe('as_parquet'); CALL await_pipe('as_csv'); CALL await_pipe('as_json');
CALL stop_pipe('as_parquet'); CALL stop_pipe('as_csv'); CALL stop_pipe('as_json');
INSERT INTO orders VALUES (3, 30, '-1 second');
SELECT sum(n) FROM generate_series(1, 1000) g(n);
-- This one fails, and so ends the run.
SELECT 1 / (id - 1) FROM orders;
