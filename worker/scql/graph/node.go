package graph

import (
	"cmp"
	"slices"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
)

// A node is an ExecNode on its way to being run. Its methods that read attributes keep
// the first fault in err, and return harmless values.
type node struct {
	*pb.ExecNode
	*Setting
	turn uint64
	run  action
	err  error

	// peers are the ranks of the parties to which it may talk.
	peers []int
	// elsewhere are the parameters whose tensors another party holds.
	elsewhere []string
	// anyOwner says that a private input lies with whichever party has it.
	anyOwner bool
}

// An action runs a node.
type action func(*step) error

func (n *node) compile() {
	op, ok := operators[n.OpType]
	if !ok {
		n.err = sqlerr.Unsupported("the operator %.100q", n.OpType)
		return
	}
	if n.err = checkForm(n.ExecNode, op.forms); n.err != nil {
		return
	}
	if n.touches(secret) {
		if n.withEveryone(); len(n.Parties) == 1 {
			n.fail("a job of one party has no secrets")
		}
	}
	n.run = op.compile(n)
}

func (n *node) fail(format string, args ...any) { n.refuse(malformed(format, args...)) }

func (n *node) refuse(err error) { n.err = cmp.Or(n.err, err) }

func (n *node) holds(parameter string) bool { return !slices.Contains(n.elsewhere, parameter) }

func (n *node) inputs(parameter string) []*pb.Tensor { return n.Inputs[parameter].GetTensors() }

func (n *node) outputs(parameter string) []*pb.Tensor { return n.Outputs[parameter].GetTensors() }

// touches reports whether any input or output has a status.
func (n *node) touches(wanted status) bool {
	for _, lists := range []map[string]*pb.TensorList{n.Inputs, n.Outputs} {
		for _, list := range lists {
			if slices.ContainsFunc(list.GetTensors(), func(t *pb.Tensor) bool { return statusOf(t) == wanted }) {
				return true
			}
		}
	}
	return false
}

func (n *node) withEveryone() {
	n.peers = nil
	for rank := range n.Parties {
		if rank != n.Self {
			n.peers = append(n.peers, rank)
		}
	}
}

// at says which party holds the tensors of some parameters.
func (n *node) at(rank int, parameters ...string) {
	if rank != n.Self {
		n.elsewhere = append(n.elsewhere, parameters...)
	}
}

// between makes a node one that two parties run, and returns the other.
func (n *node) between(a, b int) (peer int) {
	if n.Self != a && n.Self != b {
		n.fail("it is not for party %q to run", n.Parties[n.Self])
	}
	if peer = a + b - n.Self; a != b {
		n.peers = []int{peer}
	}
	return peer
}

// pair reads input_party_codes, which name the owners of a left and a right side.
func (n *node) pair(mayBeOne bool) (left, right, peer int) {
	ranks := n.ranks("input_party_codes", 2)
	if ranks[0] == ranks[1] && !mayBeOne {
		n.fail("input_party_codes must name two parties")
	}
	return ranks[0], ranks[1], n.between(ranks[0], ranks[1])
}

func (n *node) ranks(name string, count int) []int {
	ranks := make([]int, count)
	for i, code := range attribute(n, name, count, (*pb.Tensor).GetStringData) {
		if ranks[i] = slices.Index(n.Parties, code); ranks[i] < 0 {
			n.fail("%s names %.100q, which is no party of the job", name, code)
		}
	}
	return ranks
}

func attribute[T any](n *node, name string, count int, data func(*pb.Tensor) []T) []T {
	values := data(n.Attributes[name].GetT())
	if len(values) != count {
		n.fail("the attribute %s needs %d of type %T, and has %d", name, count, *new(T), len(values))
		return make([]T, count)
	}
	return values
}

func (n *node) text(name string) string { return attribute(n, name, 1, (*pb.Tensor).GetStringData)[0] }

func (n *node) flag(name string) bool { return attribute(n, name, 1, (*pb.Tensor).GetBoolData)[0] }

func (n *node) integer(name string, least, most int64) int64 {
	i := attribute(n, name, 1, (*pb.Tensor).GetInt64Data)[0]
	if i < least || i > most {
		n.fail("the attribute %s must be from %d to %d, not %d", name, least, most, i)
		return least
	}
	return i
}

func (n *node) percent() float64 {
	p := attribute(n, "percent", 1, (*pb.Tensor).GetDoubleData)[0]
	if inRange := p >= 0 && p <= 1; !inRange {
		n.fail("the attribute percent must be from 0 to 1, not %v", p)
	}
	return p
}

// need checks the declared types of an input.
func (n *node) need(parameter string, wanted ...class) {
	for _, t := range n.inputs(parameter) {
		if !slices.Contains(wanted, classOf(t.ElemType)) {
			n.refuse(sqlerr.New(sqlerr.DatatypeMismatch, "%s cannot take %v as %s", n.OpType, t.ElemType, parameter))
		}
	}
}
