package codec

import (
	"strings"
	"time"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// EncodeReports returns the wire form of reports.
func EncodeReports(reports []cluster.Report) []*pb.InstanceReport {
	return each(reports, func(r cluster.Report) *pb.InstanceReport {
		m := &pb.InstanceReport{Id: encodeID(r.ID), State: string(r.State)}
		if e := r.Err; e != nil {
			m.Failure = EncodeFailure(e)
		}
		if p := r.Profile; p != nil {
			m.Profile = &pb.Profile{Start: encodeTime(p.Start), End: encodeTime(p.End), PeakMemory: p.PeakMemory, Pipelines: each(p.Pipelines, encodePipeline)}
		}
		return m
	})
}

// DecodeReports undoes EncodeReports, and checks what it reads.
func DecodeReports(list []*pb.InstanceReport) ([]cluster.Report, error) {
	d := new(decoder)
	reports := each(list, func(m *pb.InstanceReport) cluster.Report {
		r := cluster.Report{ID: decodeID(m.Id), State: cluster.State(m.State)}
		if f := m.Failure; f != nil {
			r.Err = DecodeFailure(f)
		}
		if p := m.Profile; p != nil {
			r.Profile = &plan.Profile{Start: decodeTime(p.Start), End: decodeTime(p.End), PeakMemory: p.PeakMemory, Pipelines: each(p.Pipelines, decodePipeline)}
		}
		d.require(r.State.Ended() && (r.State == cluster.Finished) == (r.Err == nil), "a report needs a final state, and a failure unless that is FINISHED")
		return r
	})
	return reports, d.err
}

// EncodeFailure returns the wire form of an error.
func EncodeFailure(e *sqlerr.Error) *pb.Failure {
	return &pb.Failure{SqlState: string(e.Code), Message: []byte(e.Message), Hint: []byte(e.Hint), Position: int32(e.Position)}
}

// DecodeFailure undoes EncodeFailure.
func DecodeFailure(f *pb.Failure) *sqlerr.Error {
	return &sqlerr.Error{Code: sqlerr.Code(f.SqlState), Message: string(f.Message), Hint: string(f.Hint), Position: int(f.Position)}
}

func encodePipeline(p plan.PipelineProfile) *pb.PipelineProfile {
	return &pb.PipelineProfile{
		Start: encodeTime(p.Start), End: encodeTime(p.End), Drivers: int32(p.Drivers),
		Operators: each(p.Operators, func(o plan.OperatorProfile) *pb.OperatorProfile {
			return &pb.OperatorProfile{
				Node: int32(o.Node), Name: strings.ToValidUTF8(o.Name, "?"), Rows: o.Rows, CpuNs: int64(o.CPU),
				WaitsNs: numbers[int64](o.Waits[:]), PeakMemory: o.PeakMemory, Counters: o.Counters,
			}
		}),
	}
}

func decodePipeline(m *pb.PipelineProfile) plan.PipelineProfile {
	return plan.PipelineProfile{
		Start: decodeTime(m.Start), End: decodeTime(m.End), Drivers: int(m.Drivers),
		Operators: each(m.Operators, func(m *pb.OperatorProfile) plan.OperatorProfile {
			o := plan.OperatorProfile{
				Node: plan.NodeID(m.Node), Name: m.Name, Rows: m.Rows, CPU: time.Duration(m.CpuNs), PeakMemory: m.PeakMemory, Counters: m.Counters,
			}
			copy(o.Waits[:], numbers[time.Duration](m.WaitsNs))
			return o
		}),
	}
}

func encodeTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func decodeTime(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}
