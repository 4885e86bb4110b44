// Package starrocks serves a worker's part in the upkeep of materialized views, as the
// tasks of StarRocks's MVMaintenance.thrift. It is not a supported API; docs/protocols.md
// describes the tasks.
package starrocks

import (
	"cmp"
	"context"

	"github.com/querndb/quern/idl/maintenance"
	idl "github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// Service returns the QuernViewService of a worker.
func Service(worker cluster.Maintainer) rpc.Service {
	return rpc.Service{"submitMVMaintenanceTask": rpc.Handle(func(ctx context.Context, request *maintenance.TMVMaintenanceTasks) (rpc.Message, error) {
		task, err := codec.DecodeViewTask(request)
		if err == nil {
			err = worker.Maintain(ctx, task)
		}
		return &maintenance.TMVMaintenanceTaskResult_{Status: statusOf(err)}, nil
	})}
}

var statusCodes = map[sqlerr.Code]idl.TStatusCode{
	sqlerr.FeatureNotSupported: idl.TStatusCode_NOT_IMPLEMENTED_ERROR,
	sqlerr.ProtocolViolation:   idl.TStatusCode_INVALID_ARGUMENT,
	sqlerr.WrongState:          idl.TStatusCode_ILLEGAL_STATE,
	sqlerr.NoSuchViewJob:       idl.TStatusCode_NOT_FOUND,
	sqlerr.ViewTaskSuperseded:  idl.TStatusCode_ABORTED,
}

func statusOf(err error) *idl.TStatus {
	if err == nil {
		return &idl.TStatus{StatusCode: idl.TStatusCode_OK}
	}
	failure := rpc.Failure(sqlerr.From(err))
	return &idl.TStatus{
		StatusCode: cmp.Or(statusCodes[sqlerr.CodeOf(err)], idl.TStatusCode_INTERNAL_ERROR),
		ErrorMsgs:  []string{failure.Message}, SqlState: &failure.SqlState, Hint: failure.Hint,
	}
}
