package pipes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

const (
	peerScheme = "quern://"
	// protocolVersion is that of the receive procedures, and of the rows that they take.
	protocolVersion = 1
	// A step travels in parts of about so many bytes, or so many rows.
	partBytes, maxPartRows = 1 << 20, 1 << 15
	// A peer that is alive and does not answer is given up after so long. A commit may have a whole table to apply.
	callPatience, commitPatience = 2 * time.Minute, time.Hour
)

// Peers are the other clusters that the operator lets pipes reach. They keep the passwords.
type Peers interface {
	// Permit refuses a name that is no peer's, and rights that may not use it.
	Permit(name string, rights access.Rights) error
	Dial(name string) (Session, error)
}

// A Session is one at a peer's front door.
type Session interface {
	// Run runs a statement, and returns the first row of its result as text, if it has one.
	Run(ctx context.Context, sql string) ([]string, error)
	Close() error
}

// A column is how a pipe describes one to its target.
type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (p pipe) columns() (columns []column) {
	for _, c := range p.Columns {
		columns = append(columns, column{c.Name, c.Type.String()})
	}
	return columns
}

// splitPeer takes apart quern://PEER/TABLE. Its error quotes nothing, which might be a password.
func splitPeer(target string) (name string, table planner.Name, err error) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(target, peerScheme), "/")
	if table, err = planner.ParseName(rest); err != nil || !wellNamed.MatchString(name) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "a target in another cluster is written %sPEER/TABLE", peerScheme).
			WithHint("PEER is a name in the coordinator's --peers file, which has the address and the login.")
	}
	return name, table, err
}

// A peer is the outlet to a table of another cluster, through the procedures of inlet.go.
type peer struct {
	*Manager
	pipe   pipe
	stream string

	name    string
	table   string // as SQL
	session Session
	token   string
}

func (m *Manager) newOutlet(p pipe, stream string) outlet {
	if p.Format == "" {
		return &peer{Manager: m, pipe: p, stream: stream}
	}
	return &folder{m, p, stream}
}

func (p *peer) close() {
	if p.session != nil {
		_ = p.session.Close() // nothing is in flight that the next open would not settle
	}
}

func (p *peer) run(ctx context.Context, patience time.Duration, format string, args ...any) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, sqlerr.New(sqlerr.ConnectionFailure, "it did not answer within %s", patience))
	defer cancel()
	row, err := p.session.Run(ctx, fmt.Sprintf(format, args...))
	if err != nil {
		cause := *sqlerr.From(err)
		cause.Position, cause.Message = 0, "at peer "+p.name+": "+cause.Message
		return nil, &cause
	}
	return row, nil
}

func (p *peer) open(ctx context.Context, at progress) (plan.Commit, error) {
	name, table, err := splitPeer(p.pipe.Target)
	if err != nil {
		return 0, err
	}
	p.name, p.table = name, sqltext.Name(cmp.Or(table.Schema, bind.DefaultSchema))+"."+sqltext.Name(table.Name)
	if p.session, err = p.Peers.Dial(name); err != nil {
		return 0, err
	}
	claim := "NULL"
	if at.Snapshot && !at.Claimed {
		claim = fmt.Sprint(nowhere)
	} else if !at.Claimed {
		claim = fmt.Sprint(at.Delivered)
	}
	columns, _ := json.Marshal(p.pipe.columns()) // no part of it can fail
	begin := func() ([]string, error) {
		return p.run(ctx, callPatience, "CALL begin_delivery(%s, %d, %s, %s, %s)", sqltext.Literal(p.table), protocolVersion, sqltext.Literal(p.stream), sqltext.Literal(string(columns)), claim)
	}
	row, err := begin()
	if sqlerr.CodeOf(err) == sqlerr.UndefinedTable {
		if err = p.createTable(ctx); err == nil {
			row, err = begin()
		}
	}
	if err != nil {
		return 0, err
	}
	if len(row) == 2 {
		if offset, err := strconv.ParseInt(row[1], 10, 64); err == nil {
			p.token = row[0]
			return plan.Commit(offset), nil
		}
	}
	return 0, sqlerr.New(sqlerr.ProtocolViolation, "peer %s did not answer with a token and an offset", name)
}

func (p *peer) createTable(ctx context.Context) error {
	_, err := p.run(ctx, callPatience, "CREATE TABLE %s (%s)", p.table, listOf(p.pipe.Columns, ", ", func(i int, c catalog.Column) string {
		return quoted(i, c) + " " + cmp.Or(c.Declared, c.Type.String())
	}))
	return err
}

func (p *peer) deliver(ctx context.Context, s step) error {
	logical, err := p.plan(ctx, p.pipe, s, func(rows string) string {
		return fmt.Sprintf("SELECT %q, %s FROM (%s) r", weightName, listOf(p.pipe.Columns, ", ", quoted), rows)
	})
	if err != nil {
		return err
	}
	var part [][]*string
	size := 0
	send := func() error {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(part)
		if part, size = part[:0], 0; err == nil {
			_, err = p.run(ctx, callPatience, "CALL stage_delivery(%s, %s, %s)", sqltext.Literal(p.table), sqltext.Literal(p.token), sqltext.Literal(text.String()))
		}
		return err
	}
	err = p.Host.Query(ctx, p.pipe.sending(logical), func(b *vector.Batch) error {
		for i := range b.Rows {
			row := make([]*string, len(b.Columns))
			for j, v := range b.Columns {
				if size += len("null,"); !v.Value(i).IsNull() {
					row[j] = new(types.Format(v.Type(), v.Value(i), time.UTC))
					size += len(*row[j])
				}
			}
			if part = append(part, row); size >= partBytes || len(part) == maxPartRows {
				if err := send(); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil && len(part) > 0 {
		err = send()
	}
	if err != nil {
		return err
	}
	after := fmt.Sprint(s.after)
	if s.snapshot {
		after = "NULL"
	}
	_, err = p.run(ctx, commitPatience, "CALL commit_delivery(%s, %s, %d, %s)", sqltext.Literal(p.table), sqltext.Literal(p.token), s.through, after)
	return err
}
