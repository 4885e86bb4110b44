// Package graph checks and runs one party's part of an SCQL plan. It is not a supported API.
//
// A tensor is private (a column at one party), public (the same column at all) or secret
// (a share at each). Operators on the first two kinds are queries or kernels of the engine;
// those on the third are the protocols of internal/mpc.
package graph

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/storage"
)

const (
	// MaxNodes bounds the nodes of one party's graph.
	MaxNodes = 1 << 16
	// MaxTensors bounds the tensors in one parameter of a node.
	MaxTensors = 1024
)

// An Offer is what a party lets plans read and write.
type Offer struct {
	// Tables are by DB.TABLE, in lower case.
	Tables map[string]Table
	// TablesDir holds the tables that have no paths.
	TablesDir string
	// DumpDir is where DumpFile may write; "" means nowhere.
	DumpDir string
}

// A Table is some files that a party offers, or else a relation.
type Table struct {
	storage.Spec
	Writable bool
	// Relation, if it has a Name, is in the coordinator's catalog, and is read as User.
	Relation planner.Name
	User     string
}

// A Setting is what a graph is compiled for.
type Setting struct {
	// Parties are the codes by rank, and Self is this party's rank.
	Parties []string
	Self    int
	// Zone is added to the times that leave the job.
	Zone  time.Duration
	Offer Offer
}

// A Plan is a graph that has been checked. It is immutable.
type Plan struct {
	Setting
	nodes []*node // in the order in which they run
	// lastUse is the index of the last node that reads each tensor.
	lastUse map[string]int
}

// Compile finds every fault of a graph that shows without data or peers.
func Compile(graph *pb.SubGraph, setting Setting) (*Plan, error) {
	if graph.GetPolicy() == nil {
		return nil, malformed("the request has no graph, or the graph no policy")
	} else if len(graph.Nodes) > MaxNodes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the graph has more than %d nodes", MaxNodes)
	}
	c := compiler{Plan: &Plan{Setting: setting, lastUse: map[string]int{}}, graph: graph, scheduled: map[string]bool{}, made: map[string]*pb.Tensor{}}
	for _, pipeline := range graph.Policy.Pipelines {
		for _, subdag := range pipeline.Subdags {
			for _, job := range subdag.Jobs {
				for _, id := range job.NodeIds {
					if err := c.add(id); err != nil {
						return nil, err
					}
				}
			}
			c.turn++
		}
	}
	for id := range graph.Nodes {
		if !c.scheduled[id] {
			return nil, malformed("the policy never runs node %q", id)
		}
	}
	return c.Plan, nil
}

func malformed(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...)
}

type compiler struct {
	*Plan
	graph     *pb.SubGraph
	turn      uint64
	scheduled map[string]bool
	// made are the tensors that this party holds by now.
	made map[string]*pb.Tensor
}

func (c *compiler) add(id string) error {
	described := c.graph.Nodes[id]
	if described == nil || c.scheduled[id] {
		return malformed("the policy runs node %q twice, or the graph lacks it", id)
	}
	c.scheduled[id] = true
	n := &node{ExecNode: described, Setting: &c.Setting, turn: c.turn}
	if n.compile(); n.err == nil {
		c.connect(n)
	}
	if n.err != nil {
		return n.blame(n.err)
	}
	c.nodes = append(c.nodes, n)
	return nil
}

// connect checks that a node's inputs will be there, and notes its outputs.
func (c *compiler) connect(n *node) {
	for parameter, list := range n.Inputs {
		for _, t := range list.GetTensors() {
			switch made := c.made[t.Name]; {
			case !n.holds(parameter), made == nil && n.anyOwner:
			case made == nil:
				n.fail("no earlier node gives this party the tensor %q", t.Name)
			case statusOf(made) != statusOf(t) || made.ElemType != t.ElemType:
				n.fail("the tensor %q was made with another type or status", t.Name)
			default:
				c.lastUse[t.Name] = len(c.nodes)
			}
		}
	}
	for parameter, list := range n.Outputs {
		for _, t := range list.GetTensors() {
			if c.made[t.Name] != nil {
				n.fail("the tensor %q is made twice", t.Name)
			} else if n.holds(parameter) {
				c.made[t.Name] = t
			}
		}
	}
}

// Stages returns the number of nodes.
func (p *Plan) Stages() int { return len(p.nodes) }

// JointNodes returns a digest of each node in which this party talks to another, and of its
// turn. If two parties' digests agree, neither will wait for what the other never sends.
func (p *Plan) JointNodes(peer int) (digests [][]byte) {
	for _, n := range p.nodes {
		if slices.Contains(n.peers, peer) {
			encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(n.ExecNode) // it was decoded, so it encodes
			digest := sha256.Sum256(binary.BigEndian.AppendUint64(encoded, n.turn))
			digests = append(digests, digest[:])
		}
	}
	return digests
}

// blame adds the node to an error.
func (n *node) blame(err error) error {
	return sqlerr.From(fmt.Errorf("node %.100q: %w", n.NodeName, err))
}
