package graph

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/scql/dialect"
)

func compileRunSQL(n *node) action {
	for _, name := range n.Attributes["table_refs"].GetT().GetStringData() {
		_, err := n.Offer.table(name)
		n.refuse(err)
	}
	sql, err := dialect.Translate(n.text("sql"))
	if err == nil {
		_, err = parseQuery(sql)
	}
	n.refuse(err)
	var want []pb.PrimitiveDataType
	for _, t := range n.outputs("Out") {
		want = append(want, t.ElemType)
	}
	return func(s *step) error {
		ctx, cancel := context.WithCancel(s.Job.Context())
		defer cancel()
		catalog := &offered{
			offer: &n.Offer, job: s.Job,
			shown: map[string]*plan.Table{}, real: map[*plan.Table]*plan.Table{}, relations: map[*plan.Table]relation{},
		}
		inputs := &edges{}
		values, err := s.query(sql, catalog, want, inputs, func(n *plan.Node) {
			scan := n.Op.(*plan.Scan)
			scan.Table = cmp.Or(catalog.real[scan.Table], scan.Table)
			if relation, ok := catalog.relations[scan.Table]; ok {
				relation.replace(ctx, n, inputs)
			}
		})
		if err != nil {
			return err
		}
		return s.set("Out", values...)
	}
}

func (o *Offer) table(name string) (Table, error) {
	table, ok := o.Tables[strings.ToLower(name)]
	if !ok {
		return Table{}, sqlerr.New(sqlerr.InsufficientPrivilege, "this party does not offer the table %.200q", name)
	}
	return table, nil
}

// offered is the catalog of one RunSQL. Names in plans ignore letter case, so the binder is
// shown each table with its columns in lower case.
type offered struct {
	noFiles
	offer *Offer
	job   *worker.Job
	shown map[string]*plan.Table
	real  map[*plan.Table]*plan.Table
	// relations are the real tables that the coordinator has.
	relations map[*plan.Table]relation
}

func (c *offered) Relation(ctx context.Context, name planner.Name) (*planner.Relation, error) {
	if c.shown[name.String()] == nil {
		table, err := c.open(ctx, name)
		if err != nil {
			return nil, err
		}
		shown := *table
		shown.Fields = slices.Clone(table.Fields)
		for i := range shown.Fields {
			shown.Fields[i].Name = strings.ToLower(shown.Fields[i].Name)
		}
		c.shown[name.String()], c.real[&shown] = &shown, table
	}
	return &planner.Relation{Table: c.shown[name.String()]}, nil
}

func (c *offered) open(ctx context.Context, name planner.Name) (*plan.Table, error) {
	table, err := c.offer.table(name.String())
	if err != nil {
		return nil, err
	}
	if table.Relation.Name != "" {
		r := relation{table, c.job.Coordinator()}
		described, err := r.describe(ctx)
		c.relations[described] = r
		return described, err
	}
	if len(table.Paths) == 0 {
		found, err := c.job.Store().Discover(ctx, c.offer.TablesDir)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(found, func(spec storage.Spec) bool { return strings.EqualFold(spec.Name, name.Name) })
		if i < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedTable, "the worker's folder of tables has no %q", name.Name)
		}
		table.Paths = found[i].Paths
	}
	return c.job.Store().Table(ctx, table.Spec)
}

func compileConstant(n *node) action {
	scalar := n.Attributes["scalar"].GetT()
	c := classOf(scalar.GetElemType())
	if c == noClass {
		n.fail("the attribute scalar is missing, or has no type")
		return nil
	}
	column := vector.New(c.sqlType())
	if !appendTensor(column, scalar) || column.Len() != 1 {
		n.fail("the attribute scalar must hold one %v", scalar.ElemType)
	}
	return func(s *step) error { return s.set("Out", plain(c, column)) }
}

func compileBroadcast(n *node) action {
	n.peers = nil // a share has the length of its secret
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			if v.rows() != 1 {
				return nil, sqlerr.New(sqlerr.CardinalityViolation, "it repeats one row, not %d", v.rows())
			}
			return s.take(v, s.one("ShapeRefTensor").rows(), func(int) int64 { return 0 })
		})
	}
}

// appendTensor appends the data of t to a column of its class. It reports whether t is well formed.
func appendTensor(column *vector.Vector, t *pb.Tensor) bool {
	first := column.Len()
	switch column.Type().Kind {
	case types.KindBool:
		appendData(column, t.BoolData, types.BoolValue)
	case types.KindInt64:
		appendData(column, t.Int32Data, func(i int32) types.Value { return types.IntValue(int64(i)) })
		appendData(column, t.Int64Data, types.IntValue)
	case types.KindFloat64:
		appendData(column, t.FloatData, func(f float32) types.Value { return types.FloatValue(float64(f)) })
		appendData(column, t.DoubleData, types.FloatValue)
	default:
		appendData(column, t.StringData, types.StringValue)
	}
	if len(t.DataValidity) != 0 && len(t.DataValidity) != column.Len()-first {
		return false
	}
	for i, valid := range t.DataValidity {
		if !valid {
			column.SetNull(first + i)
		}
	}
	return true
}

func appendData[T any](column *vector.Vector, data []T, valueOf func(T) types.Value) {
	for _, x := range data {
		column.AppendValue(valueOf(x))
	}
}

// fillTensor appends n rows of a column to the data of t, with validity for each. What lies
// under a NULL is not copied: it may be left over from other rows.
func fillTensor(t *pb.Tensor, column *vector.Vector, from, n int) {
	for row := from; row < from+n; row++ {
		x := column.Value(row)
		t.DataValidity = append(t.DataValidity, !x.IsNull())
		if x.IsNull() {
			x = types.Value{}
		}
		switch column.Type().Kind {
		case types.KindBool:
			t.BoolData = append(t.BoolData, x.Bool())
		case types.KindInt64:
			t.Int64Data = append(t.Int64Data, x.Int())
		case types.KindFloat64:
			t.DoubleData = append(t.DoubleData, x.Float())
		default:
			t.StringData = append(t.StringData, x.Str())
		}
	}
}

func dropFullValidity(t *pb.Tensor) {
	if !slices.Contains(t.DataValidity, false) {
		t.DataValidity = nil
	}
}

func shapeOf(dimensions ...int) *pb.TensorShape {
	shape := &pb.TensorShape{}
	for _, n := range dimensions {
		shape.Dim = append(shape.Dim, &pb.TensorShape_Dimension{Value: &pb.TensorShape_Dimension_DimValue{DimValue: int64(n)}})
	}
	return shape
}
