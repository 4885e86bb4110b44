// Package explain prints plans and their profiles. It is not a supported API.
package explain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// Text describes each fragment as a tree, with a join's build side last. profiles,
// which may be nil, holds a profile for each instance, by fragment id.
func Text(fragments []*plan.Fragment, profiles map[int32][]*plan.Profile) string {
	p := newPrinter(fragments)
	for i, f := range fragments {
		if i > 0 {
			p.out.WriteByte('\n')
		}
		where := "every worker"
		if f.Single {
			where = "one worker"
		}
		fmt.Fprintf(&p.out, "Fragment %d on %s%s\n", f.ID, where, summary(profiles[f.ID]))
		p.figures = sumByNode(profiles[f.ID])
		for _, root := range f.Roots {
			p.tree(root, "", "")
		}
		for _, spool := range f.Spools {
			fmt.Fprintf(&p.out, "Spool %d\n", spool.ID)
			p.tree(spool.Root, "└─ ", "   ")
		}
	}
	return p.out.String()
}

type printer struct {
	out   strings.Builder
	names map[expr.ColumnID]string
	// senders and receivers give the fragment at each end of an exchange.
	senders, receivers map[plan.ExchangeID]int32
	figures            map[plan.NodeID]*figures
}

func newPrinter(fragments []*plan.Fragment) *printer {
	p := &printer{names: map[expr.ColumnID]string{}, senders: map[plan.ExchangeID]int32{}, receivers: map[plan.ExchangeID]int32{}}
	for _, f := range fragments {
		f.Walk(func(n *plan.Node) {
			// Inputs come later, so a column keeps the name under which it was defined.
			n.EachOutput(func(c *plan.Column) {
				if c.Name != "" || p.names[c.ID] == "" {
					p.names[c.ID] = c.Name
				}
			})
			switch op := n.Op.(type) {
			case *plan.Send:
				p.senders[op.Exchange] = f.ID
			case *plan.Receive:
				p.receivers[op.Exchange] = f.ID
			}
		})
	}
	uses := map[string]int{}
	for _, name := range p.names {
		uses[name]++
	}
	for id, name := range p.names {
		if name == "" || uses[name] > 1 {
			p.names[id] = name + "#" + strconv.Itoa(int(id))
		}
	}
	return p
}

// tree prints n after first, and every further line after rest.
func (p *printer) tree(n *plan.Node, first, rest string) {
	title, details := p.describe(n)
	rows := "est. " + count(n.Rows)
	if f := p.figures[n.ID]; f != nil {
		passed := f.rows
		if _, sends := n.Op.(*plan.Send); sends && p.figures[n.Inputs[0].ID] != nil {
			passed = p.figures[n.Inputs[0].ID].rows // it has no output of its own
		}
		rows, details = "rows "+strconv.FormatInt(passed, 10)+", "+rows, append(details, f.String())
		if _, ok := n.Op.(*plan.Receive); ok {
			details = append(details, f.balance())
		}
	}
	fmt.Fprintf(&p.out, "%s%s  (%s)\n", first, title, rows)
	indent := "   "
	if len(n.Inputs) > 0 {
		indent = "│  "
	}
	for _, line := range details {
		if line != "" {
			fmt.Fprintf(&p.out, "%s%s%s\n", rest, indent, line)
		}
	}
	for i, input := range n.Inputs {
		if i < len(n.Inputs)-1 {
			p.tree(input, rest+"├─ ", rest+"│  ")
		} else {
			p.tree(input, rest+"└─ ", rest+"   ")
		}
	}
}
