package codec

import (
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

func encodeNative(n *plan.Native) *pb.NativeTable {
	if n == nil {
		return nil
	}
	return &pb.NativeTable{
		Id: int64(n.ID), SortKey: numbers[int32](n.SortKey), PageRows: int64(n.PageRows), Regions: numbers[int32](n.Regions),
		At: int64(n.At), Changes: n.Changes, Since: int64(n.Since), Only: encodeTableParts(n.Only),
		Fields: each(n.Fields, func(f plan.NativeField) *pb.NativeTable_Field {
			return &pb.NativeTable_Field{Id: int32(f.ID), NotNull: f.NotNull, Absent: encodeValue(f.Absent)}
		}),
	}
}

func (d *decoder) native(m *pb.NativeTable, fields []types.Field) *plan.Native {
	if m == nil {
		return nil
	}
	n := &plan.Native{
		ID: plan.TableID(m.Id), SortKey: numbers[int](m.SortKey), PageRows: int(m.PageRows), Regions: numbers[plan.RegionID](m.Regions),
		At: plan.Commit(m.At), Changes: m.Changes, Since: plan.Commit(m.Since), Only: decodeTableParts(m.Only),
		Fields: each(m.Fields, func(f *pb.NativeTable_Field) plan.NativeField {
			return plan.NativeField{ID: plan.FieldID(f.Id), NotNull: f.NotNull, Absent: decodeValue(f.Absent)}
		}),
	}
	for i := range min(len(fields), len(n.Fields)) {
		absent := n.Fields[i].Absent
		d.require(absent == types.Value{} || fits(fields[i].Type, absent), "a column's value for older rows does not fit its type")
	}
	return n
}

func encodeTableParts(p *plan.Parts) *pb.NativeTable_Parts {
	if p == nil {
		return nil
	}
	return &pb.NativeTable_Parts{Region: int32(p.Region), Segments: p.Segments, MemoryThrough: int64(p.MemoryThrough)}
}

func decodeTableParts(m *pb.NativeTable_Parts) *plan.Parts {
	if m == nil {
		return nil
	}
	return &plan.Parts{Region: plan.RegionID(m.Region), Segments: m.Segments, MemoryThrough: plan.Commit(m.MemoryThrough)}
}

func (e *encoder) modify(m *plan.Modify) *pb.Modify {
	return &pb.Modify{
		Table: encodeTable(m.Table), Insert: m.Insert, Delete: m.Delete, Replaces: encodeTableParts(m.Replaces),
		Triggers: each(m.Triggers, e.trigger), ShowsRows: m.ShowsRows, Out: each(m.Out, encodeColumn),
		Times: each(m.Times, func(r plan.TimeRange) *pb.Modify_TimeRange {
			return &pb.Modify_TimeRange{Field: int32(r.Field), Least: r.Least, Most: r.Most, Complaint: []byte(r.Complaint)}
		}),
	}
}

func (d *decoder) modify(m *pb.Modify) *plan.Modify {
	return &plan.Modify{
		Table: d.table(m.Table), Insert: m.Insert, Delete: m.Delete, Replaces: decodeTableParts(m.Replaces),
		Triggers: each(m.Triggers, d.trigger), ShowsRows: m.ShowsRows, Out: each(m.Out, d.column),
		Times: each(m.Times, func(r *pb.Modify_TimeRange) plan.TimeRange {
			return plan.TimeRange{Field: int(r.Field), Least: r.Least, Most: r.Most, Complaint: string(r.Complaint)}
		}),
	}
}
