package worker

import (
	"context"
	"strconv"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
)

// ExecuteCQ implements cluster.Worker. The coordinator plans the run, as it does all SQL.
func (w *Worker) ExecuteCQ(ctx context.Context, run cluster.ContinuousRun) error {
	text := func(t time.Time) string {
		return types.Format(types.TimestampTZ, types.IntValue(t.UnixMicro()), time.UTC)
	}
	_, err := w.Execute(ctx, cluster.Statement{
		SQL:        "CALL run_continuous_query($1, $2, $3, $4)",
		Parameters: []string{run.Name, text(run.Start), text(run.End), run.SQL},
		User:       run.User,
		Settings:   map[string]string{"timezone": run.Zone, "statement_timeout": strconv.FormatInt(run.Timeout.Milliseconds(), 10)},
	}, nil)
	return err
}
