CREATE TABLE customers (id integer, region text);
CREATE TABLE orders (id bigint, customer integer, total numeric(10, 2));
