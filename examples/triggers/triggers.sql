-- First: GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o triggers.wasm ./examples/triggers
CREATE TABLE readings (sensor text, celsius double precision);
CREATE TABLE alerts (sensor text, change double precision, raised_at timestamptz DEFAULT now());

CREATE FUNCTION clean() RETURNS trigger LANGUAGE wasm AS 'triggers.wasm';
CREATE FUNCTION jumps() RETURNS trigger LANGUAGE wasm SET stateful = on SET optimistic = on AS 'triggers.wasm';
CREATE TRIGGER clean BEFORE INSERT ON readings FOR EACH ROW EXECUTE FUNCTION clean(sensor, celsius);
CREATE TRIGGER jumps AFTER INSERT ON readings FOR EACH ROW EXECUTE FUNCTION jumps(sensor, celsius, alerts);

INSERT INTO readings VALUES ('Boiler', 60), ('Cellar', 11), ('Attic', NULL);
INSERT INTO readings VALUES ('BOILER', 95), ('cellar', 12);

SELECT * FROM readings ORDER BY 1, 2;
SELECT sensor, change FROM alerts;
SELECT name, timing, arguments, stateful, datanode FROM system.triggers;
