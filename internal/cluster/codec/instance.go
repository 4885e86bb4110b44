package codec

import (
	"fmt"
	"maps"
	"slices"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
)

func (e *encoder) instance(in *cluster.Instance) *pb.Instance {
	s := in.Settings
	m := &pb.Instance{
		Version: Version, Id: encodeID(in.ID), Count: int32(in.Count), Trace: in.Trace, Owner: string(in.Owner), Address: in.Address,
		Fragment: &pb.Fragment{
			Roots:  each(in.Fragment.Roots, e.node),
			Spools: each(in.Fragment.Spools, func(s plan.Spool) *pb.Spool { return &pb.Spool{Id: int32(s.ID), Root: e.node(s.Root)} }),
			Single: in.Fragment.Single,
		},
		Settings: &pb.Settings{
			TimeZone: s.TimeZone, Now: s.Now, BatchRows: int32(min(s.BatchRows, vector.MaxRows)), BlockBytes: int64(s.BlockBytes),
			ForceSpill: s.ForceSpill, ZeroHashes: s.ZeroHashes, Statement: string(s.Statement), Background: s.Background,
			QuotaUser: s.Quota.User, QuotaMemory: s.Quota.Memory, QuotaThreads: int32(s.Quota.Threads),
		},
		Outputs: encodeEdges(in.Outputs), Inputs: encodeEdges(in.Inputs),
	}
	m.Files, m.Splits = encodeSplits(in.Splits)
	return m
}

func (d *decoder) instance(m *pb.Instance) *cluster.Instance {
	id, s := decodeID(m.Id), m.GetSettings()
	d.require(id.Query != "" && id.Fragment >= 0, "it needs a query id and a fragment id")
	d.require(0 <= id.Index && id.Index < m.Count, "its index is not below the number of instances")
	d.require(0 <= s.GetBatchRows() && s.GetBatchRows() <= vector.MaxRows && min(s.GetBlockBytes(), s.GetQuotaMemory(), int64(s.GetQuotaThreads())) >= 0, "a setting is out of range")
	return &cluster.Instance{
		ID: id, Count: int(m.Count), Trace: m.Trace, Owner: cluster.Incarnation(m.Owner), Address: m.Address,
		Fragment: &plan.Fragment{
			ID:     id.Fragment,
			Roots:  each(m.Fragment.GetRoots(), d.node),
			Spools: each(m.Fragment.GetSpools(), func(s *pb.Spool) plan.Spool { return plan.Spool{ID: plan.SpoolID(s.Id), Root: d.node(s.Root)} }),
			Single: m.Fragment.GetSingle(),
		},
		Settings: plan.Settings{
			TimeZone: s.GetTimeZone(), Now: s.GetNow(), BatchRows: int(s.GetBatchRows()), BlockBytes: int(s.GetBlockBytes()),
			ForceSpill: s.GetForceSpill(), ZeroHashes: s.GetZeroHashes(), Statement: plan.StatementID(s.GetStatement()), Background: s.GetBackground(),
			Quota: plan.Quota{User: s.GetQuotaUser(), Memory: s.GetQuotaMemory(), Threads: int(s.GetQuotaThreads())},
		},
		Splits:  d.splits(each(m.Files, d.file), m.Splits),
		Outputs: d.edges(id.Query, m.Outputs), Inputs: d.edges(id.Query, m.Inputs),
	}
}

func encodeID(id cluster.InstanceID) *pb.InstanceId {
	return &pb.InstanceId{Query: string(id.Query), Fragment: id.Fragment, Index: id.Index}
}

func decodeID(m *pb.InstanceId) cluster.InstanceID {
	return cluster.InstanceID{Query: cluster.QueryID(m.GetQuery()), Fragment: m.GetFragment(), Index: m.GetIndex()}
}

func encodeEdges(edges map[plan.ExchangeID][]cluster.Peer) []*pb.Edge {
	return each(slices.Sorted(maps.Keys(edges)), func(id plan.ExchangeID) *pb.Edge {
		return &pb.Edge{Exchange: int32(id), Peers: each(edges[id], func(p cluster.Peer) *pb.Peer {
			return &pb.Peer{Fragment: p.ID.Fragment, Index: p.ID.Index, Address: p.Address, Channel: p.Channel, Eager: p.Eager}
		})}
	})
}

func (d *decoder) edges(query cluster.QueryID, list []*pb.Edge) map[plan.ExchangeID][]cluster.Peer {
	edges := make(map[plan.ExchangeID][]cluster.Peer, len(list))
	for _, edge := range list {
		edges[plan.ExchangeID(edge.Exchange)] = each(edge.Peers, func(p *pb.Peer) cluster.Peer {
			id := cluster.InstanceID{Query: query, Fragment: p.Fragment, Index: p.Index}
			return cluster.Peer{ID: id, Address: p.Address, Channel: p.Channel, Eager: p.Eager}
		})
	}
	d.require(len(edges) == len(list), "an exchange is listed twice")
	return edges
}

