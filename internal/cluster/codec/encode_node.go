package codec

import (
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

func (e *encoder) node(n *plan.Node) *pb.Node {
	m := &pb.Node{Id: int32(n.ID), Inputs: each(n.Inputs, e.node), Rows: n.Rows}
	switch op := n.Op.(type) {
	case *plan.Scan:
		m.Op = &pb.Node_Scan{Scan: encodeScan(op)}
	case *plan.Values:
		m.Op = &pb.Node_Values{Values: &pb.Values{Out: each(op.Out, encodeColumn), Rows: each(op.Rows, encodeRow)}}
	case *plan.Series:
		m.Op = &pb.Node_Series{Series: &pb.Series{Out: encodeColumn(op.Out), Start: op.Start, Stop: op.Stop, Step: op.Step}}
	case *plan.SpoolScan:
		m.Op = &pb.Node_SpoolScan{SpoolScan: &pb.SpoolScan{Spool: int32(op.Spool), Out: each(op.Out, encodeColumn), From: numbers[int32](op.From)}}
	case *plan.Receive:
		m.Op = &pb.Node_Receive{Receive: &pb.Receive{Exchange: int32(op.Exchange), Out: each(op.Out, encodeColumn), Order: each(op.Order, encodeSortKey)}}
	case *plan.Filter:
		m.Op = &pb.Node_Filter{Filter: &pb.Filter{Condition: encodeExpr(op.Condition)}}
	case *plan.Project:
		m.Op = &pb.Node_Project{Project: &pb.Project{Out: each(op.Out, encodeAssignment)}}
	case *plan.Expand:
		m.Op = &pb.Node_Expand{Expand: &pb.Expand{Out: each(op.Out, encodeColumn), Rows: each(op.Rows, encodeRow)}}
	case *plan.Unnest:
		m.Op = &pb.Node_Unnest{Unnest: &pb.Unnest{Lists: each(op.Lists, encodeAssignment), Ordinality: encodeColumn(op.Ordinality)}}
	case *plan.Join:
		e.refuse(op.Lateral, "a lateral join")
		m.Op = &pb.Node_Join{Join: encodeJoin(op)}
	case *plan.Aggregate:
		e.refuse(op.Sets != nil, "a list of grouping sets")
		m.Op = &pb.Node_Aggregate{Aggregate: encodeAggregate(op)}
	case *plan.Window:
		m.Op = &pb.Node_Window{Window: encodeWindow(op)}
	case *plan.Sort:
		m.Op = &pb.Node_Sort{Sort: &pb.Sort{Keys: each(op.Keys, encodeSortKey)}}
	case *plan.TopN:
		m.Op = &pb.Node_TopN{TopN: &pb.TopN{Keys: each(op.Keys, encodeSortKey), Count: op.Count, Filter: int32(op.Filter)}}
	case *plan.Limit:
		m.Op = &pb.Node_Limit{Limit: &pb.Limit{Offset: op.Offset, Count: op.Count}}
	case *plan.Union:
		m.Op = &pb.Node_Union{Union: &pb.Union{Out: each(op.Out, encodeColumn), From: each(op.From, encodeBranch)}}
	case *plan.Recursive:
		m.Op = &pb.Node_Recursive{Recursive: encodeRecursive(op)}
	case *plan.Write:
		m.Op = &pb.Node_Write{Write: encodeWrite(op)}
	case *plan.Modify:
		m.Op = &pb.Node_Modify{Modify: e.modify(op)}
	case *plan.Send:
		m.Op = &pb.Node_Send{Send: &pb.Send{
			Exchange: int32(op.Exchange), Routing: pb.Send_Routing(op.Routing), Keys: each(op.Keys, encodeExpr),
			Skew: encodeSkew(op.Skew), Scatters: encodeScatter(op.Scatters), Copies: encodeScatter(op.Copies),
		}}
	default:
		e.refuse(true, "an operator with no wire form")
	}
	return m
}

func (e *encoder) refuse(found bool, what string) {
	if found && e.err == nil {
		e.err = sqlerr.New(sqlerr.Internal, "%s cannot be sent to a worker", what)
	}
}

func encodeBranch(ids []expr.ColumnID) *pb.Branch { return &pb.Branch{Columns: numbers[int32](ids)} }

func encodeScan(s *plan.Scan) *pb.Scan {
	return &pb.Scan{
		Table: encodeTable(s.Table), Read: each(s.Read, encodeColumn), Fields: numbers[int32](s.Fields),
		Filters: each(s.Filters, encodeExpr), FilterOnly: int32(s.FilterOnly),
		RuntimeFilters: each(s.RuntimeFilters, func(t plan.FilterTarget) *pb.FilterTarget {
			return &pb.FilterTarget{Id: int32(t.ID), Column: int32(t.Column), Exchange: int32(t.Exchange)}
		}),
	}
}

func encodeJoin(j *plan.Join) *pb.Join {
	return &pb.Join{
		Kind: pb.Join_Kind(j.Kind), Condition: encodeExpr(j.Condition), Mark: encodeColumn(j.Mark), Test: encodeExpr(j.Test),
		Skew: encodeSkew(j.Skew), Scatter: encodeScatter(j.Scatter),
		Keys: each(j.Keys, func(k plan.JoinKey) *pb.Join_Key {
			return &pb.Join_Key{Left: encodeExpr(k.Left), Right: encodeExpr(k.Right), NullsEqual: k.NullsEqual}
		}),
		RuntimeFilters: each(j.RuntimeFilters, func(s plan.FilterSource) *pb.FilterSource {
			return &pb.FilterSource{Id: int32(s.ID), Key: int32(s.Key), Exchanges: numbers[int32](s.Exchanges)}
		}),
	}
}

func encodeSkew(s *plan.Skew) *pb.Skew {
	if s == nil {
		return nil
	}
	return &pb.Skew{Keys: numbers[int32](s.Keys), Asks: int32(s.Asks), Grants: int32(s.Grants), Lent: int32(s.Lent), Hot: int32(s.Hot)}
}

func encodeScatter(s *plan.Scatter) *pb.Scatter {
	if s == nil {
		return nil
	}
	return &pb.Scatter{Scattered: int32(s.Scattered), Copied: int32(s.Copied), Notice: int32(s.Notice)}
}

func encodeAggregate(a *plan.Aggregate) *pb.Aggregate {
	return &pb.Aggregate{
		Phase: pb.Aggregate_Phase(a.Phase), Keys: each(a.Keys, encodeAssignment),
		Calls: each(a.Calls, func(c plan.AggregateCall) *pb.Aggregate_Call {
			return &pb.Aggregate_Call{
				Name: c.Name, Args: each(c.Args, encodeExpr), Filter: encodeExpr(c.Filter), Distinct: c.Distinct,
				OrderBy: each(c.OrderBy, encodeSortKey), Out: encodeColumn(c.Out), State: each(c.State, encodeColumn),
			}
		}),
	}
}

func encodeWindow(w *plan.Window) *pb.Window {
	bound := func(b plan.FrameBound) *pb.Window_Bound {
		return &pb.Window_Bound{Kind: pb.Window_Bound_Kind(b.Kind), Offset: encodeExpr(b.Offset)}
	}
	return &pb.Window{
		PartitionBy: each(w.PartitionBy, encodeExpr), OrderBy: each(w.OrderBy, encodeSortKey),
		Calls: each(w.Calls, func(c plan.WindowCall) *pb.Window_Call {
			return &pb.Window_Call{
				Name: c.Name, Args: each(c.Args, encodeExpr), Filter: encodeExpr(c.Filter), Out: encodeColumn(c.Out),
				Unit: pb.Window_Unit(c.Frame.Unit), Start: bound(c.Frame.Start), End: bound(c.Frame.End), Exclude: pb.Window_Exclusion(c.Frame.Exclude),
			}
		}),
	}
}

func encodeRecursive(r *plan.Recursive) *pb.Recursive {
	return &pb.Recursive{Spool: int32(r.Spool), Out: each(r.Out, encodeColumn), From: each(r.From, encodeBranch), Distinct: r.Distinct}
}

func encodeWrite(w *plan.Write) *pb.Write {
	return &pb.Write{
		Format: string(w.Format), Path: []byte(w.Path), Staging: []byte(w.Staging),
		Names:   each(w.Names, func(name string) []byte { return []byte(name) }),
		Options: encodeOptions(w.Options), PartitionBy: numbers[int32](w.PartitionBy), OneFile: w.OneFile, Out: each(w.Out, encodeColumn),
	}
}
