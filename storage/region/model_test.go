package region

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

// In these tests a row is one number, kept in Rows.Data or Segment.Summary.

func pack(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, uint64(v))
	}
	return data
}

func rowsWith(values ...int64) *cluster.Rows {
	return &cluster.Rows{Count: len(values), Data: pack(values...)}
}

type row struct {
	value, number, weight int64
	commit                plan.Commit
}

func rowsIn(view *View) (rows []row) {
	for _, run := range view.Runs {
		var data []byte
		if run.Rows != nil {
			data = run.Rows.Data
		} else {
			data = run.Segment.Summary
		}
		for offset := range run.Count {
			if _, only := slices.BinarySearch(run.Only, offset); !run.Omit.Has(offset) && (only || run.Only == nil) {
				rows = append(rows, row{int64(binary.LittleEndian.Uint64(data[8*offset:])), run.First + offset, run.Weight, run.Commit})
			}
		}
	}
	return rows
}

func valuesOf(rows []row) (values []int64) {
	for _, r := range rows {
		values = append(values, r.value)
	}
	slices.Sort(values)
	return values
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func marshal(t testing.TB, message proto.Message) []byte {
	t.Helper()
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	must(t, err)
	return data
}

func newMachine() *dataMachine { return newDataMachine(newPins(nil, nil), new(wait.Signal)) }

func apply(t testing.TB, m *dataMachine, command proto.Message) (refusal error) {
	t.Helper()
	refusal, unreadable := m.Apply(marshal(t, command))
	must(t, unreadable)
	return refusal
}

func statementID(n int) plan.StatementID { return plan.StatementID(fmt.Sprintf("%016x-%016x", 1, n)) }

func seeds(quick int) uint64 {
	if os.Getenv("QUERN_SOAK") != "" {
		return uint64(50 * quick)
	}
	return uint64(quick)
}

const modelTables = 3

// A life is when a value was in its table: from born, and until died if that is not 0.
type life struct {
	table      plan.TableID
	born, died plan.Commit
}

func (l life) at(commit plan.Commit) bool {
	return l.born <= commit && (l.died == 0 || l.died > commit)
}

// A pending statement has been staged. The model needs only its values.
type pending struct {
	id       plan.StatementID
	pieces   []*cluster.Piece
	inserted map[int64]plan.TableID
}

// A world plays the coordinator to two machines, one of which is often restored from its
// snapshot, and keeps a model that knows nothing of runs.
type world struct {
	*testing.T
	*rand.Rand
	machines [2]*dataMachine
	lives    map[int64]life
	open     []*pending
	serial   int64
	commit   plan.Commit
	horizon  plan.Commit
	held     map[plan.TableID]plan.Commit
	tooOld   int
}

func (w *world) send(command proto.Message) {
	for range 1 + w.IntN(2) {
		for _, m := range w.machines {
			must(w, apply(w, m, command))
		}
	}
}

func (w *world) next() int64 {
	w.serial++
	return w.serial
}

func (w *world) table() plan.TableID { return plan.TableID(1 + w.IntN(modelTables)) }

func (w *world) begin() *pending {
	return &pending{id: statementID(int(w.next())), inserted: map[int64]plan.TableID{}}
}

func (w *world) stage(p *pending, piece cluster.Piece) {
	piece.Statement, piece.ID, piece.Region = p.id, uint64(len(p.pieces)), 1
	p.pieces = append(p.pieces, &piece)
	w.send(stageCommand(&piece))
}

func (w *world) segment(values []int64) *cluster.Segment {
	return &cluster.Segment{Container: w.next(), Block: 1, Rows: int64(len(values)), Bytes: 10, Summary: pack(values...)}
}

func (w *world) insert(p *pending) {
	piece := cluster.Piece{Table: w.table()}
	values := make([]int64, 1+w.IntN([]int{3, 150}[w.IntN(2)]))
	for i := range values {
		values[i] = w.next()
		p.inserted[values[i]] = piece.Table
	}
	if w.IntN(2) == 0 {
		piece.Rows = rowsWith(values...)
	} else {
		piece.Segment = w.segment(values)
	}
	w.stage(p, piece)
}

func (w *world) read(native plan.Native) []row {
	view, err := w.machines[0].read(&native)
	must(w, err)
	defer view.Release()
	return rowsIn(view)
}

// decide commits a statement, after the model has been told of its deletions.
func (w *world) decide(p *pending, cleared ...plan.TableID) {
	w.commit++
	for value, l := range w.lives {
		if l.died == 0 && slices.Contains(cleared, l.table) {
			w.lives[value] = life{l.table, l.born, w.commit}
		}
	}
	for value, table := range p.inserted {
		w.lives[value] = life{table: table, born: w.commit}
	}
	w.send(decideCommand(&cluster.Verdicts{Region: 1, Commits: []cluster.Verdict{{Commit: w.commit, Statement: p.id, Cleared: cleared}}}))
	if len(p.pieces) > 0 && w.IntN(5) == 0 {
		w.send(stageCommand(p.pieces[0])) // a repeat that comes late
	}
}

func (w *world) update(table plan.TableID) {
	p, share := w.begin(), w.Float64()*1.2
	var numbers [2][]int64
	for _, r := range w.read(plan.Native{ID: table, At: w.commit}) {
		if w.Float64() < share*share {
			driver := w.IntN(2)
			numbers[driver] = append(numbers[driver], r.number)
			w.lives[r.value] = life{table, w.lives[r.value].born, w.commit + 1}
		}
	}
	for _, deleted := range numbers {
		if deleted != nil {
			w.stage(p, cluster.Piece{Table: table, Deleted: deleted})
		}
	}
	if w.IntN(2) == 0 {
		w.insert(p)
	}
	w.decide(p)
}

// rewrite sometimes lets a deletion or another rewrite overtake it, which must void it.
func (w *world) rewrite(table plan.TableID) {
	parts := &plan.Parts{Region: 1, MemoryThrough: plan.Commit(w.Int64N(int64(w.commit) + 1))}
	for _, segment := range w.machines[0].survey([]plan.TableID{table})[0].Segments {
		if w.IntN(2) == 0 {
			parts.Segments = append(parts.Segments, segment.First)
		}
	}
	p := w.begin()
	w.stage(p, cluster.Piece{Table: table, Replaces: parts})
	for values := range slices.Chunk(valuesOf(w.read(plan.Native{ID: table, At: w.commit, Only: parts})), 200) {
		w.stage(p, cluster.Piece{Table: table, Segment: w.segment(values)})
	}
	switch w.IntN(8) {
	case 0:
		w.update(table)
	case 1:
		w.rewrite(table)
	}
	w.decide(p)
}

func (w *world) advance() {
	old := maps.Clone(w.held)
	w.held = map[plan.TableID]plan.Commit{}
	for table := range plan.TableID(modelTables + 1) {
		if hold, ok := old[table]; w.IntN(3) > 0 {
			if !ok {
				hold = w.horizon
			}
			w.held[table] = min(hold+plan.Commit(w.IntN(3)), w.commit)
		}
	}
	w.horizon += plan.Commit(w.Int64N(int64(w.commit-w.horizon) + 1))
	floor := statementID(int(w.serial) + 1)
	if len(w.open) > 0 {
		floor = w.open[0].id
	}
	w.send(decideCommand(&cluster.Verdicts{Region: 1, Floor: floor, Horizon: w.horizon, Held: w.held}))
}

func (w *world) step() {
	switch n := w.IntN(20); {
	case n < 4 || len(w.open) == 0:
		w.open = append(w.open, w.begin())
		w.insert(w.open[len(w.open)-1])
	case n < 6:
		w.insert(w.open[w.IntN(len(w.open))])
	case n < 10:
		i := w.IntN(len(w.open))
		p := w.open[i]
		w.open = slices.Delete(w.open, i, i+1)
		switch w.IntN(10) {
		case 0: // it crashed, and is left to the floor
		case 1:
			w.send(decideCommand(&cluster.Verdicts{Region: 1, Rollbacks: []plan.StatementID{p.id}}))
		case 2:
			w.decide(p, w.table())
		default:
			w.decide(p)
		}
	case n < 13:
		w.update(w.table())
	case n < 15:
		w.rewrite(w.table())
	case n < 16:
		w.commit++ // it reached only other regions
	case n < 18:
		w.advance()
	default:
		restored := newMachine()
		must(w, restored.Restore(marshal(w, w.machines[1].Snapshot())))
		w.machines[1] = restored
	}
}

func (w *world) expect(native plan.Native) (rows []row) {
	for value, l := range w.lives {
		switch {
		case l.table != native.ID:
		case !native.Changes:
			if l.at(native.At) {
				rows = append(rows, row{value: value, weight: 1})
			}
		default:
			if native.Since < l.born && l.born <= native.At {
				rows = append(rows, row{value: value, weight: 1, commit: l.born})
			}
			if native.Since < l.died && l.died <= native.At {
				rows = append(rows, row{value: value, weight: -1, commit: l.died})
			}
		}
	}
	return rows
}

// check makes a read at any commit. One behind the horizon may fail, but never be wrong.
func (w *world) check() {
	native := plan.Native{ID: w.table(), At: max(0, w.commit-plan.Commit(w.IntN(12))), Changes: w.IntN(2) == 0}
	native.Since = max(0, native.At-plan.Commit(w.IntN(12)))
	kept, held := w.held[native.ID]
	if !held {
		kept = w.horizon
	}
	want := map[row]int{}
	for _, r := range w.expect(native) {
		want[r]++
	}
	for i, m := range w.machines {
		view, err := m.read(&native)
		if sqlerr.CodeOf(err) == sqlerr.SnapshotTooOld && oldest(&native) < kept {
			w.tooOld++
			continue
		}
		must(w, err)
		got := map[row]int{}
		for _, r := range rowsIn(view) {
			if r.number = 0; !native.Changes {
				r.commit = 0
			}
			got[r]++
		}
		view.Release()
		if !maps.Equal(got, want) || slices.ContainsFunc(view.Runs, func(r Run) bool { return r.Wanted() == 0 }) {
			w.Fatalf("machine %d, %+v: got %d rows, and want %d", i, native, len(got), len(want))
		}
	}
}

func TestTheStateMachineAgreesWithAModel(t *testing.T) {
	tooOld := 0
	for seed := range seeds(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 9)), machines: [2]*dataMachine{newMachine(), newMachine()}, lives: map[int64]life{}}
			for range 200 {
				w.step()
				w.check()
				a, b := w.machines[0], w.machines[1]
				if !slices.Equal(marshal(t, a.Snapshot()), marshal(t, b.Snapshot())) || a.usage() != b.usage() || !maps.Equal(a.state.containers, b.state.containers) {
					t.Fatal("the restored machine differs")
				}
			}
			w.decide(w.begin(), 1, 2, 3)
			w.send(decideCommand(&cluster.Verdicts{Region: 1, Floor: "z", Horizon: w.commit}))
			for _, m := range w.machines {
				if s := m.state; s.usage != (usage{}) || len(s.containers)+len(s.staged)+len(s.aging)+len(s.detained)+len(m.pins.counts) > 0 {
					t.Fatalf("with every table cleared, this is left: %+v", s)
				}
			}
			tooOld += w.tooOld
		})
	}
	if tooOld == 0 {
		t.Error("nothing was ever reclaimed")
	}
}