// encodeSplits lists each file once, however many splits it has.
func encodeSplits(splits map[plan.NodeID][]plan.Split) (files []*pb.File, scans []*pb.ScanSplits) {
	indexes := map[*plan.File]uint32{}
	encode := func(s plan.Split) *pb.Split {
		if s.File == nil {
			return &pb.Split{Region: new(int32(s.Region)), Await: int64(s.Await), Bytes: s.Bytes}
		}
		index, listed := indexes[s.File]
		if !listed {
			index = uint32(len(files))
			indexes[s.File], files = index, append(files, encodeFile(s.File))
		}
		return &pb.Split{File: index, Begin: s.Begin, End: s.End, Bytes: s.Bytes}
	}
	for _, node := range slices.Sorted(maps.Keys(splits)) {
		scans = append(scans, &pb.ScanSplits{Node: int32(node), Splits: each(splits[node], encode)})
	}
	return files, scans
}

func (d *decoder) splits(files []*plan.File, scans []*pb.ScanSplits) map[plan.NodeID][]plan.Split {
	splits := make(map[plan.NodeID][]plan.Split, len(scans))
	for _, scan := range scans {
		splits[plan.NodeID(scan.Node)] = each(scan.Splits, func(s *pb.Split) plan.Split {
			if s.Region != nil && s.Bytes >= 0 {
				return plan.Split{Region: plan.RegionID(*s.Region), Await: plan.Commit(s.Await), Bytes: s.Bytes}
			}
			if int(s.File) >= len(files) || s.Begin < 0 || s.End < s.Begin || s.Bytes < 0 {
				d.require(false, "a split has no file, or no range")
				return plan.Split{}
			}
			return plan.Split{File: files[s.File], Begin: s.Begin, End: s.End, Bytes: s.Bytes}
		})
	}
	d.require(len(splits) == len(scans), "a scan's splits are listed twice")
	return splits
}

// checkSplits checks that each list of splits suits a scan.
func checkSplits(in *cluster.Instance) error {
	tables := map[plan.NodeID]*plan.Table{}
	in.Fragment.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok {
			tables[n.ID] = scan.Table
		}
	})
	for node, splits := range in.Splits {
		table := tables[node]
		if table == nil {
			return fmt.Errorf("node %d has splits, and is not a scan", node)
		}
		for _, split := range splits {
			if (split.File == nil) != (table.Native != nil) {
				return fmt.Errorf("node %d has a split of another kind of table", node)
			}
			if split.File != nil && len(split.File.PathValues) != table.PathFields {
				return fmt.Errorf("file %s lacks a value for each path field", split.File.Path)
			}
		}
	}
	return nil
}

func encodeFile(f *plan.File) *pb.File {
	return &pb.File{
		Path: []byte(f.Path), Size: f.Size, Version: []byte(f.Version),
		PathValues: each(f.PathValues, encodeValue), Options: encodeOptions(f.Options),
	}
}

func (d *decoder) file(m *pb.File) *plan.File {
	d.require(m.Size >= 0, "a file's size is negative")
	return &plan.File{
		Path: string(m.Path), Size: m.Size, Version: string(m.Version),
		PathValues: each(m.PathValues, decodeValue), Options: decodeOptions(m.Options),
	}
}

func encodeTable(t *plan.Table) *pb.Table {
	return &pb.Table{
		Name: []byte(t.Name), Format: string(t.Format), Fields: each(t.Fields, encodeField),
		PathFields: int32(t.PathFields), Options: encodeOptions(t.Options), Native: encodeNative(t.Native),
	}
}

func (d *decoder) table(m *pb.Table) *plan.Table {
	d.require(0 <= m.GetPathFields() && int(m.GetPathFields()) <= len(m.GetFields()), "a table has more path fields than fields")
	fields := each(m.GetFields(), d.field)
	return &plan.Table{
		Name: string(m.GetName()), Format: plan.Format(m.GetFormat()), Fields: fields,
		PathFields: int(m.GetPathFields()), Options: decodeOptions(m.GetOptions()), Native: d.native(m.GetNative(), fields),
	}
}

func encodeOptions(options map[string]string) []*pb.Option {
	return each(slices.Sorted(maps.Keys(options)), func(name string) *pb.Option {
		return &pb.Option{Name: []byte(name), Value: []byte(options[name])}
	})
}

func decodeOptions(list []*pb.Option) map[string]string {
	if len(list) == 0 {
		return nil
	}
	options := make(map[string]string, len(list))
	for _, option := range list {
		options[string(option.Name)] = string(option.Value)
	}
	return options
}
