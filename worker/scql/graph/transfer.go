package graph

import (
	"cmp"
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

func compileCopy(n *node) action {
	from, to := n.ranks("input_party_codes", 1)[0], n.ranks("output_party_codes", 1)[0]
	n.between(from, to)
	n.at(from, "In")
	n.at(to, "Out")
	return func(s *step) error {
		switch {
		case from == to:
			return s.set("Out", s.one("In"))
		case n.Self == from:
			return s.sendValue(to, s.one("In"))
		}
		v, err := s.recvValue(from)
		if err != nil {
			return err
		}
		return s.set("Out", v)
	}
}

func (s *step) sendNumber(to int, number int) error {
	return s.Mesh.Send(to, binary.AppendUvarint(nil, uint64(number)))
}

// recvNumber returns a number that is small enough to count rows.
func (s *step) recvNumber(from int) (int, error) {
	message, err := s.Mesh.Recv(from)
	if err != nil {
		return 0, err
	}
	number, size := binary.Uvarint(message)
	if size <= 0 || size != len(message) || checkRows(int(number)) != nil {
		return 0, s.badMessage(from)
	}
	return int(number), nil
}

func (s *step) badMessage(from int) error {
	return sqlerr.New(sqlerr.ProtocolViolation, "party %q sent a malformed message", s.plan.Parties[from])
}

// sendValue sends a plain value in the clear: its type, its length, and a Tensor for each batch.
func (s *step) sendValue(to int, v *value) error {
	err := cmp.Or(s.sendNumber(to, int(v.elem)), s.sendNumber(to, v.rows()))
	for from := 0; from < v.rows() && err == nil; from += vector.MaxRows {
		var message []byte
		err = s.Job.InOrder(1, func(int) (err error) {
			t := &pb.Tensor{}
			fillTensor(t, v.column, from, min(vector.MaxRows, v.rows()-from))
			dropFullValidity(t)
			message, err = proto.Marshal(t)
			return err
		})
		if err == nil {
			err = s.Mesh.Send(to, message)
		}
	}
	return err
}

func (s *step) recvValue(from int) (*value, error) {
	elem, err := s.recvNumber(from)
	if err != nil {
		return nil, err
	}
	v := &value{elem: pb.PrimitiveDataType(elem)}
	if v.class() == noClass {
		return nil, s.badMessage(from)
	}
	v.column = vector.New(v.class().sqlType())
	held := memory.Reservation{Account: s.scratch}
	rows, err := s.recvNumber(from)
	for err == nil && v.rows() < rows {
		var message []byte
		if message, err = s.Mesh.Recv(from); err != nil {
			break
		}
		err = s.Job.InOrder(1, func(int) error {
			t, expected := &pb.Tensor{}, min(v.rows()+vector.MaxRows, rows)
			if proto.Unmarshal(message, t) != nil || !appendTensor(v.column, t) || v.rows() != expected {
				return s.badMessage(from)
			}
			return held.Resize(v.size())
		})
	}
	return v, err
}

// findOwner has every party say whether it holds a private value, which is nil at those that
// do not, and returns the one that does and the value's type.
func (s *step) findOwner(v *value) (owner int, elem pb.PrimitiveDataType, err error) {
	owners := 0
	if v != nil {
		owners, owner, elem = 1, s.Rank(), v.elem
	}
	for _, peer := range s.node.peers {
		if err := s.sendNumber(peer, int(elem)); err != nil {
			return 0, 0, err
		}
	}
	for _, peer := range s.node.peers {
		theirs, err := s.recvNumber(peer)
		if err != nil {
			return 0, 0, err
		} else if classOf(pb.PrimitiveDataType(theirs)) != noClass {
			owners, owner, elem = owners+1, peer, pb.PrimitiveDataType(theirs)
		}
	}
	if owners != 1 {
		return 0, 0, malformed("%d parties hold its private input", owners)
	}
	return owner, elem, nil
}
