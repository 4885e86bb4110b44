package codec

import (
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// node leaves a missing node or operator nil, for Fragment.Validate to refuse.
func (d *decoder) node(m *pb.Node) *plan.Node {
	if m == nil {
		return nil
	}
	return &plan.Node{ID: plan.NodeID(m.Id), Op: d.op(m), Inputs: each(m.Inputs, d.node), Rows: m.Rows}
}

func (d *decoder) op(m *pb.Node) plan.Op {
	switch op := m.Op.(type) {
	case *pb.Node_Scan:
		return d.scan(op.Scan)
	case *pb.Node_Values:
		return &plan.Values{Out: each(op.Values.Out, d.column), Rows: each(op.Values.Rows, d.row)}
	case *pb.Node_Series:
		return &plan.Series{Out: d.column(op.Series.Out), Start: op.Series.Start, Stop: op.Series.Stop, Step: op.Series.Step}
	case *pb.Node_SpoolScan:
		return &plan.SpoolScan{Spool: plan.SpoolID(op.SpoolScan.Spool), Out: each(op.SpoolScan.Out, d.column), From: numbers[expr.ColumnID](op.SpoolScan.From)}
	case *pb.Node_Receive:
		return &plan.Receive{Exchange: plan.ExchangeID(op.Receive.Exchange), Out: each(op.Receive.Out, d.column), Order: each(op.Receive.Order, d.sortKey)}
	case *pb.Node_Filter:
		return &plan.Filter{Condition: d.expr(op.Filter.Condition)}
	case *pb.Node_Project:
		return &plan.Project{Out: each(op.Project.Out, d.assignment)}
	case *pb.Node_Expand:
		return &plan.Expand{Out: each(op.Expand.Out, d.column), Rows: each(op.Expand.Rows, d.row)}
	case *pb.Node_Unnest:
		return &plan.Unnest{Lists: each(op.Unnest.Lists, d.assignment), Ordinality: d.column(op.Unnest.Ordinality)}
	case *pb.Node_Join:
		return d.join(op.Join)
	case *pb.Node_Aggregate:
		return d.aggregate(op.Aggregate)
	case *pb.Node_Window:
		return d.window(op.Window)
	case *pb.Node_Sort:
		return &plan.Sort{Keys: each(op.Sort.Keys, d.sortKey)}
	case *pb.Node_TopN:
		return &plan.TopN{Keys: each(op.TopN.Keys, d.sortKey), Count: op.TopN.Count, Filter: plan.FilterID(op.TopN.Filter)}
	case *pb.Node_Limit:
		return &plan.Limit{Offset: op.Limit.Offset, Count: op.Limit.Count}
	case *pb.Node_Union:
		return &plan.Union{Out: each(op.Union.Out, d.column), From: each(op.Union.From, decodeBranch)}
	case *pb.Node_Recursive:
		return d.recursive(op.Recursive)
	case *pb.Node_Write:
		return d.write(op.Write)
	case *pb.Node_Modify:
		return d.modify(op.Modify)
	case *pb.Node_Send:
		return &plan.Send{
			Exchange: plan.ExchangeID(op.Send.Exchange), Routing: enum(d, op.Send.Routing, plan.RoundRobin), Keys: each(op.Send.Keys, d.expr),
			Skew: decodeSkew(op.Send.Skew), Scatters: decodeScatter(op.Send.Scatters), Copies: decodeScatter(op.Send.Copies),
		}
	}
	return nil
}

func decodeBranch(m *pb.Branch) []expr.ColumnID { return numbers[expr.ColumnID](m.Columns) }

func (d *decoder) scan(m *pb.Scan) *plan.Scan {
	return &plan.Scan{
		Table: d.table(m.Table), Read: each(m.Read, d.column), Fields: numbers[int](m.Fields),
		Filters: each(m.Filters, d.expr), FilterOnly: int(m.FilterOnly),
		RuntimeFilters: each(m.RuntimeFilters, func(t *pb.FilterTarget) plan.FilterTarget {
			return plan.FilterTarget{ID: plan.FilterID(t.Id), Column: expr.ColumnID(t.Column), Exchange: plan.ExchangeID(t.Exchange)}
		}),
	}
}

func (d *decoder) join(m *pb.Join) *plan.Join {
	return &plan.Join{
		Kind: enum(d, m.Kind, plan.SingleJoin), Condition: d.expr(m.Condition), Mark: d.column(m.Mark), Test: d.expr(m.Test),
		Skew: decodeSkew(m.Skew), Scatter: decodeScatter(m.Scatter),
		Keys: each(m.Keys, func(k *pb.Join_Key) plan.JoinKey {
			return plan.JoinKey{Left: d.expr(k.Left), Right: d.expr(k.Right), NullsEqual: k.NullsEqual}
		}),
		RuntimeFilters: each(m.RuntimeFilters, func(s *pb.FilterSource) plan.FilterSource {
			return plan.FilterSource{ID: plan.FilterID(s.Id), Key: int(s.Key), Exchanges: numbers[plan.ExchangeID](s.Exchanges)}
		}),
	}
}

func decodeSkew(m *pb.Skew) *plan.Skew {
	if m == nil {
		return nil
	}
	return &plan.Skew{
		Keys: numbers[int](m.Keys),
		Asks: plan.ExchangeID(m.Asks), Grants: plan.ExchangeID(m.Grants), Lent: plan.ExchangeID(m.Lent), Hot: plan.ExchangeID(m.Hot),
	}
}

func decodeScatter(m *pb.Scatter) *plan.Scatter {
	if m == nil {
		return nil
	}
	return &plan.Scatter{Scattered: plan.ExchangeID(m.Scattered), Copied: plan.ExchangeID(m.Copied), Notice: plan.ExchangeID(m.Notice)}
}

func (d *decoder) aggregate(m *pb.Aggregate) *plan.Aggregate {
	return &plan.Aggregate{
		Phase: enum(d, m.Phase, plan.Final), Keys: each(m.Keys, d.assignment),
		Calls: each(m.Calls, func(c *pb.Aggregate_Call) plan.AggregateCall {
			return plan.AggregateCall{
				Name: c.Name, Args: each(c.Args, d.expr), Filter: d.expr(c.Filter), Distinct: c.Distinct,
				OrderBy: each(c.OrderBy, d.sortKey), Out: d.column(c.Out), State: each(c.State, d.column),
			}
		}),
	}
}

func (d *decoder) window(m *pb.Window) *plan.Window {
	bound := func(b *pb.Window_Bound) plan.FrameBound {
		return plan.FrameBound{Kind: enum(d, b.GetKind(), plan.UnboundedFollowing), Offset: d.expr(b.GetOffset())}
	}
	return &plan.Window{
		PartitionBy: each(m.PartitionBy, d.expr), OrderBy: each(m.OrderBy, d.sortKey),
		Calls: each(m.Calls, func(c *pb.Window_Call) plan.WindowCall {
			return plan.WindowCall{
				Name: c.Name, Args: each(c.Args, d.expr), Filter: d.expr(c.Filter), Out: d.column(c.Out),
				Frame: plan.Frame{Unit: enum(d, c.Unit, plan.FrameGroups), Start: bound(c.Start), End: bound(c.End), Exclude: enum(d, c.Exclude, plan.ExcludeTies)},
			}
		}),
	}
}

func (d *decoder) recursive(m *pb.Recursive) *plan.Recursive {
	return &plan.Recursive{Spool: plan.SpoolID(m.Spool), Out: each(m.Out, d.column), From: each(m.From, decodeBranch), Distinct: m.Distinct}
}

func (d *decoder) write(m *pb.Write) *plan.Write {
	return &plan.Write{
		Format: plan.Format(m.Format), Path: string(m.Path), Staging: string(m.Staging),
		Names:   each(m.Names, func(name []byte) string { return string(name) }),
		Options: decodeOptions(m.Options), PartitionBy: numbers[int](m.PartitionBy), OneFile: m.OneFile, Out: each(m.Out, d.column),
	}
}
