package scql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
)

// A draft is a plan under construction, for all its parties.
type draft struct {
	nodes []*pb.ExecNode
	// runBy has the ranks that run each node; nil means all.
	runBy   [][]int
	tensors int
}

// The places of a tensor that are not a rank.
const (
	inSecret = -1
	inPublic = -2
)

type tensor struct {
	*pb.Tensor
	place int
}

// with holds a node's parameters (tensors, capitalised) and attributes.
type with map[string]any

var elemTypes = map[rune]pb.PrimitiveDataType{
	'I': pb.PrimitiveDataType_INT64, 'F': pb.PrimitiveDataType_FLOAT64, 'S': pb.PrimitiveDataType_STRING, 'B': pb.PrimitiveDataType_BOOL,
	'D': pb.PrimitiveDataType_DATETIME, 'T': pb.PrimitiveDataType_TIMESTAMP, 'i': pb.PrimitiveDataType_INT32, 'f': pb.PrimitiveDataType_FLOAT32,
}

// fresh returns a tensor for each letter of elemTypes.
func (d *draft) fresh(place int, letters string) (tensors []tensor) {
	status := pb.TensorStatus_TENSORSTATUS_PRIVATE
	switch place {
	case inSecret:
		status = pb.TensorStatus_TENSORSTATUS_SECRET
	case inPublic:
		status = pb.TensorStatus_TENSORSTATUS_PUBLIC
	}
	for _, letter := range letters {
		d.tensors++
		tensors = append(tensors, tensor{&pb.Tensor{
			Name: fmt.Sprint("t.", d.tensors), ElemType: elemTypes[letter], Annotation: &pb.TensorAnnotation{Status: status},
		}, place})
	}
	return tensors
}

func lettersOf(tensors ...tensor) (letters string) {
	for _, t := range tensors {
		for letter, elem := range elemTypes {
			if elem == t.ElemType {
				letters += string(letter)
			}
		}
	}
	return letters
}

func (d *draft) add(op string, runBy []int, in, out with) {
	n := &pb.ExecNode{
		NodeName: fmt.Sprint(op, ".", len(d.nodes)), OpType: op,
		Inputs: map[string]*pb.TensorList{}, Outputs: map[string]*pb.TensorList{}, Attributes: map[string]*pb.AttributeValue{},
	}
	for name, x := range in {
		if name[0] < 'a' {
			n.Inputs[name] = listOf(x)
		} else {
			n.Attributes[name] = &pb.AttributeValue{Value: &pb.AttributeValue_T{T: literal(x)}}
		}
	}
	for name, x := range out {
		n.Outputs[name] = listOf(x)
	}
	d.nodes, d.runBy = append(d.nodes, n), append(d.runBy, runBy)
}

func tensorsOf(x any) []tensor {
	if one, ok := x.(tensor); ok {
		return []tensor{one}
	}
	several, _ := x.([]tensor)
	return several
}

func listOf(x any) *pb.TensorList {
	list := &pb.TensorList{}
	for _, t := range tensorsOf(x) {
		list.Tensors = append(list.Tensors, t.Tensor)
	}
	return list
}

func literal(x any) *pb.Tensor {
	switch x := x.(type) {
	case int:
		return &pb.Tensor{ElemType: elemTypes['I'], Int64Data: []int64{int64(x)}}
	case float64:
		return &pb.Tensor{ElemType: elemTypes['F'], DoubleData: []float64{x}}
	case bool:
		return &pb.Tensor{ElemType: elemTypes['B'], BoolData: []bool{x}}
	case string:
		return &pb.Tensor{ElemType: elemTypes['S'], StringData: []string{x}}
	}
	return &pb.Tensor{ElemType: elemTypes['S'], StringData: x.([]string)}
}

func (d *draft) graph(rank int) *pb.SubGraph {
	pipeline := &pb.Pipeline{}
	graph := &pb.SubGraph{Nodes: map[string]*pb.ExecNode{}, Policy: &pb.SchedulingPolicy{Pipelines: []*pb.Pipeline{pipeline}}}
	for i, n := range d.nodes {
		subdag := &pb.SubDAG{}
		if d.runBy[i] == nil || slices.Contains(d.runBy[i], rank) {
			graph.Nodes[strconv.Itoa(i)] = proto.CloneOf(n)
			subdag.Jobs = []*pb.SubDAG_Job{{NodeIds: []string{strconv.Itoa(i)}}}
		}
		pipeline.Subdags = append(pipeline.Subdags, subdag)
	}
	return graph
}

// op adds a node whose output Out lies where its inputs do.
func (d *draft) op(op, letters string, in with) []tensor {
	place, runBy := inPublic, []int(nil)
	for _, x := range in {
		for _, t := range tensorsOf(x) {
			place = max(place, t.place)
		}
	}
	if place >= 0 {
		runBy = []int{place}
	}
	out := d.fresh(place, letters)
	d.add(op, runBy, in, with{"Out": out})
	return out
}

