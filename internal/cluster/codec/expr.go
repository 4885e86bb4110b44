package codec

import (
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

func encodeType(t types.Type) *pb.Type {
	return &pb.Type{Kind: pb.Type_Kind(t.Kind), Precision: uint32(t.Precision), Scale: uint32(t.Scale), Fields: each(t.Fields(), encodeField)}
}

func (d *decoder) typ(m *pb.Type) types.Type {
	kind, fields := enum(d, m.GetKind(), types.KindStruct), each(m.GetFields(), d.field)
	precision, scale := m.GetPrecision(), m.GetScale()
	d.require(kind == types.KindDecimal || precision == 0 && scale == 0, "only a decimal has a precision")
	switch {
	case kind == types.KindStruct:
		return types.Struct(fields...)
	case kind == types.KindList && len(fields) == 1:
		return types.List(fields[0].Type)
	case kind == types.KindList || len(fields) > 0:
		d.require(false, "a type has the wrong number of members")
		return types.Unknown
	case kind == types.KindDecimal:
		d.require(0 < precision && precision <= types.MaxPrecision && scale <= types.MaxPrecision, "a decimal's precision or scale is out of range")
		return types.Decimal(int(precision), int(scale))
	}
	return types.Type{Kind: kind}
}

func encodeField(f types.Field) *pb.Field {
	return &pb.Field{Name: []byte(f.Name), Type: encodeType(f.Type)}
}

func (d *decoder) field(m *pb.Field) types.Field {
	return types.Field{Name: string(m.Name), Type: d.typ(m.Type)}
}

// encodeValue needs no type, since every value but a string fits the words of an Int128.
func encodeValue(v types.Value) *pb.Value {
	return &pb.Value{Null: v.IsNull(), Low: v.Int(), High: v.Int128().Hi, Bytes: []byte(v.Str())}
}

func decodeValue(m *pb.Value) types.Value {
	switch {
	case m.GetNull():
		return types.Null
	case len(m.GetBytes()) > 0:
		return types.StringValue(string(m.Bytes))
	}
	return types.Int128Value(types.Int128{Lo: uint64(m.GetLow()), Hi: m.GetHigh()})
}

// fits reports whether v is held as values of type t are.
func fits(t types.Type, v types.Value) bool {
	switch layout, i := t.Layout(), v.Int128(); {
	case v.IsNull():
		return true
	case t.Kind == types.KindUUID:
		return len(v.Str()) == 16
	case layout == types.LayoutString:
		return i == types.Int128{}
	case v.Str() != "":
		return false
	case layout == types.LayoutBool:
		return v == types.BoolValue(v.Bool())
	case layout == types.LayoutInt32:
		return i == types.Int128From(int64(int32(i.Lo)))
	default:
		return layout != types.LayoutInt64 || i.IsInt64()
	}
}

func encodeExpr(e *expr.Expr) *pb.Expr {
	if e == nil {
		return nil
	}
	m := &pb.Expr{
		Op: pb.Expr_Op(e.Op), Type: encodeType(e.Type), Column: int32(e.Column), Name: e.Name,
		Args: each(e.Args, encodeExpr), Position: int32(e.Position),
	}
	if e.Value != (types.Value{}) {
		m.Value = encodeValue(e.Value)
	}
	return m
}

// expr leaves the checking of calls and their arguments to the evaluator.
func (d *decoder) expr(m *pb.Expr) *expr.Expr {
	if m == nil {
		return nil
	}
	e := &expr.Expr{
		Op: enum(d, m.Op, expr.OpIn), Type: d.typ(m.Type), Column: expr.ColumnID(m.Column), Name: m.Name,
		Args: each(m.Args, d.expr), Position: int(m.Position), Value: decodeValue(m.Value),
	}
	d.require(e.Op != expr.OpConstant || fits(e.Type, e.Value), "a constant does not fit its type")
	return e
}

func encodeRow(row []*expr.Expr) *pb.Row { return &pb.Row{Exprs: each(row, encodeExpr)} }

func (d *decoder) row(m *pb.Row) []*expr.Expr { return each(m.Exprs, d.expr) }

func encodeColumn(c plan.Column) *pb.Column {
	return &pb.Column{Id: int32(c.ID), Name: []byte(c.Name), Type: encodeType(c.Type)}
}

func (d *decoder) column(m *pb.Column) plan.Column {
	return plan.Column{ID: expr.ColumnID(m.GetId()), Name: string(m.GetName()), Type: d.typ(m.GetType())}
}

func encodeAssignment(a plan.Assignment) *pb.Assignment {
	return &pb.Assignment{Column: encodeColumn(a.Column), Expr: encodeExpr(a.Expr)}
}

func (d *decoder) assignment(m *pb.Assignment) plan.Assignment {
	return plan.Assignment{Column: d.column(m.Column), Expr: d.expr(m.Expr)}
}

func encodeSortKey(k plan.SortKey) *pb.SortKey {
	return &pb.SortKey{Expr: encodeExpr(k.Expr), Descending: k.Descending, NullsFirst: k.NullsFirst}
}

func (d *decoder) sortKey(m *pb.SortKey) plan.SortKey {
	return plan.SortKey{Expr: d.expr(m.Expr), Descending: m.Descending, NullsFirst: m.NullsFirst}
}
