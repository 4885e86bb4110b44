package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/httpd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// The limits of the SQL box. A result is counted to its end, and only its start is kept.
const (
	MaxScripts    = 32 // that run at once
	MaxStatements = 100
	ScriptTimeout = 10 * time.Minute
	MaxRows       = 1000
	MaxValueBytes = 4 << 10
	// MaxReplyBytes bounds the values of all the results of a script.
	MaxReplyBytes = 4 << 20
)

// An outcome is the results of a script's statements, up to the first that failed.
type outcome struct {
	Results []*result `json:"results"`
	Error   *failure  `json:"error,omitempty"`
	room    int
}

type result struct {
	// Query is the statement's id in the history, if it is there.
	Query   string        `json:"query,omitempty"`
	Tag     string        `json:"tag"`
	Columns []column      `json:"columns,omitempty"`
	Rows    [][]*string   `json:"rows"`
	Count   int64         `json:"count"`
	Elapsed time.Duration `json:"elapsed_ns"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// sql runs a script in a session of its own, which ends if the client leaves.
func (s *site) sql(w http.ResponseWriter, r *http.Request) {
	script, err := readScript(r)
	if err != nil {
		refuse(w, err)
		return
	}
	defer s.scripts.Add(-1)
	if s.scripts.Add(1) > MaxScripts {
		refuse(w, sqlerr.New(sqlerr.ConfigurationLimit, "the page already runs %d scripts", MaxScripts).WithHint("Try again later."))
		return
	}
	// The request has been read, so the script's own limit takes over from the server's.
	deadlines := http.NewResponseController(w)
	_, _ = deadlines.SetReadDeadline(time.Time{}), deadlines.SetWriteDeadline(time.Time{})
	ctx, cancel := context.WithTimeoutCause(telemetry.Join(r.Context(), r.Header.Get(telemetry.ParentHeader)), ScriptTimeout,
		sqlerr.New(sqlerr.QueryCanceled, "the page runs a script for at most %v", ScriptTimeout).WithHint("Use quern sql or psql."))
	defer cancel()
	session := s.openSession(httpd.UserOf(ctx))
	defer session.Close()

	o := &outcome{Results: []*result{}, room: MaxReplyBytes}
	if err := o.run(ctx, session, script); err != nil {
		o.Error = failureOf(err)
	}
	_ = deadlines.SetWriteDeadline(time.Now().Add(httpd.WriteTimeout)) // if the connection is gone, so is the write
	reply(w, http.StatusOK, o)
}

// readScript insists on JSON, which a form on another site cannot send.
func readScript(r *http.Request) (string, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return "", sqlerr.New(sqlerr.ProtocolViolation, "the request must be application/json")
	}
	var request struct {
		SQL string `json:"sql"`
	}
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "the request is larger than %d bytes", tooLarge.Limit)
	}
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		return "", sqlerr.New(sqlerr.ProtocolViolation, "the request cannot be read: %w", err)
	}
	return request.SQL, nil
}

func (s *site) openSession(user httpd.User) *coordinator.Session {
	if identity, ok := user.Identity.(access.User); ok {
		return s.c.NewSessionAs(identity)
	}
	return s.c.NewSession()
}

func (o *outcome) run(ctx context.Context, session *coordinator.Session, script string) error {
	statements, err := planner.Parse(script)
	if err != nil {
		return err
	}
	if len(statements) > MaxStatements {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the page runs at most %d statements at once", MaxStatements)
	}
	if _, err := session.Execute(ctx, "SET application_name = 'web'", nil); err != nil {
		return err
	}
	for _, statement := range statements {
		if err := o.runOne(ctx, session, statement); err != nil {
			return err
		}
	}
	return nil
}

func (o *outcome) runOne(ctx context.Context, session *coordinator.Session, parsed planner.Statement) error {
	start := time.Now()
	statement, err := session.PrepareParsed(ctx, parsed, coordinator.Binding{})
	if err != nil {
		return err
	}
	r := &result{Rows: [][]*string{}}
	for _, field := range statement.Columns {
		r.Columns = append(r.Columns, column{field.Name, field.Type.String()})
	}
	r.Tag, err = statement.Run(ctx, func(_ context.Context, b *vector.Batch) error {
		r.Count += int64(b.Rows)
		for i := 0; i < b.Rows && len(r.Rows) < MaxRows && o.room > 0; i++ {
			r.Rows = append(r.Rows, o.row(statement, b, i))
		}
		return nil
	})
	if err == nil {
		r.Query, r.Elapsed = statement.ID(), time.Since(start)
		o.Results = append(o.Results, r)
	}
	return err
}

// row prints values as PostgreSQL does, with nil for NULL.
func (o *outcome) row(statement *coordinator.Statement, b *vector.Batch, i int) []*string {
	const bytesAround = 4 // of JSON, for each value
	row := make([]*string, len(statement.Columns))
	for c, field := range statement.Columns {
		if o.room -= bytesAround; !b.Columns[c].Peek(i).IsNull() {
			row[c] = new(history.Clip(types.Format(field.Type, b.Columns[c].Peek(i), statement.Zone()), MaxValueBytes))
			o.room -= len(*row[c])
		}
	}
	return row
}
