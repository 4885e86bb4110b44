package explain

import (
	"fmt"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
)

// describe returns a node's title and the lines below it, of which some may be empty.
func (p *printer) describe(n *plan.Node) (string, []string) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return p.scan(op)
	case *plan.Values:
		return titled("Values", p.columns(op.Out)), nil
	case *plan.Series:
		return fmt.Sprintf("Series %s from %d to %d by %d", p.column(op.Out), op.Start, op.Stop, op.Step), nil
	case *plan.SpoolScan:
		return fmt.Sprintf("Read spool %d", op.Spool), []string{labelled("columns", p.columns(op.Out))}
	case *plan.Filter:
		return "Filter " + p.expr(op.Condition), nil
	case *plan.Project:
		return titled("Project", list(op.Out, p.assignment)), nil
	case *plan.Expand:
		return titled(fmt.Sprintf("Expand ×%d", len(op.Rows)), p.columns(op.Out)), nil
	case *plan.Sort:
		return "Sort by " + p.order(op.Keys), nil
	case *plan.TopN:
		title := fmt.Sprintf("Top %d by %s", op.Count, p.order(op.Keys))
		if op.Filter != 0 {
			return title, []string{fmt.Sprintf("makes runtime filters: F%d", op.Filter)}
		}
		return title, nil
	case *plan.Limit:
		return limit(op), nil
	case *plan.Union:
		return titled("Union all", p.columns(op.Out)), nil
	case *plan.Unnest:
		return "Unnest " + list(op.Lists, p.assignment), nil
	case *plan.Recursive:
		return titled(fmt.Sprintf("Recursive spool %d", op.Spool), p.columns(op.Out)), nil
	case *plan.Write:
		return fmt.Sprintf("Write %s", op.Format), []string{labelled("columns", strings.Join(op.Names, ", "))}
	case *plan.Modify:
		return modify(op), triggers(op)
	case *plan.Join:
		return p.join(op)
	case *plan.Aggregate:
		return p.aggregate(op)
	case *plan.Window:
		return "Window " + list(op.Calls, p.windowCall), []string{
			labelled("partition by", list(op.PartitionBy, p.expr)), labelled("order by", p.order(op.OrderBy)),
		}
	case *plan.Send:
		return p.send(op), nil
	case *plan.Receive:
		return fmt.Sprintf("Receive from fragment %d", p.senders[op.Exchange]), []string{labelled("merge by", p.order(op.Order))}
	}
	return fmt.Sprintf("%T", n.Op), nil
}

func (p *printer) scan(s *plan.Scan) (string, []string) {
	target := func(t plan.FilterTarget) string {
		text := fmt.Sprintf("F%d on %s", t.ID, p.name(t.Column))
		if t.Exchange != 0 {
			text += " (remote)"
		}
		return text
	}
	return "Scan " + s.Table.Name, []string{
		labelled("reads", version(s.Table.Native)),
		labelled("columns", p.columns(s.Read[:len(s.Read)-s.FilterOnly])),
		labelled("filters", list(s.Filters, p.expr)),
		labelled("runtime filters", list(s.RuntimeFilters, target)),
	}
}

// version says which rows of a native table are read, unless they are simply its latest.
func version(n *plan.Native) string {
	if n == nil {
		return ""
	}
	at := "the latest commit"
	if n.At != plan.Latest {
		at = fmt.Sprintf("commit %d", n.At)
	}
	switch {
	case n.Only != nil:
		return fmt.Sprintf("part of region %d as of %s", n.Only.Region, at)
	case n.Changes:
		return fmt.Sprintf("changes after commit %d, up to %s", n.Since, at)
	case n.At != plan.Latest:
		return "as of " + at
	}
	return ""
}

func modify(m *plan.Modify) string {
	switch {
	case m.Replaces != nil:
		return fmt.Sprintf("Rewrite %s in region %d", m.Table.Name, m.Replaces.Region)
	case m.Insert && m.Delete:
		return "Update " + m.Table.Name
	case m.Delete:
		return "Delete from " + m.Table.Name
	}
	return "Insert into " + m.Table.Name
}

func triggers(m *plan.Modify) (lines []string) {
	m.WalkTriggers(func(t *plan.Trigger) {
		line := "trigger: " + t.Name
		if t.Into != nil {
			line += ", which emits into " + t.Into.Table.Name
		}
		lines = append(lines, line)
	})
	return lines
}

