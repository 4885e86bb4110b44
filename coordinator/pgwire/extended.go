package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A prepared statement is a parse tree. It is bound and planned anew for each set of
// parameters, which are constants to the optimizer.
type prepared struct {
	source string
	parsed planner.Statement
	// parameters are OIDs. Until it is described, one may be 0 and the last may be missing.
	parameters []uint32
	// described says that the client may rely on columns, and on returnsRows.
	described, returnsRows bool
	columns                []types.Field
}

// extended handles a message of the extended protocol.
func (c *connection) extended(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Parse:
		return c.parse(ctx, m)
	case *pgproto3.Bind:
		return c.bind(ctx, m)
	case *pgproto3.Describe:
		return c.describe(ctx, m)
	case *pgproto3.Execute:
		p, err := c.portal(m.Portal)
		if err != nil {
			return err
		}
		return c.execute(ctx, p, int64(int32(m.MaxRows)))
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			c.forget(m.Name)
		} else {
			c.closePortal(m.Name)
		}
		c.send(&pgproto3.CloseComplete{})
	case *pgproto3.Flush:
		return c.flush()
	}
	return nil // the data of a COPY FROM that has failed
}

func (c *connection) parse(ctx context.Context, m *pgproto3.Parse) (err error) {
	if c.source = m.Query; m.Name == "" {
		c.forget("")
	}
	s := &prepared{source: m.Query, parameters: m.ParameterOIDs}
	if s.parsed, err = coordinator.ParseOne(m.Query); err != nil {
		return err
	}
	// The unnamed statement is most often bound at once, which is check enough.
	if m.Name != "" {
		err = c.infer(ctx, s)
	}
	if err == nil {
		err = c.remember(m.Name, s)
	}
	if err == nil {
		c.send(&pgproto3.ParseComplete{})
	}
	return err
}

func (c *connection) remember(name string, s *prepared) error {
	switch {
	case c.statements[name] != nil:
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	case name != "" && (len(c.statements) >= MaxStatements || c.statementBytes+len(name)+len(s.source) > MaxStatementBytes):
		return sqlerr.New(sqlerr.ConfigurationLimit, "a session may have %d prepared statements, of %d MiB in all", MaxStatements, MaxStatementBytes>>20).
			WithHint("Close or DEALLOCATE some.")
	}
	c.statements[name] = s
	c.statementBytes += len(name) + len(s.source)
	return nil
}

func (c *connection) forget(name string) {
	if s := c.statements[name]; s != nil {
		c.statementBytes -= len(name) + len(s.source)
		delete(c.statements, name)
	}
}

func (c *connection) statement(name string) (*prepared, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "prepared statement %q does not exist", name)
}

// infer settles the types of a statement's parameters and columns.
func (c *connection) infer(ctx context.Context, s *prepared) (err error) {
	if s.described {
		return nil
	}
	binding := coordinator.Binding{Describe: true, Parameters: make([]planner.Parameter, len(s.parameters))}
	for i, oid := range s.parameters {
		if binding.Parameters[i], err = decodeParameter(oid, nil, false, nil); err != nil {
			return err
		}
	}
	p, err := c.newPortal(ctx, s.source, s.parsed, binding)
	if err != nil {
		return err
	}
	for i, t := range p.parameters {
		if i == len(s.parameters) {
			s.parameters = append(s.parameters, 0)
		}
		if isUntyped(s.parameters[i]) {
			s.parameters[i], _, _ = catalog.DescribeType(t)
		}
	}
	s.described, s.returnsRows, s.columns = true, p.returnsRows, p.columns
	return nil
}

