// Package codec converts instances and reports to and from their protobuf forms, which
// idl/plan.proto and idl/coordinator.proto describe.
package codec

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// Version is the format of instances that this build writes and reads.
const Version = 1

// Limits on an encoded instance.
const (
	MaxBytes = 128 << 20
	// MaxDepth bounds the nesting of nodes, expressions and types, taken together.
	MaxDepth = 20_000
)

// MarshalInstance returns the body of a TFragmentInstance. It leaves out what only the
// planner needs: a table's files and statistics.
func MarshalInstance(instance *cluster.Instance) ([]byte, error) {
	e := new(encoder)
	message := e.instance(instance)
	if e.err != nil {
		return nil, e.err
	}
	body, err := proto.Marshal(message)
	if err == nil && len(body) > MaxBytes {
		err = errTooLarge(len(body))
	}
	return body, err
}

// UnmarshalInstance reads a body from anywhere, and checks that it is a well-formed plan.
func UnmarshalInstance(body []byte) (*cluster.Instance, error) {
	if len(body) > MaxBytes {
		return nil, errTooLarge(len(body))
	}
	instance, err := unmarshal(body)
	if err != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "malformed fragment instance: %v", err)
	}
	return instance, nil
}

func unmarshal(body []byte) (*cluster.Instance, error) {
	var message pb.Instance
	if err := (proto.UnmarshalOptions{RecursionLimit: MaxDepth, DiscardUnknown: true}).Unmarshal(body, &message); err != nil {
		return nil, err
	}
	if message.Version != Version {
		return nil, fmt.Errorf("its format is version %d, and this worker reads version %d", message.Version, Version)
	}
	if hasUnknownFields(body, &message) {
		return nil, errors.New("it has a field that this worker does not know")
	}
	d := new(decoder)
	instance := d.instance(&message)
	if d.err != nil {
		return nil, d.err
	}
	if err := instance.Fragment.Validate(); err != nil {
		return nil, err
	}
	return instance, errors.Join(instance.CheckPeers(), checkSplits(instance))
}

// hasUnknownFields compares sizes, which is far quicker than a walk by reflection. The
// known part may also be smaller than body because that spells out a default.
func hasUnknownFields(body []byte, known *pb.Instance) bool {
	size := proto.Size(known)
	if size == len(body) {
		return false
	}
	var whole pb.Instance
	return proto.UnmarshalOptions{RecursionLimit: MaxDepth}.Unmarshal(body, &whole) != nil || proto.Size(&whole) != size
}

func errTooLarge(bytes int) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a fragment instance takes %d MiB, and the limit is %d MiB", bytes>>20, MaxBytes>>20)
}

// An encoder remembers the first thing that it could not encode.
type encoder struct{ err error }

// A decoder remembers the first thing that was wrong, and goes on with zero values.
type decoder struct{ err error }

func (d *decoder) require(ok bool, complaint string) {
	if !ok && d.err == nil {
		d.err = errors.New(complaint)
	}
}

// enum checks that n is from 0 to last.
func enum[T ~uint8, N ~int32](d *decoder, n N, last T) T {
	if n < 0 || n > N(last) {
		d.require(false, fmt.Sprintf("%d is not a known %T", n, n))
		return 0
	}
	return T(n)
}

// each converts a list, keeping an empty one nil.
func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, x := range list {
		converted[i] = convert(x)
	}
	return converted
}

func numbers[To, From ~int | ~int32 | ~int64](list []From) []To {
	return each(list, func(n From) To { return To(n) })
}