func limit(l *plan.Limit) string {
	title := "Limit all"
	if l.Count != plan.NoLimit {
		title = fmt.Sprintf("Limit %d", l.Count)
	}
	if l.Offset > 0 {
		title += fmt.Sprintf(" offset %d", l.Offset)
	}
	return title
}

func (p *printer) join(j *plan.Join) (string, []string) {
	key := func(k plan.JoinKey) string {
		if k.NullsEqual {
			return p.expr(k.Left) + " IS NOT DISTINCT FROM " + p.expr(k.Right)
		}
		return p.expr(k.Left) + " = " + p.expr(k.Right)
	}
	source := func(s plan.FilterSource) string { return fmt.Sprintf("F%d of %s", s.ID, p.expr(j.Keys[s.Key].Right)) }
	title := fmt.Sprintf("Join %s", j.Kind)
	if len(j.Keys) > 0 {
		title += " on " + list(j.Keys, key)
	}
	details := []string{labelled("condition", p.expr(j.Condition)), labelled("makes runtime filters", list(j.RuntimeFilters, source))}
	if j.Kind == plan.MarkJoin {
		details = append(details, labelled("mark", p.column(j.Mark)), labelled("test", p.expr(j.Test)))
	}
	return title, details
}

func (p *printer) aggregate(a *plan.Aggregate) (string, []string) {
	title := [...]string{plan.Complete: "Aggregate", plan.Partial: "Partial aggregate", plan.Final: "Final aggregate"}[a.Phase]
	if len(a.Keys) > 0 {
		title += " by " + list(a.Keys, p.assignment)
	}
	call := func(c plan.AggregateCall) string {
		if a.Phase == plan.Final {
			return fmt.Sprintf("%s := %s(%s)", p.column(c.Out), function.Shown(c.Name), p.columns(c.State))
		}
		args := list(c.Args, p.expr)
		if c.Distinct {
			args = "DISTINCT " + args
		}
		if len(c.OrderBy) > 0 {
			args += " ORDER BY " + p.order(c.OrderBy)
		}
		out := p.column(c.Out)
		if a.Phase == plan.Partial {
			out = p.columns(c.State)
		}
		return p.call(out, function.Shown(c.Name), args, c.Filter)
	}
	return title, []string{list(a.Calls, call)}
}

func (p *printer) windowCall(c plan.WindowCall) string {
	return p.call(p.column(c.Out), function.Shown(c.Name), list(c.Args, p.expr), c.Filter)
}

func (p *printer) call(out, name, args string, filter *expr.Expr) string {
	if name == "count" && args == "" {
		args = "*"
	}
	text := fmt.Sprintf("%s := %s(%s)", out, name, args)
	if filter != nil {
		text += " FILTER (WHERE " + p.expr(filter) + ")"
	}
	return text
}

func (p *printer) send(s *plan.Send) string {
	if s.Exchange == plan.ResultExchange {
		return "Result"
	}
	verb := [...]string{plan.Gather: "Gather", plan.Broadcast: "Broadcast", plan.Shuffle: "Shuffle", plan.RoundRobin: "Spread"}[s.Routing]
	title := fmt.Sprintf("%s to fragment %d", verb, p.receivers[s.Exchange])
	if len(s.Keys) > 0 {
		title += " by " + list(s.Keys, p.expr)
	}
	if s.Skew != nil || s.Scatters != nil {
		title += ", spreading hot keys"
	}
	return title
}

func (p *printer) name(id expr.ColumnID) string { return p.names[id] }

func (p *printer) column(c plan.Column) string { return p.names[c.ID] }

func (p *printer) columns(columns []plan.Column) string { return list(columns, p.column) }

func (p *printer) expr(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Format(p.name)
}

func (p *printer) assignment(a plan.Assignment) string {
	if a.Passes() {
		return p.column(a.Column)
	}
	return p.column(a.Column) + " := " + p.expr(a.Expr)
}

func (p *printer) order(keys []plan.SortKey) string {
	return list(keys, func(k plan.SortKey) string {
		text := p.expr(k.Expr)
		if k.Descending {
			text += " DESC"
		}
		switch {
		case k.NullsFirst == k.Descending:
			return text
		case k.NullsFirst:
			return text + " NULLS FIRST"
		}
		return text + " NULLS LAST"
	})
}

func list[T any](items []T, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, ", ")
}

func titled(title, text string) string { return strings.TrimSuffix(title+" "+text, " ") }

// labelled returns the text after its label, or nothing if there is no text.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ": " + text
}
