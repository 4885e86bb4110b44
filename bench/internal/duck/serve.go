package duck

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/querndb/quern/bench/internal/answer"
)

// Serve behaves as "quern sql --format csv --timer" does, so that one driver
// runs both engines. A statement ends at a line that holds only a semicolon.
func (db *DB) Serve(ctx context.Context, in io.Reader, out, diagnostics io.Writer) error {
	var statement strings.Builder
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if lines.Text() != ";" {
			statement.WriteString(lines.Text() + "\n")
			continue
		}
		result, err := db.Query(ctx, statement.String())
		if err != nil {
			return err
		}
		statement.Reset()
		text := answer.AppendCSV(nil, result.Names)
		for _, row := range result.Rows {
			text = answer.AppendCSV(text, row)
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(diagnostics, "Time: %.3f ms\n", result.Elapsed.Seconds()*1000); err != nil {
			return err
		}
	}
	return lines.Err()
}
