package operators

import (
	"maps"
	"slices"
	"time"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/join"
	"github.com/querndb/quern/operators/pipeline"
)

const (
	// maxLentBytes bounds the right rows that one owner lends, which are sent without credit.
	maxLentBytes = 8 << 20
	// An owner looks so many times, this far apart, for the rows of a key to be matched.
	matchLooks, matchPause = 50, 2 * time.Millisecond
)

// hotJoin returns the second join of a plan.Skew: of the Hot edge with the Lent one.
// Its figures add to those of node.
func (c *compiler) hotJoin(node *plan.Node, op *plan.Join) (*pipeline.Stream, error) {
	second := *op
	second.RuntimeFilters, second.Skew, second.Scatter = nil, nil, nil
	switch op.Kind { // Lent rows have a match already, so none is owed.
	case plan.RightJoin:
		second.Kind = plan.InnerJoin
	case plan.FullJoin:
		second.Kind = plan.LeftJoin
	default:
	}
	hot := *node.Inputs[0]
	hot.Op = &plan.Receive{Exchange: op.Skew.Hot, Out: hot.Columns()}
	lent := plan.New(&plan.Receive{Exchange: op.Skew.Lent, Out: node.Inputs[1].Columns()})
	return c.join(&plan.Node{ID: node.ID, Op: &second, Inputs: []*plan.Node{&hot, lent}, Rows: node.Rows}, &second)
}

// A lender is an owner's part in a plan.Skew.
type lender struct {
	skew         *plan.Skew
	index, count int
	columns      int // of the right input
	// moot says that further matches change nothing, so that keys are granted with no rows.
	moot         bool
	asks         cluster.Inlet
	reader       cluster.BlockReader
	grants, lent cluster.Outlet

	// rows has, once an ask has come, the table's rows so far of each asked key of ours.
	rows    map[uint64][]uint32
	scanned int
	hasher  exchange.Hasher
	keys    *vector.Batch
	looks   int
	pause   wait.Signal
}

func (c *compiler) newLender(node *plan.Node, op *plan.Join) *lender {
	skew, edges := op.Skew, c.instance.Exchange
	asks := edges.Inlet(skew.Asks)
	return &lender{
		skew: skew, index: c.instance.Index, count: c.instance.Count, columns: len(node.Inputs[1].Columns()),
		moot: op.Kind == plan.RightSemiJoin || op.Kind == plan.RightAntiJoin,
		asks: asks, reader: asks.NewReader(cluster.AnySender), grants: edges.Outlet(skew.Grants), lent: edges.Outlet(skew.Lent),
	}
}

// lend waits for an ask or for the senders' end, and answers. It is called again for as
// long as it yields or blocks.
func (l *lender) lend(table join.Built) error {
	if l.rows == nil {
		hashes, err := receiveHashes(l.reader)
		if err != nil {
			return err
		}
		l.asks.Close()
		l.rows = map[uint64][]uint32{}
		for _, hash := range hashes {
			if table.Rows != nil && exchange.Partition(hash, l.count) == l.index {
				l.rows[hash] = nil
			}
		}
	}
	if len(l.rows) > 0 && l.scanned < table.Rows.Rows {
		l.scan(table)
		return wait.ErrYield
	}
	if err := l.awaitMatches(table); err != nil {
		return err
	}
	defer l.lent.Finish()
	return l.answer(table)
}

// awaitMatches gives up, if the join emits right rows for having or lacking a match, the
// keys whose rows have not all found one. It allows for the left rows that are on their way.
func (l *lender) awaitMatches(table join.Built) error {
	unmatched := func(_ uint64, rows []uint32) bool {
		return table.Matched != nil && slices.ContainsFunc(rows, func(row uint32) bool { return !table.Matched(row) })
	}
	for hash, rows := range l.rows {
		if l.looks < matchLooks && unmatched(hash, rows) {
			l.looks++
			blocked := l.pause.Wait(wait.Peers)
			time.AfterFunc(matchPause, l.pause.Notify)
			return blocked
		}
	}
	maps.DeleteFunc(l.rows, unmatched)
	return nil
}

// scan looks at the table's next rows, and gives up the keys that have too many.
func (l *lender) scan(table join.Built) {
	all := &vector.Batch{Rows: table.Rows.Rows}
	for _, key := range l.skew.Keys {
		all.Columns = append(all.Columns, table.Keys[key])
	}
	if l.keys == nil {
		l.keys = vector.NewBatch(all.Types())
	}
	l.keys.Slice(all, l.scanned, min(all.Rows-l.scanned, vector.MaxRows))
	for i, hash := range l.hasher.Hash(l.keys.Columns, l.keys.Rows) {
		if rows, asked := l.rows[hash]; asked {
			l.rows[hash] = append(rows, uint32(l.scanned+i))
		}
	}
	l.scanned += l.keys.Rows

	most := maxLentBytes / (table.Rows.Size()/int64(all.Rows) + 1) / int64(len(l.rows))
	for hash, rows := range l.rows {
		if int64(len(rows)) > most {
			delete(l.rows, hash)
		}
	}
}

func (l *lender) answer(table join.Built) error {
	granted := slices.Collect(maps.Keys(l.rows))
	table.Part.Count("hot_keys", int64(len(granted)))
	if len(granted) == 0 || l.moot {
		return sendHashes(l.grants, granted)
	}
	right := &vector.Batch{Columns: table.Rows.Columns[:l.columns], Rows: table.Rows.Rows}
	view, picked, writer := vector.NewBatch(right.Types()), vector.NewBatch(right.Types()), l.lent.NewWriter()
	defer view.Release()
	defer picked.Release()
	view.Slice(right, 0, right.Rows)
	for _, rows := range l.rows {
		table.Part.Count("rows_lent", int64(len(rows)))
		for some := range slices.Chunk(rows, vector.MaxRows) {
			picked.Select(view, some)
			if err := writer.Write(picked, nil); err != nil {
				return err
			}
		}
	}
	if err := writer.Flush(); err != nil {
		return err
	}
	return sendHashes(l.grants, granted)
}
