package rpc

import (
	"strconv"
	"strings"

	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// Failure returns the wire form of err, or nil for nil.
func Failure(err *sqlerr.Error) *datanode.TFailure {
	if err == nil {
		return nil
	}
	text := func(s string) string { return strings.ToValidUTF8(s, "\uFFFD") } // a Thrift string is UTF-8
	return &datanode.TFailure{SqlState: string(err.Code), Message: text(err.Message), Hint: new(text(err.Hint)), Position: new(int32(err.Position))}
}

// FromFailure undoes Failure.
func FromFailure(failure *datanode.TFailure) *sqlerr.Error {
	if failure == nil {
		return nil
	}
	return &sqlerr.Error{Code: sqlerr.Code(failure.SqlState), Message: failure.Message, Hint: failure.GetHint(), Position: int(failure.GetPosition())}
}

// InstanceID returns the wire form of id.
func InstanceID(id cluster.InstanceID) *datanode.TFragmentInstanceId {
	return &datanode.TFragmentInstanceId{QueryId: string(id.Query), FragmentId: id.Fragment, InstanceId: strconv.Itoa(int(id.Index))}
}

// FromInstanceID undoes InstanceID. An instanceId that is not a number gives the
// index -1, which no instance has.
func FromInstanceID(id *datanode.TFragmentInstanceId) cluster.InstanceID {
	index, err := strconv.ParseInt(id.InstanceId, 10, 32)
	if err != nil {
		index = -1
	}
	return cluster.InstanceID{Query: cluster.QueryID(id.QueryId), Fragment: id.FragmentId, Index: int32(index)}
}

// The codes of TSStatus in use.
const (
	StatusSuccess     = 200
	StatusUnsupported = 300
	StatusFailed      = 301
	StatusNoSuchQuery = 714
)
