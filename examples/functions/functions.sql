-- First: GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o functions.wasm ./examples/functions
CREATE FUNCTION slug(text) RETURNS text LANGUAGE wasm IMMUTABLE STRICT AS 'functions.wasm';
CREATE FUNCTION fahrenheit(double precision) RETURNS double precision LANGUAGE wasm IMMUTABLE STRICT AS 'functions.wasm';
CREATE FUNCTION geomean(double precision) RETURNS double precision LANGUAGE wasm IMMUTABLE AS 'functions.wasm', 'geometric_mean';

SELECT slug('Hello, World!') AS slug, fahrenheit(100) AS boiling;

SELECT n % 2 AS odd, round(geomean(n)::numeric, 3) AS geomean FROM generate_series(1, 100000) g(n) GROUP BY 1 ORDER BY 1;
