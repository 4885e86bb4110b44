package remote

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	idl "github.com/querndb/quern/idl/maintenance"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/sqlerr"
)

// A maintainer is a worker's QuernViewService.
type maintainer struct {
	*Worker
	views string
}

// Maintainer implements cluster.Worker.
func (w *Worker) Maintainer(address string) cluster.Maintainer { return maintainer{w, address} }

func (m maintainer) Maintain(ctx context.Context, task *cluster.ViewTask) error {
	if m.views == "" {
		return sqlerr.New(sqlerr.ProtocolViolation, "worker %s has registered no port for views", m.address)
	}
	request, err := codec.EncodeViewTask(task)
	if err != nil {
		return err
	}
	client := m.control
	if task.Kind == cluster.StartEpoch {
		client = m.plans
	}
	var reply idl.TMVMaintenanceTaskResult_
	if err := client.Call(ctx, m.views, "submitMVMaintenanceTask", request, &reply); err != nil || reply.Status.StatusCode == starrocks.TStatusCode_OK {
		return err
	}
	return &sqlerr.Error{
		Code:    cmp.Or(sqlerr.Code(reply.Status.GetSqlState()), sqlerr.Internal),
		Message: strings.Join(reply.Status.ErrorMsgs, "; "), Hint: reply.Status.GetHint(),
	}
}

// ReportEpoch tells of the end of the worker's share of an epoch.
func (c *Coordinator) ReportEpoch(ctx context.Context, report *cluster.EpochReport) error {
	task, err := codec.MarshalEpochReport(ctx, report)
	if err != nil {
		return err
	}
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.client.ReportEpoch(ctx, &pb.ReportEpochRequest{Task: task})
		return err
	})
}

func (s coordinatorService) ReportEpoch(ctx context.Context, m *pb.ReportEpochRequest) (*pb.ReportResponse, error) {
	report, err := codec.UnmarshalEpochReport(ctx, m.Task)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return new(pb.ReportResponse), s.coordinator.ReportEpoch(ctx, report)
}
