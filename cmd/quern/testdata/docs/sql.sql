CREATE TABLE sales AS SELECT date '2024-03-01' AS day, 2024 AS year;
COPY sales TO 'sales' (FORMAT parquet);
COPY sales TO 'a.csv' (DELIMITER ';', HEADER false);
COPY sales TO 'b.csv' (DELIMITER ';', HEADER false);
