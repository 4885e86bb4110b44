package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// The bits of WindowDef.FrameOptions. An end's bit is the start's, shifted left once.
const (
	frameNonDefault         = 0x1
	frameRows               = 0x4
	frameGroups             = 0x8
	frameUnboundedPreceding = 0x20
	frameUnboundedFollowing = 0x80
	framePreceding          = 0x800
	frameFollowing          = 0x2000
	frameExcludeCurrentRow  = 0x8000
	frameExcludeGroup       = 0x10000
	frameExcludeTies        = 0x20000
)

var defaultFrame = plan.Frame{Start: plan.FrameBound{Kind: plan.UnboundedPreceding}, End: plan.FrameBound{Kind: plan.CurrentRow}}

func sameFrame(a, b plan.Frame) bool {
	return a.Unit == b.Unit && a.Exclude == b.Exclude && a.Start.Kind == b.Start.Kind && a.End.Kind == b.End.Kind &&
		a.Start.Offset.Equal(b.Start.Offset) && a.End.Offset.Equal(b.End.Offset)
}

func boundKind(options int32) plan.BoundKind {
	switch {
	case options&frameUnboundedPreceding != 0:
		return plan.UnboundedPreceding
	case options&frameUnboundedFollowing != 0:
		return plan.UnboundedFollowing
	case options&framePreceding != 0:
		return plan.Preceding
	case options&frameFollowing != 0:
		return plan.Following
	}
	return plan.CurrentRow
}

// frame binds a frame clause. It may widen the window's ORDER BY key.
func (b *binder) frame(s *scope, def *pg.WindowDef, window *plan.Window) plan.Frame {
	options := def.FrameOptions
	f := plan.Frame{Start: plan.FrameBound{Kind: boundKind(options)}, End: plan.FrameBound{Kind: boundKind(options >> 1)}}
	switch {
	case options&frameExcludeCurrentRow != 0:
		f.Exclude = plan.ExcludeCurrentRow
	case options&frameExcludeGroup != 0:
		f.Exclude = plan.ExcludeGroup
	case options&frameExcludeTies != 0:
		f.Exclude = plan.ExcludeTies
	}
	switch {
	case options&frameRows != 0:
		f.Unit = plan.FrameRows
		f.Start.Offset, f.End.Offset = b.countOffset(s, def.StartOffset, "ROWS"), b.countOffset(s, def.EndOffset, "ROWS")
	case options&frameGroups != 0:
		if len(window.OrderBy) == 0 {
			fail(def.Location, sqlerr.WindowingError, "GROUPS mode requires an ORDER BY clause")
		}
		f.Unit = plan.FrameGroups
		f.Start.Offset, f.End.Offset = b.countOffset(s, def.StartOffset, "GROUPS"), b.countOffset(s, def.EndOffset, "GROUPS")
	case def.StartOffset != nil || def.EndOffset != nil:
		if len(window.OrderBy) != 1 {
			fail(def.Location, sqlerr.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
		}
		key := &window.OrderBy[0]
		start, end := b.rangeBound(s, def.StartOffset, *key, f.Start.Kind), b.rangeBound(s, def.EndOffset, *key, f.End.Kind)
		unified := b.unify(def.Location, b.rangeKey(key.Expr), start, end)
		key.Expr = unified[0]
		if def.StartOffset != nil {
			f.Start.Offset = unified[1]
		}
		if def.EndOffset != nil {
			f.End.Offset = unified[2]
		}
	}
	return f
}

func (b *binder) countOffset(s *scope, n *pg.Node, unit string) *expr.Expr {
	if n == nil {
		return nil
	}
	return b.checkOffset(b.bigintArgument(s, n, unit), n)
}

func (b *binder) checkOffset(offset *expr.Expr, n *pg.Node) *expr.Expr {
	switch {
	case offset.Op != expr.OpConstant:
		refuse(locate(n), "a frame offset that is not a constant")
	case offset.Value.IsNull() && b.session.Describe:
		return expr.Constant(offset.Type, types.Value{})
	case offset.Value.IsNull():
		fail(locate(n), sqlerr.NullValueNotAllowed, "frame offset must not be null")
	case types.Compare(offset.Type, offset.Value, types.Value{}) < 0:
		fail(locate(n), sqlerr.InvalidFrameOffset, "frame offset must not be negative")
	}
	return offset
}

// rangeKey returns key in a type where adding an offset neither overflows nor wraps.
func (b *binder) rangeKey(key *expr.Expr) *expr.Expr {
	switch key.Type.Kind {
	case types.KindInt16, types.KindInt32:
		return b.cast(key, types.Int64, nowhere)
	case types.KindInt64:
		return b.cast(key, types.Decimal(19, 0), nowhere)
	case types.KindFloat32:
		return b.cast(key, types.Float64, nowhere)
	case types.KindTime:
		return b.call(nowhere, "-", key, expr.Constant(types.Time, types.IntValue(0)))
	default:
		return key
	}
}

// rangeBound returns the value of the key at one end of a RANGE frame; an untyped
// NULL if that end has no offset.
func (b *binder) rangeBound(s *scope, n *pg.Node, key plan.SortKey, kind plan.BoundKind) *expr.Expr {
	if n == nil {
		return null(types.Unknown)
	}
	at, t := locate(n), key.Expr.Type
	offset, step := b.invariant(s, n, "RANGE"), types.Interval
	switch {
	case t.IsNumber():
		step = t
	case t.Kind < types.KindDate || t.Kind > types.KindInterval:
		refuse(at, "RANGE with offset PRECEDING/FOLLOWING for column type %s", t.Kind)
	}
	if offset.Type.Kind == types.KindUnknown {
		offset = b.cast(offset, step, at)
	}
	if u := offset.Type; u.Kind != step.Kind && (!t.IsNumber() || !u.IsNumber()) {
		refuse(at, "RANGE with offset PRECEDING/FOLLOWING for column type %s and offset type %s", t.Kind, u.Kind)
	}
	operator := "+"
	if (kind == plan.Preceding) != key.Descending {
		operator = "-"
	}
	return b.call(at, operator, b.rangeKey(key.Expr), b.checkOffset(b.fold(offset), n))
}
