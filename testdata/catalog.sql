COPY (SELECT n AS id, (n / 4.0)::numeric(6, 2) AS price, 'item ' || n AS name FROM generate_series(1, 4) g(n)) TO '$DIR/items.parquet';

CREATE VIEW cheap (item) AS SELECT name FROM items WHERE price < 0.6;

CREATE VIEW cheap_count AS SELECT count(*) AS n FROM public.cheap;

CREATE TABLE named () WITH (location = '$DIR/it*.parquet');

SELECT n, (SELECT sum(id) FROM named) FROM cheap_count;
----
2|10

SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public';
----
cheap_count|VIEW
cheap|VIEW
items|BASE TABLE
named|BASE TABLE

CREATE VIEW described AS SELECT table_name, column_name, data_type, numeric_precision, numeric_scale, ordinal_position
FROM information_schema.columns WHERE table_name IN ('items', 'cheap');

SELECT * FROM described ORDER BY table_name, ordinal_position;
----
cheap|item|text|NULL|NULL|1
items|id|integer|32|0|1
items|price|numeric|6|2|2
items|name|text|NULL|NULL|3

CREATE VIEW items AS SELECT 1;
----
error 42P07

CREATE OR REPLACE VIEW named AS SELECT 1;
----
error 42809

CREATE OR REPLACE VIEW cheap AS SELECT n::text AS item FROM cheap_count;
----
error 42P19

CREATE VIEW system.mine AS SELECT 1;
----
error 42501

CREATE VIEW nowhere.mine AS SELECT 1;
----
error 3F000

CREATE TABLE IF NOT EXISTS named () WITH (location = '$DIR/items.parquet');

CREATE TABLE lost () WITH (location = '$DIR/lost.parquet');
----
error 58P01

DROP TABLE items;
----
error 0A000

DROP TABLE cheap;
----
error 42809

DROP VIEW cheap;
----
error 2BP01

DROP VIEW described, missing;
----
error 42P01

DROP VIEW IF EXISTS cheap, described, missing CASCADE;

DROP TABLE named;

SELECT table_name FROM information_schema.tables WHERE table_schema = 'public';
----
items
