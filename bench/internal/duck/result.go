package duck

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/querndb/quern/bench/internal/answer"
)

// A Result is all the rows of a query.
type Result struct {
	Names []string
	Kinds []answer.Kind
	Rows  []answer.Row
	// Elapsed runs from the query's text to its last row. It leaves out turning
	// values into text, which is our code and not DuckDB's.
	Elapsed time.Duration
}

// Query runs a statement and fetches its rows.
func (db *DB) Query(ctx context.Context, query string) (*Result, error) {
	start := time.Now()
	rows, err := db.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	var values []any
	row, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		values = append(values, row...)
	}
	result := &Result{Elapsed: time.Since(start)}
	for _, c := range columns {
		result.Names = append(result.Names, c.Name())
		result.Kinds = append(result.Kinds, kindOf(c.DatabaseTypeName()))
	}
	for ; len(values) > 0; values = values[len(columns):] {
		text := make(answer.Row, len(columns))
		for i, c := range columns {
			text[i] = format(values[i], c.DatabaseTypeName())
		}
		result.Rows = append(result.Rows, text)
	}
	return result, rows.Err()
}

func kindOf(typeName string) answer.Kind {
	switch {
	case typeName == "DOUBLE":
		return answer.Double
	case typeName == "FLOAT":
		return answer.Single
	case typeName == "INTEGER", strings.HasSuffix(typeName, "INT"), strings.HasPrefix(typeName, "DECIMAL"):
		return answer.Exact
	}
	return answer.Text
}

// format prints a scalar as PostgreSQL does. Intervals and nested values have
// no such form here: a query to be compared casts or unpacks them.
func format(value any, typeName string) string {
	switch v := value.(type) {
	case nil:
		return answer.Null
	case bool:
		return fmt.Sprint(v)[:1]
	case float64:
		if math.IsInf(v, 0) {
			return strings.TrimPrefix(fmt.Sprint(v), "+") + "inity"
		}
	case duckdb.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return new(big.Rat).SetFrac(v.Value, unit).FloatString(int(v.Scale))
	case []byte:
		return fmt.Sprintf(`\x%x`, v)
	case time.Time:
		switch typeName {
		case "DATE":
			return v.Format(time.DateOnly)
		case "TIME":
			return v.Format("15:04:05.999999")
		case "TIMESTAMPTZ":
			return v.UTC().Format("2006-01-02 15:04:05.999999-07")
		}
		return v.Format("2006-01-02 15:04:05.999999")
	}
	return fmt.Sprint(value)
}
