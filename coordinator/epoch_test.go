package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/querndb/quern/coordinator"
)

// The keys are far apart, as no bitmap could hold them, and the tables of state are segments.
func TestAnEpochReadsAFewPagesOfItsState(t *testing.T) {
	const definition = "SELECT label, count(*), sum(n) FROM a JOIN b USING (k) GROUP BY 1"
	const rows = " FROM generate_series(1, 200000) g(i)"
	s := newPool(t, 0, coordinator.Config{}).session("SET use_materialized_views = off",
		"CREATE TABLE a AS SELECT i::bigint << 30 AS k, nullif('label ' || i % 7, 'label 3') AS label"+rows,
		"CREATE TABLE b AS SELECT i::bigint << 30 AS k, (i::bigint * i % 1000003) AS n"+rows,
		"CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS "+definition)
	for epoch := range 3 {
		runAll(t, s, fmt.Sprintf("UPDATE a SET label = 'moved' WHERE (k >> 30) %% 50000 = %d", 1+epoch),
			fmt.Sprintf("DELETE FROM b WHERE (k >> 30) %% 70000 = %d", 2+epoch), "REFRESH MATERIALIZED VIEW v")
		expect(t, s, "TABLE v ORDER BY 1", outcome(query(t.Context(), s, definition+" ORDER BY 1")))
	}
	const lastEpoch = "SELECT query_id FROM system.queries WHERE query LIKE '-- epoch 4 %'"
	awaitRows(t, s, "SELECT sum(bytes_read) > 0 FROM system.operators WHERE description LIKE 'Scan v$%' AND query_id IN ("+lastEpoch+")", "t")
	expect(t, s, "SELECT sum(bytes_read) < (SELECT state_bytes / 8 FROM system.materialized_views) FROM system.operators "+
		"WHERE description LIKE 'Scan v$%' AND query_id IN ("+lastEpoch+")", "t")
}
