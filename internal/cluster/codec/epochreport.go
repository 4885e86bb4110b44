package codec

import (
	"context"
	"errors"

	"github.com/apache/thrift/lib/go/thrift"
	"google.golang.org/protobuf/proto"

	idl "github.com/querndb/quern/idl/maintenance"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// MarshalEpochReport returns a bare TMVMaintenanceTasks of type REPORT_EPOCH.
func MarshalEpochReport(ctx context.Context, r *cluster.EpochReport) (_ []byte, err error) {
	m, epoch := encodeViewHeader(r.ViewHeader)
	report := &idl.TMVReportEpochTask{Epoch: epoch, BinlogConsumeState: encodeOffsets(r.Offsets)}
	m.TaskType, m.ReportEpoch = new(idl.MVTaskType_REPORT_EPOCH), report
	if r.Finished() {
		report.TxnCommitInfo = each(r.Regions, func(region plan.RegionID) *starrocks.TTabletCommitInfo {
			return &starrocks.TTabletCommitInfo{TabletId: int64(region), BackendId: int64(r.Node)}
		})
	} else {
		report.TxnFailInfo = each(r.Regions, func(region plan.RegionID) *starrocks.TTabletFailInfo {
			return &starrocks.TTabletFailInfo{TabletId: new(int64(region)), BackendId: new(int64(r.Node))}
		})
	}
	if report.Instances, err = proto.Marshal(&pb.ReportRequest{Reports: EncodeReports(r.Instances)}); err != nil {
		return nil, err
	}
	return thrift.NewTSerializer().Write(ctx, m)
}

// UnmarshalEpochReport undoes MarshalEpochReport, and checks what it reads.
func UnmarshalEpochReport(ctx context.Context, body []byte) (_ *cluster.EpochReport, err error) {
	m, buffer := new(idl.TMVMaintenanceTasks), thrift.NewTMemoryBuffer()
	_, _ = buffer.Write(body) // a buffer takes all
	// No list can claim more members than there are bytes.
	limits := &thrift.TConfiguration{MaxMessageSize: int32(min(len(body)+1, MaxBytes))}
	if err := m.Read(ctx, thrift.NewTBinaryProtocolConf(buffer, limits)); err != nil {
		return nil, err
	}
	report := m.ReportEpoch
	if m.GetTaskType() != idl.MVTaskType_REPORT_EPOCH || report == nil {
		return nil, errors.New("the task must be a REPORT_EPOCH, with report_epoch")
	}
	var instances pb.ReportRequest
	if err := proto.Unmarshal(report.Instances, &instances); err != nil {
		return nil, err
	}
	d := new(decoder)
	r := &cluster.EpochReport{ViewHeader: d.epochHeader(m, report.Epoch), Offsets: d.offsets(report.BinlogConsumeState)}
	for _, info := range report.TxnCommitInfo {
		r.Regions, r.Node = append(r.Regions, plan.RegionID(info.TabletId)), cluster.NodeID(info.BackendId)
	}
	for _, info := range report.TxnFailInfo {
		r.Regions, r.Node = append(r.Regions, plan.RegionID(info.GetTabletId())), cluster.NodeID(info.GetBackendId())
	}
	r.Instances, err = DecodeReports(instances.Reports)
	d.require(len(r.Instances) > 0, "a report needs its instances in field 100")
	return r, errors.Join(err, d.err)
}
