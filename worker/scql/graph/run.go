package graph

import (
	"cmp"
	"context"
	"errors"
	"time"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/scheduler"
	"github.com/querndb/quern/worker"
)

// A Mesh carries ordered messages to and from each other party, by rank.
type Mesh interface {
	Send(to int, message []byte) error
	Recv(from int) ([]byte, error)
}

// Resources are what a plan runs on.
type Resources struct {
	Job  *worker.Job
	Mesh Mesh
	// Salt is fresh for the job, and the same at every party.
	Salt []byte
	// OnStage is told of each node as it begins.
	OnStage func(index int, name, operator string)
}

// A Result is what a plan published or wrote at this party.
type Result struct {
	// Columns stay charged to the job.
	Columns     []*pb.Tensor
	RowsWritten int64
}

// A run is one party's state as it walks its plan. It is the mpc.Network and the mpc.Host
// of its protocols.
type run struct {
	Resources
	plan    *Plan
	began   time.Time
	memory  *memory.Account
	session *share.Session
	tensors map[string]*value
	// known has the strings that this party has hashed, by their hashes.
	known  map[int64]string
	result Result
}

// Run runs the nodes in order. It needs no barriers, since each link keeps its order.
func (p *Plan) Run(resources Resources) (_ Result, err error) {
	defer scheduler.Recover(&err)
	r := &run{
		Resources: resources, plan: p, began: time.Now(), memory: resources.Job.Memory().Child("tensors"),
		tensors: map[string]*value{}, known: map[int64]string{},
	}
	defer r.memory.Close()
	if len(p.Parties) > 1 {
		r.session = share.NewSession(r, r)
		defer r.session.Close()
	}
	ctx := r.Job.Context()
	for i, n := range p.nodes {
		r.OnStage(i, n.NodeName, n.OpType)
		err := r.runNode(i, n)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if errors.Is(err, mpc.ErrProtocol) {
			err = sqlerr.New(sqlerr.ProtocolViolation, "%w", err)
		}
		if err != nil {
			return Result{}, n.blame(err)
		}
	}
	return r.result, nil
}

func (r *run) runNode(index int, n *node) (err error) {
	s := &step{run: r, node: n, scratch: r.memory.Child("node"), made: map[string]*value{}}
	s.span = telemetry.StartStage(r.Job.Context(), n.OpType, n.NodeName)
	defer func() { s.span.End(err) }()
	err = n.run(s)
	s.scratch.Close()
	if r.session != nil {
		err = cmp.Or(r.session.Err(), err)
	}
	if err != nil {
		return err
	}
	for _, list := range n.Inputs {
		for _, t := range list.GetTensors() {
			if v := r.tensors[t.Name]; v != nil && r.plan.lastUse[t.Name] == index {
				r.memory.Release(v.size())
				delete(r.tensors, t.Name)
			}
		}
	}
	for name, v := range s.made {
		if _, used := r.plan.lastUse[name]; used {
			r.tensors[name] = v
			err = cmp.Or(err, r.memory.Reserve(v.size()))
		}
	}
	return err
}

func (r *run) Rank() int { return r.plan.Self }

func (r *run) Parties() int { return len(r.plan.Parties) }

func (r *run) Link(rank int) mpc.Link { return peerLink{r.Mesh, rank} }

func (r *run) Compute(tasks int, work func(int)) error {
	return r.Job.InParallel(tasks, func(task int) error {
		work(task)
		return nil
	})
}

func (r *run) Reserve(bytes int64) error { return r.memory.Reserve(bytes) }

func (r *run) Release(bytes int64) { r.memory.Release(bytes) }

type peerLink struct {
	mesh Mesh
	rank int
}

func (l peerLink) Send(message []byte) error { return l.mesh.Send(l.rank, message) }

func (l peerLink) Recv() ([]byte, error) { return l.mesh.Recv(l.rank) }

// A step is one node being run.
type step struct {
	*run
	node *node
	span telemetry.Span
	// scratch holds what the node builds, until its outputs are counted in its place.
	scratch *memory.Account
	made    map[string]*value
}

// all returns the values of some inputs, one after another; nil for one that is elsewhere.
func (s *step) all(parameters ...string) (values []*value) {
	for _, parameter := range parameters {
		for _, t := range s.node.inputs(parameter) {
			values = append(values, s.tensors[t.Name])
		}
	}
	return values
}

func (s *step) one(parameter string) *value { return s.all(parameter)[0] }

// set gives an output its values. One of a narrower class than declared is widened; one of a
// wider class is kept, rather than lose something.
func (s *step) set(parameter string, values ...*value) (err error) {
	for i, t := range s.node.outputs(parameter) {
		if i >= len(values) {
			return sqlerr.New(sqlerr.Internal, "%s lacks a value", parameter)
		}
		v, declared := values[i], classOf(t.ElemType)
		if (v.class() == texts) != (declared == texts) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "it gives %v where the plan declares %v", v.elem, t.ElemType)
		} else if v.isHashes() && statusOf(t) == private {
			return errHashes
		}
		if v.class() <= declared {
			if v, err = s.widen(v, declared); err != nil {
				return err
			}
			v = &value{elem: t.ElemType, column: v.column, shares: v.shares}
		}
		s.made[t.Name] = v
	}
	return nil
}

// each sets an output from the values of an input, one by one. Plain values are charged for
// as they are built, and secret ones here.
func (s *step) each(input, output string, f func(*value) (*value, error)) (err error) {
	values := s.all(input)
	for i, v := range values {
		if values[i], err = f(v); err == nil && values[i].isSecret() {
			err = s.scratch.Reserve(values[i].size())
		}
		if err != nil {
			return err
		}
	}
	return s.set(output, values...)
}

// inBatches calls f on the scheduler for each run of rows, in order.
func (s *step) inBatches(rows int, f func(from, n int) error) error {
	return s.Job.InOrder((rows+vector.MaxRows-1)/vector.MaxRows, func(i int) error {
		from := i * vector.MaxRows
		return f(from, min(vector.MaxRows, rows-from))
	})
}

// build has fill append rows to the empty out, a batch at a time, and accounts for them.
func (s *step) build(out *vector.Vector, rows int, fill func(from, n int) error) error {
	if err := checkRows(rows); err != nil {
		return err
	}
	held := memory.Reservation{Account: s.scratch}
	if err := held.Resize(int64(rows) * int64(out.Layout().Width())); err != nil {
		return err
	}
	out.Reserve(rows)
	return s.inBatches(rows, func(from, n int) error { return cmp.Or(fill(from, n), held.Resize(out.Size())) })
}