func (d *draft) sql(owner int, letters, sql string) []tensor {
	out := d.fresh(owner, letters)
	d.add("RunSQL", []int{owner}, with{"sql": sql}, with{"Out": out})
	return out
}

// rows makes columns from the rows of a VALUES list.
func (d *draft) rows(owner int, letters, values string) []tensor {
	if values == "" {
		return d.sql(owner, letters, "select "+strings.Repeat(",0", len(letters))[1:]+" limit 0")
	}
	return d.sql(owner, letters, "select * from (values "+values+") as v")
}

func (d *draft) constant(x any, like tensor) tensor {
	scalar := d.fresh(inPublic, lettersOf(tensor{Tensor: literal(x)}))
	d.add("Constant", nil, with{"scalar": x}, with{"Out": scalar})
	out, runBy := d.fresh(like.place, lettersOf(scalar...)), []int{like.place}
	if like.place < 0 {
		out, runBy = d.fresh(inPublic, lettersOf(scalar...)), nil
	}
	d.add("BroadcastTo", runBy, with{"In": scalar, "ShapeRefTensor": like}, with{"Out": out})
	return out[0]
}

// move gives tensors another place.
func (d *draft) move(to int, tensors ...tensor) (moved []tensor) {
	for _, t := range tensors {
		out := d.fresh(to, lettersOf(t))[0]
		switch {
		case t.place == to:
			out = t
		case to == inSecret:
			d.add("MakeShare", nil, with{"In": t}, with{"Out": out})
		case to == inPublic:
			d.add("MakePublic", nil, with{"In": t}, with{"Out": out})
		case t.place < 0:
			d.add("MakePrivate", nil, with{"In": t, "reveal_to": codes[to]}, with{"Out": out})
		default:
			d.add("Copy", []int{t.place, to}, with{"In": t, "input_party_codes": codes[t.place], "output_party_codes": codes[to]}, with{"Out": out})
		}
		moved = append(moved, out)
	}
	return moved
}

// sink adds a node whose outputs are the names of its columns.
func (d *draft) sink(op string, in with) {
	columns := tensorsOf(in["In"])
	names := d.fresh(columns[0].place, strings.Repeat("S", len(columns)))
	for i, name := range names {
		name.StringData = []string{fmt.Sprint("c", i)}
	}
	d.add(op, []int{columns[0].place}, in, with{"Out": names})
}

// publish has alice publish each tensor by itself, so their lengths may differ.
func (d *draft) publish(tensors ...tensor) *draft {
	for _, t := range d.move(alice, tensors...) {
		d.sink("Publish", with{"In": t})
	}
	return d
}

// join returns the columns of a private join of two relations on their first columns.
func (d *draft) join(kind, algorithm int, left, right []tensor) []tensor {
	l, r := left[0].place, right[0].place
	leftIndex, rightIndex := d.fresh(l, "I"), d.fresh(r, "I")
	d.add("Join", []int{l, r}, with{
		"Left": left[0], "Right": right[0], "input_party_codes": []string{codes[l], codes[r]}, "join_type": kind, "psi_algorithm": algorithm,
	}, with{"LeftJoinIndex": leftIndex, "RightJoinIndex": rightIndex})
	return slices.Concat(d.op("FilterByIndex", lettersOf(left...), with{"RowsIndexFilter": leftIndex, "Data": left}),
		d.op("FilterByIndex", lettersOf(right...), with{"RowsIndexFilter": rightIndex, "Data": right}))
}

func (d *draft) sorted(keys int, columns []tensor) []tensor {
	return d.op("Sort", lettersOf(columns...), with{"Key": columns[:keys], "In": columns, "reverse": false})
}

// group returns the inputs GroupId and GroupNum, with more added.
func (d *draft) group(key tensor, more with) with {
	out := d.fresh(key.place, "II")
	d.add("Group", []int{key.place}, with{"Key": key}, with{"GroupId": out[0], "GroupNum": out[1]})
	more["GroupId"], more["GroupNum"] = out[0], out[1]
	return more
}

func (d *draft) marks(keys ...tensor) tensor {
	out := d.fresh(inSecret, "B")[0]
	d.add("ObliviousGroupMark", nil, with{"Key": keys}, with{"Group": out})
	return out
}

// lastOfGroups keeps the marked rows, in an order that nobody knows.
func (d *draft) lastOfGroups(marks tensor, columns []tensor) []tensor {
	shuffled := d.op("Shuffle", "B"+lettersOf(columns...), with{"In": append([]tensor{marks}, columns...)})
	return d.op("Filter", lettersOf(columns...), with{"Filter": d.move(inPublic, shuffled[0]), "In": shuffled[1:]})
}
