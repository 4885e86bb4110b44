-- First: GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o pipes.wasm ./examples/pipes
CREATE TABLE orders (id bigint, email text, total numeric(10, 2));
INSERT INTO orders VALUES (1, 'ann@example.com', 120), (2, 'bob@example.org', 8), (3, 'robot@test.invalid', 500);

-- The large orders, with no names in them, go to a folder of Parquet files.
CALL create_pipe_plugin('mask_email', 'pipes.wasm');
CALL create_pipe('large_orders', 'orders', 'feed', filter => 'total >= 100', plugin => 'mask_email');
CALL await_pipe('large_orders');

UPDATE orders SET total = total * 20 WHERE id = 2;
DELETE FROM orders WHERE id = 1;
CALL await_pipe('large_orders');

SELECT * FROM read_parquet('feed') ORDER BY _commit, _weight;
SELECT name, state, lag_ms FROM system.pipes;
