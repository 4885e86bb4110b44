COPY (SELECT 'Oslo' AS city, 5 AS price) TO 'sales' (FORMAT csv);