func (c *connection) bind(ctx context.Context, m *pgproto3.Bind) error {
	s, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	c.source = s.source
	parameters, err := c.decodeParameters(ctx, s, m)
	if err != nil {
		return err
	}
	p, err := c.instantiate(ctx, s, parameters)
	if err != nil {
		return err
	}
	if p.binary, err = formats(m.ResultFormatCodes, len(p.columns), "result columns"); err != nil {
		return err
	}
	if m.DestinationPortal == "" {
		c.closePortal("")
	}
	if err = c.addPortal(m.DestinationPortal, p); err == nil {
		c.send(&pgproto3.BindComplete{})
	}
	return err
}

// Drivers prepare a statement again after errStalePlan. Most know it by staleRoutine.
var errStalePlan = sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type")

const staleRoutine = "RevalidateCachedQuery"

// instantiate binds s, whose files may have changed since it was described.
func (c *connection) instantiate(ctx context.Context, s *prepared, parameters []planner.Parameter) (*portal, error) {
	p, err := c.newPortal(ctx, s.source, s.parsed, coordinator.Binding{Parameters: parameters})
	if err != nil || !s.described || s.parsed.Tree.GetFetchStmt() != nil {
		return p, err
	}
	same := len(p.columns) == len(s.columns)
	for i := 0; same && i < len(p.columns); i++ {
		was, _, _ := catalog.DescribeType(s.columns[i].Type)
		is, _, _ := catalog.DescribeType(p.columns[i].Type)
		same = was == is && s.columns[i].Name == p.columns[i].Name
	}
	if !same {
		return nil, errStalePlan
	}
	return p, nil
}

func (c *connection) decodeParameters(ctx context.Context, s *prepared, m *pgproto3.Bind) ([]planner.Parameter, error) {
	binary, err := formats(m.ParameterFormatCodes, len(m.Parameters), "parameters")
	if err != nil {
		return nil, err
	}
	// Untyped text takes its type from its place, as a literal does. Bytes cannot.
	for i := range m.Parameters {
		if i >= len(s.parameters) || binary[i] && isUntyped(s.parameters[i]) {
			if err := c.infer(ctx, s); err != nil {
				return nil, err
			}
		}
	}
	if len(m.Parameters) != len(s.parameters) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "bind message supplies %d parameters, but prepared statement %q requires %d",
			len(m.Parameters), m.PreparedStatement, len(s.parameters))
	}
	parameters := make([]planner.Parameter, len(m.Parameters))
	for i, value := range m.Parameters {
		if parameters[i], err = decodeParameter(s.parameters[i], value, binary[i], c.session.Zone()); err != nil {
			return nil, sqlerr.New(sqlerr.CodeOf(err), "parameter $%d: %w", i+1, err)
		}
	}
	return parameters, nil
}

// formats returns, for each of n values, whether it is binary.
func formats(codes []int16, n int, what string) ([]bool, error) {
	if len(codes) > 1 && len(codes) != n {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d formats for %d %s", len(codes), n, what)
	}
	binary := make([]bool, n)
	for i := 0; i < n && len(codes) > 0; i++ {
		code := codes[min(i, len(codes)-1)]
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", code)
		}
		binary[i] = code == pgproto3.BinaryFormat
	}
	return binary, nil
}

func (c *connection) describe(ctx context.Context, m *pgproto3.Describe) error {
	if m.ObjectType != 'S' {
		p, err := c.portal(m.Name)
		if err == nil {
			c.describeRows(p)
		}
		return err
	}
	s, err := c.statement(m.Name)
	if err == nil {
		err = c.infer(ctx, s)
	}
	if err == nil {
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.parameters})
		c.describeRows(&portal{returnsRows: s.returnsRows, columns: s.columns})
	}
	return err
}

func (c *connection) describeRows(p *portal) {
	if !p.returnsRows {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(p.columns))
	for i, column := range p.columns {
		f := &fields[i]
		f.Name = []byte(printable(column.Name))
		f.DataTypeOID, f.DataTypeSize, f.TypeModifier = catalog.DescribeType(column.Type)
		if p.binary != nil && p.binary[i] {
			f.Format = pgproto3.BinaryFormat
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}
