-- Fills the data directory of the next fixture. See "Fixtures" in docs/storage.md.

CREATE ROLE ann LOGIN PASSWORD 'correct horse';
CREATE ROLE readers;
GRANT readers TO ann;
CREATE SCHEMA sales AUTHORIZATION ann;

-- Every type, in a segment and in memory.
CREATE TABLE kinds (
  id int NOT NULL, b boolean, i2 smallint, i8 bigint, f4 real, f8 double precision, narrow numeric(9, 2), wide numeric(38, 9),
  day date, t time, ts timestamp, tz timestamptz, span interval, s text, short varchar(5), raw bytea, u uuid, j json, jb jsonb, list int[], words text[]
);
INSERT INTO kinds VALUES
  (1, true, -32768, 9223372036854775807, 0.1, '-0', -1234567.89, 12345678901234567890.123456789, '0001-01-01', '23:59:59.999999',
   '2020-02-29 01:02:03.000004', '2020-01-01 00:00+05', '-1 month 2 days -0.000003 seconds', 'longer than twelve bytes: żółw', 'abc', '\x00ff',
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  1}', '{"b": [1, null]}', '{1,NULL,3}', '{"NULL",NULL,""}'),
  (2, false, 0, 0, 'NaN', 'Infinity', 0, 0, '9999-12-31', '00:00', '1969-12-31 23:59:59', '1970-01-01 00:00+00', '0', '', '', '',
   '00000000-0000-0000-0000-000000000000', 'null', '[]', '{}', '{}');
INSERT INTO kinds (id) VALUES (3);
CREATE TABLE records AS SELECT 1 AS id, ROW(1, interval '1 microsecond', ARRAY['NULL', NULL]) AS record;
CALL flush();
INSERT INTO kinds SELECT id + 10, b, i2, i8, f4, f8, narrow, wide, day, t, ts, tz, span, s, short, raw, u, j, jb, list, words FROM kinds;
INSERT INTO records SELECT 2, record FROM records;

-- Sorted segments with deletions, written before and after the table was altered.
CREATE TABLE sales.orders (id int NOT NULL, customer int, amount numeric(10, 2), gone text) WITH (sort_key = 'id', page_rows = 100);
INSERT INTO sales.orders SELECT n, n % 3, n / 4.0, 'dropped' FROM generate_series(1, 400) g(n);
CALL flush('sales.orders');
ALTER TABLE sales.orders DROP COLUMN gone, ADD COLUMN state text NOT NULL DEFAULT 'new';
ALTER TABLE sales.orders RENAME amount TO total;
DELETE FROM sales.orders WHERE id % 50 = 0;
GRANT SELECT ON sales.orders TO readers;

CREATE TABLE sales.clients AS SELECT n AS id, 'customer ' || n AS name FROM generate_series(0, 2) g(n);
CREATE VIEW sales.paid AS SELECT name, count(*) AS orders FROM sales.orders o JOIN sales.clients c ON c.id = customer WHERE state = 'paid' GROUP BY name;
ALTER TABLE sales.clients RENAME TO customers;
CREATE MATERIALIZED VIEW sales.revenue AS
  SELECT name, count(*) AS orders, sum(total) AS total, min(total) AS least FROM sales.orders o JOIN sales.customers c ON c.id = customer GROUP BY name;
UPDATE sales.orders SET state = 'paid', total = total + 1 WHERE id <= 10;
REFRESH MATERIALIZED VIEW sales.revenue;

CREATE TABLE emptied AS SELECT 1 AS n;
TRUNCATE emptied;

-- Time series.
CREATE TYPE meter AS (time timestamptz, watts double precision);
CREATE TABLE kitchen OF meter;
INSERT INTO kitchen VALUES ('2024-03-01 00:10+00', 100), ('2024-03-01 00:20+00', 300);
CALL set_retention('kitchen', '200 years');
CREATE TABLE daily (day timestamptz, watts double precision);
CALL create_continuous_query('daily', $$INSERT INTO daily SELECT time_bucket('1 day'), avg(watts) FROM kitchen GROUP BY 1$$, every => '1 day');

-- A module whose function returns its argument, and whose trigger is only declared.
CREATE FUNCTION same(bigint) RETURNS bigint LANGUAGE wasm IMMUTABLE STRICT AS '\x0061736d01000000010c0260017f017f60027f7f017f03030200010503010002072503066d656d6f727902000b717565726e5f696e70757400000a717565726e5f63616c6c00010a150205004180200b0d00412041802020004100481b0b0b63010041200b5d010000000300000000000000340000004400000000000000070000002000000039000000717565726e20317363616c61722073616d6520626967696e7420626967696e7474726967676572206e6f74656420766f696420626967696e74';
CREATE FUNCTION noted() RETURNS trigger LANGUAGE wasm AS '\x0061736d01000000010c0260017f017f60027f7f017f03030200010503010002072503066d656d6f727902000b717565726e5f696e70757400000a717565726e5f63616c6c00010a150205004180200b0d00412041802020004100481b0b0b63010041200b5d010000000300000000000000340000004400000000000000070000002000000039000000717565726e20317363616c61722073616d6520626967696e7420626967696e7474726967676572206e6f74656420766f696420626967696e74';
CREATE TRIGGER noted AFTER INSERT ON kinds FOR EACH ROW EXECUTE FUNCTION noted(i8);
ALTER TABLE kinds DISABLE TRIGGER noted;

CALL create_pipe('watts', 'kitchen', 'feed', filter => 'watts > 200', start => false);
CALL set_space_quota('sales', tables => 20);
CALL set_throttle_quota('ann', requests => '50/s');

-- Enough log that the region of "public" takes a snapshot, with more entries after it.
CREATE TABLE filler AS SELECT repeat('x', 450000) AS s;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
INSERT INTO filler SELECT s FROM filler LIMIT 1;
DROP TABLE filler;
DELETE FROM kinds WHERE id = 12;

-- A change that a view has yet to take in.
CREATE MATERIALIZED VIEW behind WITH (refresh = 'manual') AS SELECT count(*) AS orders, max(id) AS last FROM sales.orders;
INSERT INTO sales.orders (id, customer, total) VALUES (401, 1, 1000);
