CREATE TABLE customers (id integer, region text, vip boolean);
CREATE TABLE orders (customer integer, total numeric(10, 2));
