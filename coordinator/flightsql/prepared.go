package flightsql

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// The limits on a session's prepared statements.
const (
	MaxPrepared = 1024
	// MaxPreparedBytes bounds their texts and their parameters together.
	MaxPreparedBytes = 64 << 20
)

// A prepared statement is immutable. It is bound anew each time that it runs.
type prepared struct {
	parsed     planner.Statement
	schema     *arrow.Schema
	parameters int
	// bound has the parameters of each run.
	bound [][]planner.Parameter
	bytes int
}

// A preparedSet is by handle. The zero value is empty.
type preparedSet struct {
	mu         sync.Mutex
	statements map[string]prepared
	bytes      int
}

func (s *preparedSet) get(handle []byte) (prepared, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.statements[string(handle)]
	if !ok {
		return p, sqlerr.New(sqlerr.InvalidStatementName, "the prepared statement was closed, or is another connection's")
	}
	return p, nil
}

func (s *preparedSet) put(handle []byte, p prepared) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, replaces := s.statements[string(handle)]
	if !replaces && len(s.statements) >= MaxPrepared || s.bytes-old.bytes+p.bytes > MaxPreparedBytes {
		return sqlerr.New(sqlerr.ConfigurationLimit, "a session may have %d prepared statements, of %d MiB in all", MaxPrepared, MaxPreparedBytes>>20).
			WithHint("Close some.")
	}
	if s.statements == nil {
		s.statements = map[string]prepared{}
	}
	s.statements[string(handle)] = p
	s.bytes += p.bytes - old.bytes
	return nil
}

func (s *preparedSet) remove(handle []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes -= s.statements[string(handle)].bytes
	delete(s.statements, string(handle))
}

// CreatePreparedStatement infers the types of a statement's parameters and columns.
func (*commands) CreatePreparedStatement(ctx context.Context, request arrowsql.ActionCreatePreparedStatementRequest) (result arrowsql.ActionCreatePreparedStatementResult, err error) {
	s := sessionOf(ctx)
	if err := s.checkCookie(ctx); err != nil {
		return result, encodeError(err)
	}
	parsed, err := coordinator.ParseOne(request.GetQuery())
	if err != nil {
		return result, encodeError(err)
	}
	statement, err := s.PrepareParsed(ctx, parsed, coordinator.Binding{Describe: true})
	if err != nil {
		return result, encodeError(err)
	}
	fields := make([]arrow.Field, len(statement.Parameters))
	for i, t := range statement.Parameters {
		if t.IsInteger() {
			t = types.Int64 // which is all that some drivers can send
		}
		fields[i] = encodeField(fmt.Sprint("$", i+1), t)
	}
	result = arrowsql.ActionCreatePreparedStatementResult{Handle: []byte(rand.Text()), DatasetSchema: schemaOf(statement), ParameterSchema: arrow.NewSchema(fields, nil)}
	return result, encodeError(s.prepared.put(result.Handle, prepared{parsed: parsed, schema: result.DatasetSchema, parameters: len(fields), bytes: len(parsed.Text)}))
}

// ClosePreparedStatement leaves alone the results that it has begun.
func (*commands) ClosePreparedStatement(ctx context.Context, request arrowsql.ActionClosePreparedStatementRequest) error {
	sessionOf(ctx).prepared.remove(request.GetPreparedStatementHandle())
	return nil
}

// GetSchemaPreparedStatement returns the columns as they were inferred without parameters.
func (*commands) GetSchemaPreparedStatement(ctx context.Context, command arrowsql.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	p, err := sessionOf(ctx).prepared.get(command.GetPreparedStatementHandle())
	if err != nil {
		return nil, encodeError(err)
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(p.schema, memory.DefaultAllocator)}, nil
}

// DoPutPreparedStatementQuery keeps parameters for the runs that follow.
func (*commands) DoPutPreparedStatementQuery(ctx context.Context, command arrowsql.PreparedStatementQuery, records flight.MessageReader, _ flight.MetadataWriter) error {
	set, handle := &sessionOf(ctx).prepared, command.GetPreparedStatementHandle()
	p, err := set.get(handle)
	if err == nil {
		err = p.readParameters(records)
	}
	if err == nil {
		err = set.put(handle, p)
	}
	return encodeError(err)
}

// GetFlightInfoPreparedStatement is GetFlightInfoStatement, with an endpoint for each row of parameters.
func (*commands) GetFlightInfoPreparedStatement(ctx context.Context, command arrowsql.PreparedStatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	s := sessionOf(ctx)
	p, err := s.prepared.get(command.GetPreparedStatementHandle())
	if err != nil {
		return nil, encodeError(err)
	}
	statements, err := p.bindEach(ctx, s)
	if err != nil {
		return nil, encodeError(err)
	}
	info, err := s.offer(ctx, descriptor, statements...)
	return info, encodeError(err)
}

// DoPutPreparedStatementUpdate runs a statement for each row of parameters, and adds up the counts.
func (*commands) DoPutPreparedStatementUpdate(ctx context.Context, command arrowsql.PreparedStatementUpdate, records flight.MessageReader) (total int64, err error) {
	s := sessionOf(ctx)
	p, err := s.prepared.get(command.GetPreparedStatementHandle())
	if err == nil {
		err = p.readParameters(records)
	}
	if err != nil || p.parameters > 0 && len(p.bound) == 0 && records.Schema().NumFields() > 0 {
		return 0, encodeError(err)
	}
	statements, err := p.bindEach(ctx, s)
	for i := 0; err == nil && i < len(statements); i++ {
		var rows int64
		rows, err = update(ctx, statements[i])
		total = max(total+rows, -1)
	}
	return total, encodeError(err)
}

// bindEach binds the statement for each row of parameters or, if it changes rows, once
// for them all, so that it is atomic.
func (p *prepared) bindEach(ctx context.Context, s *session) (statements []*coordinator.Statement, err error) {
	runs := p.bound
	if len(runs) > 1 && planner.ChangesRows(p.parsed) {
		statement, err := s.PrepareLoosely(ctx, p.parsed, coordinator.Binding{Rows: runs})
		return []*coordinator.Statement{statement}, err
	}
	if len(runs) == 0 {
		runs = make([][]planner.Parameter, 1)
	}
	for _, parameters := range runs {
		statement, err := s.PrepareLoosely(ctx, p.parsed, coordinator.Binding{Parameters: parameters})
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}
