COPY (SELECT 1 AS n) TO 'logs' (FORMAT parquet);
