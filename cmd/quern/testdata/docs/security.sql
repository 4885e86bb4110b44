CREATE TABLE sales (n integer);
