package graph

import (
	"cmp"
	"strings"

	pb "github.com/querndb/quern/idl/scql"
)

// A status is a TensorStatus, by its letter in a form.
type status byte

const (
	private status = 'P'
	secret  status = 'S'
	public  status = 'U'
)

func statusOf(t *pb.Tensor) status {
	switch t.GetAnnotation().GetStatus() {
	case pb.TensorStatus_TENSORSTATUS_PRIVATE:
		return private
	case pb.TensorStatus_TENSORSTATUS_SECRET:
		return secret
	case pb.TensorStatus_TENSORSTATUS_PUBLIC:
		return public
	default:
		return '?'
	}
}

// checkForm checks a node's parameters against an operator's forms, which are written as
//
//	Filter:PU In+:P > Out=In:P | Filter:U In+:S > Out=In:S
//
// The inputs come before ">", and alternatives are separated by "|". A parameter has one
// tensor unless its name is followed by "?" (at most one), "+" (at least one), "*" (any
// number) or "=Input" (as many as that has). After the colon are the statuses it allows.
func checkForm(n *pb.ExecNode, forms string) (fault error) {
	for form := range strings.SplitSeq(forms, "|") {
		inputs, outputs, _ := strings.Cut(form, ">")
		err := cmp.Or(checkParameters(n, n.Inputs, inputs), checkParameters(n, n.Outputs, outputs))
		if err == nil {
			return nil
		}
		fault = cmp.Or(fault, err)
	}
	return malformed("%v; %s takes %s", fault, n.OpType, forms)
}

func checkParameters(n *pb.ExecNode, lists map[string]*pb.TensorList, form string) error {
	known := map[string]bool{}
	for parameter := range strings.FieldsSeq(form) {
		head, allowed, _ := strings.Cut(parameter, ":")
		name, least, most := arity(n, head)
		known[name] = true
		tensors := lists[name].GetTensors()
		if len(tensors) < least || len(tensors) > most {
			return malformed("%s has %d tensors", name, len(tensors))
		}
		for _, t := range tensors {
			switch {
			case t.Name == "" || classOf(t.ElemType) == noClass:
				return malformed("a tensor of %s has no name or no type", name)
			case strings.IndexByte(allowed, byte(statusOf(t))) < 0:
				return malformed("a tensor of %s is %v", name, t.GetAnnotation().GetStatus())
			}
		}
	}
	for name := range lists {
		if !known[name] {
			return malformed("there is no parameter %.100q", name)
		}
	}
	return nil
}

func arity(n *pb.ExecNode, head string) (name string, least, most int) {
	if name, twin, ok := strings.Cut(head, "="); ok {
		count := len(n.Inputs[twin].GetTensors())
		return name, count, count
	}
	switch name = head[:len(head)-1]; head[len(name)] {
	case '?':
		return name, 0, 1
	case '+':
		return name, 1, MaxTensors
	case '*':
		return name, 0, MaxTensors
	}
	return head, 1, 1
}
