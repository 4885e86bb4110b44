package randsql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/shell"
)

// A query that takes DuckDB longer, or gives more rows, is skipped.
const (
	oracleTimeout = 5 * time.Second
	maxResultRows = 100_000
)

// A Tester compares an engine with DuckDB over one set of tables.
type Tester struct {
	Tally   Tally
	db      *duck.DB
	session *shell.Session
}

// A Tally counts queries by their outcome.
type Tally struct {
	Agreed, Disagreed int
	// Skipped queries got no answer from DuckDB.
	Skipped int
	// OracleFaults differed from DuckDB's answer, but agreed with the one that
	// it gives with its optimizer off.
	OracleFaults int
}

// String sums up the tally in a line.
func (t Tally) String() string {
	return fmt.Sprintf("%d agreed, %d disagreed, %d skipped, %d agreed only with DuckDB's optimizer off",
		t.Agreed, t.Disagreed, t.Skipped, t.OracleFaults)
}

// A Disagreement is a query on which the engines differ.
type Disagreement struct {
	SQL string
	Err error
	// Excused says that it was skipped, or that the fault is DuckDB's.
	Excused bool
}

// NewTester writes random tables to dir, from which engine must read its own.
func NewTester(ctx context.Context, dir string, tableSeed uint64, rows int, engine shell.Command) (*Tester, error) {
	db, err := duck.Open(ctx, duck.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	if err = writeTables(ctx, db, dir, tableSeed, rows); err == nil {
		err = db.Load(ctx, dir)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return &Tester{db: db, session: engine.Open()}, nil
}

// Close ends both engines.
func (t *Tester) Close() {
	t.session.Close()
	t.db.Close()
}

// Try runs the query of a seed on both engines and tallies the outcome. It
// returns nil if they agree, or else the shortest query that fails likewise
// among a number of attempts.
func (t *Tester) Try(ctx context.Context, seed uint64, attempts int) *Disagreement {
	q, choices := record(seed)
	outcome, err := t.compare(ctx, q)
	switch outcome {
	case agreed:
		t.Tally.Agreed++
		return nil
	case skipped:
		t.Tally.Skipped++
		return &Disagreement{SQL: q.SQL, Err: err, Excused: true}
	case oracleFault:
		t.Tally.OracleFaults++
		return &Disagreement{SQL: q.SQL, Err: err, Excused: true}
	case wrongRows, engineError:
		t.Tally.Disagreed++
	}
	d := &Disagreement{SQL: q.SQL, Err: err}
	tried := map[string]bool{}
	accept := func() bool {
		smaller := replay(choices)
		if len(smaller.SQL) >= len(d.SQL) || tried[smaller.SQL] || len(tried) >= attempts {
			return false
		}
		tried[smaller.SQL] = true
		got, err := t.compare(ctx, smaller)
		if errors.Is(err, shell.ErrTimeout) {
			attempts /= 4 // each such attempt is slow
		}
		if got == outcome {
			d.SQL, d.Err = smaller.SQL, err
		}
		return got == outcome
	}
	for again := true; again; {
		again = choices.shrink(accept)
	}
	return d
}

type outcome int

const (
	agreed outcome = iota
	skipped
	oracleFault
	wrongRows
	engineError
)

func (t *Tester) compare(ctx context.Context, q Query) (outcome, error) {
	want, err := t.oracle(ctx, q)
	if err != nil {
		return skipped, err
	}
	got, err := t.session.Query(ctx, q.SQL)
	if err != nil {
		return engineError, err
	}
	if err = want.Check(got.Rows); err == nil {
		return agreed, nil
	}
	if t.db.Exec(ctx, "PRAGMA disable_optimizer") == nil {
		defer func() { _ = t.db.Exec(ctx, "PRAGMA enable_optimizer") }()
		if second, failed := t.oracle(ctx, q); failed == nil && second.Check(got.Rows) == nil {
			return oracleFault, err
		}
	}
	return wrongRows, err
}

func (t *Tester) oracle(ctx context.Context, q Query) (*answer.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, oracleTimeout)
	defer cancel()
	result, err := t.db.Query(ctx, q.SQL)
	switch {
	case err != nil:
		return nil, fmt.Errorf("DuckDB: %w", err)
	case len(result.Rows) > maxResultRows:
		return nil, fmt.Errorf("the result has %d rows", len(result.Rows))
	case q.Ordered:
		return answer.Ordered(result.Kinds, result.Rows), nil
	}
	return answer.Unordered(result.Kinds, result.Rows), nil
}
