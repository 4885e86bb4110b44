package operators

import (
	"encoding/binary"
	"slices"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/join"
	"github.com/querndb/quern/operators/pipeline"
)

// maxLentBytes bounds the right rows that one owner lends, which are sent without credit.
const maxLentBytes = 8 << 20

// hotJoin returns the second join of a plan.Skew: of the Hot edge with the Lent one.
// Its figures add to those of node.
func (c *compiler) hotJoin(node *plan.Node, op *plan.Join) (*pipeline.Stream, error) {
	second := *op
	second.RuntimeFilters, second.Skew = nil, nil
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
	asks         cluster.Inlet
	reader       cluster.BlockReader
	grants, lent cluster.Outlet

	// rows has, once an ask has come, the table's rows so far of each asked key of ours.
	rows    map[uint64][]uint32
	scanned int
	hasher  exchange.Hasher
	keys    *vector.Batch
}

func (c *compiler) newLender(node *plan.Node, skew *plan.Skew) *lender {
	edges := c.instance.Exchange
	asks := edges.Inlet(skew.Asks)
	return &lender{
		skew: skew, index: c.instance.Index, count: c.instance.Count, columns: len(node.Inputs[1].Columns()),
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
	defer l.lent.Finish()
	return l.answer(table)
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
	if len(l.rows) == 0 {
		l.grants.Finish()
		return nil
	}
	right := &vector.Batch{Columns: table.Rows.Columns[:l.columns], Rows: table.Rows.Rows}
	view, picked, writer := vector.NewBatch(right.Types()), vector.NewBatch(right.Types()), l.lent.NewWriter()
	defer view.Release()
	defer picked.Release()
	view.Slice(right, 0, right.Rows)
	var granted []uint64
	for hash, rows := range l.rows {
		granted = append(granted, hash)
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
	table.Part.Count("hot_keys", int64(len(granted)))
	return sendHashes(l.grants, granted)
}

// sendHashes sends a list as an edge's only row.
func sendHashes(outlet cluster.Outlet, hashes []uint64) error {
	var data []byte
	for _, hash := range hashes {
		data = binary.LittleEndian.AppendUint64(data, hash)
	}
	return sendOnly(outlet, data)
}

// receiveHashes returns some sender's list, or nil after the last.
func receiveHashes(reader cluster.BlockReader) ([]uint64, error) {
	b, err := reader.Next()
	if b == nil {
		return nil, err
	}
	data := []byte(b.Columns[0].Peek(0).Str())
	if b.Rows != 1 || len(data) == 0 || len(data)%8 != 0 || len(data) > 8*windowSamples {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "malformed list of hot keys, of %d bytes", len(data))
	}
	var hashes []uint64
	for word := range slices.Chunk(data, 8) {
		hashes = append(hashes, binary.LittleEndian.Uint64(word))
	}
	return hashes, nil
}
