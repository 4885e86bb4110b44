CREATE TABLE events AS SELECT 'NO' AS country, date '2024-03-01' AS day;
COPY events TO 'events.parquet';
