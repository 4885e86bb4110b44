CREATE TABLE sales AS SELECT 2024 AS yr, '01234' AS zip;
COPY sales TO 'sales' (FORMAT parquet);
COPY sales TO 'export.csv.gz';
COPY sales TO 'monday.jsonl';
COPY sales TO 'tuesday.jsonl';
