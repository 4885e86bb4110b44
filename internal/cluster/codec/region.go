package codec

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// RegionVersion is the format of the messages of idl/region.proto that this build
// writes and reads.
const RegionVersion = 1

// Limits on what a region is sent.
const (
	// MaxRunRows bounds the rows of one piece or segment.
	MaxRunRows = math.MaxInt32
	// MaxRegionBytes bounds an encoded piece or set of verdicts.
	MaxRegionBytes = 16 << 20

	maxStatementID = 256
)

// MarshalPiece returns the body of a TPlanNode or a TTsFilePieceReq.
func MarshalPiece(piece *cluster.Piece) ([]byte, error) {
	if err := CheckPiece(piece); err != nil {
		return nil, err
	}
	return proto.Marshal(EncodePiece(piece))
}

// UnmarshalPiece reads a body from anywhere, and checks it.
func UnmarshalPiece(body []byte) (*cluster.Piece, error) {
	var message pb.RegionPiece
	if err := unmarshalBounded(body, &message); err != nil {
		return nil, errMalformed("piece", err)
	}
	return DecodePiece(&message)
}

// MarshalVerdicts returns field 100 of a TLoadCommandReq.
func MarshalVerdicts(verdicts *cluster.Verdicts) ([]byte, error) {
	if err := CheckVerdicts(verdicts); err != nil {
		return nil, err
	}
	return proto.Marshal(EncodeVerdicts(verdicts))
}

// UnmarshalVerdicts reads a body from anywhere, and checks it.
func UnmarshalVerdicts(body []byte) (*cluster.Verdicts, error) {
	var message pb.RegionVerdicts
	if err := unmarshalBounded(body, &message); err != nil {
		return nil, errMalformed("verdicts", err)
	}
	return DecodeVerdicts(&message)
}

func unmarshalBounded(body []byte, message proto.Message) error {
	if len(body) > MaxRegionBytes {
		return fmt.Errorf("it takes %d bytes, and the limit is %d", len(body), MaxRegionBytes)
	}
	return proto.Unmarshal(body, message)
}

func errMalformed(what string, cause error) error {
	return sqlerr.New(sqlerr.ProtocolViolation, "malformed %s: %v", what, cause)
}

// CheckRegionVersion refuses a format other than RegionVersion.
func CheckRegionVersion(version uint32) error {
	if version != RegionVersion {
		return fmt.Errorf("its format is version %d, and this release reads version %d", version, RegionVersion)
	}
	return nil
}

// CheckPiece reports whether a piece keeps the rules of its type.
func CheckPiece(p *cluster.Piece) error {
	var d decoder
	d.require(p.Statement != "" && len(p.Statement) <= maxStatementID, "its statement id is empty or too long")
	changes := 0
	if rows := p.Rows; rows != nil {
		changes++
		d.require(rows.Count > 0 && rows.Count <= MaxRunRows, "its count of rows is out of range")
		d.require(len(rows.Data) <= cluster.MaxPieceBytes, "its rows take more than 512 KiB")
	}
	if segment := p.Segment; segment != nil {
		changes++
		d.require(segment.Rows > 0 && segment.Rows <= MaxRunRows && segment.Bytes >= 0, "its segment's size is out of range")
	}
	if len(p.Deleted) > 0 {
		changes++
		d.require(len(p.Deleted) <= cluster.MaxPieceBytes, "it deletes too many rows")
		d.require(increasing(p.Deleted), "its deleted rows are not in increasing order")
	}
	if p.Replaces != nil {
		changes++
		d.require(p.Replaces.Region == p.Region, "it replaces parts of another region")
	}
	d.require(changes == 1, "it must have exactly one of rows, a segment, deletions and parts to replace")
	if d.err != nil {
		return errMalformed("piece", d.err)
	}
	return nil
}

func increasing(rows []int64) bool {
	last := int64(-1)
	for _, row := range rows {
		if row <= last {
			return false
		}
		last = row
	}
	return true
}

// CheckVerdicts reports whether verdicts keep the rules of their type.
func CheckVerdicts(v *cluster.Verdicts) error {
	var last plan.Commit
	for _, verdict := range v.Commits {
		if verdict.Commit <= last {
			return errMalformed("verdicts", errors.New("the commits are not positive and increasing"))
		}
		last = verdict.Commit
	}
	return nil
}

// EncodePiece returns the message of a piece that has passed CheckPiece. The two share memory.
func EncodePiece(p *cluster.Piece) *pb.RegionPiece {
	m := &pb.RegionPiece{Version: RegionVersion, Statement: string(p.Statement), Id: p.ID, Region: int32(p.Region), Table: int64(p.Table)}
	switch {
	case p.Rows != nil:
		m.Change = &pb.RegionPiece_Rows{Rows: EncodeRows(p.Rows)}
	case p.Segment != nil:
		m.Change = &pb.RegionPiece_Segment{Segment: EncodeSegment(p.Segment)}
	case p.Replaces != nil:
		m.Change = &pb.RegionPiece_Replaces{Replaces: &pb.RegionParts{Segments: p.Replaces.Segments, MemoryThrough: int64(p.Replaces.MemoryThrough)}}
	default:
		m.Change = &pb.RegionPiece_Deleted{Deleted: EncodeDeletion(p.Deleted)}
	}
	return m
}

// DecodePiece checks a message, and returns its piece. The two share memory.
func DecodePiece(m *pb.RegionPiece) (*cluster.Piece, error) {
	if err := CheckRegionVersion(m.GetVersion()); err != nil {
		return nil, errMalformed("piece", err)
	}
	p := &cluster.Piece{
		Statement: plan.StatementID(m.Statement), ID: m.Id, Region: plan.RegionID(m.Region), Table: plan.TableID(m.Table),
		Rows: DecodeRows(m.GetRows()), Segment: DecodeSegment(m.GetSegment()), Deleted: DecodeDeletion(m.GetDeleted()),
	}
	if parts := m.GetReplaces(); parts != nil {
		p.Replaces = &plan.Parts{Region: p.Region, Segments: parts.Segments, MemoryThrough: plan.Commit(parts.MemoryThrough)}
	}
	if err := CheckPiece(p); err != nil {
		return nil, err
	}
	return p, nil
}

// EncodeRows returns the message of rows.
func EncodeRows(rows *cluster.Rows) *pb.RegionRows {
	return &pb.RegionRows{Count: int64(rows.Count), Data: rows.Data}
}

// DecodeRows returns the rows of a message, unchecked, or nil for nil.
func DecodeRows(m *pb.RegionRows) *cluster.Rows {
	if m == nil {
		return nil
	}
	return &cluster.Rows{Count: int(m.Count), Data: m.Data}
}

// EncodeSegment returns the message of a segment.
func EncodeSegment(s *cluster.Segment) *pb.RegionSegment {
	return &pb.RegionSegment{Container: s.Container, Block: s.Block, Rows: s.Rows, Bytes: s.Bytes, Summary: s.Summary}
}

// DecodeSegment returns the segment of a message, unchecked, or nil for nil.
func DecodeSegment(m *pb.RegionSegment) *cluster.Segment {
	if m == nil {
		return nil
	}
	return &cluster.Segment{Container: m.Container, Block: m.Block, Rows: m.Rows, Bytes: m.Bytes, Summary: m.Summary}
}

// EncodeDeletion returns the message of increasing row numbers.
func EncodeDeletion(rows []int64) *pb.RegionDeletion {
	var last int64
	return &pb.RegionDeletion{Steps: each(rows, func(row int64) uint64 {
		step := row - last
		last = row
		return uint64(step)
	})}
}

// DecodeDeletion returns the row numbers of a message, unchecked.
func DecodeDeletion(m *pb.RegionDeletion) []int64 {
	var row int64
	return each(m.GetSteps(), func(step uint64) int64 {
		row += int64(step)
		return row
	})
}

// EncodeVerdicts returns the message of verdicts.
func EncodeVerdicts(v *cluster.Verdicts) *pb.RegionVerdicts {
	return &pb.RegionVerdicts{
		Version: RegionVersion,
		Region:  int32(v.Region),
		Commits: each(v.Commits, func(c cluster.Verdict) *pb.RegionCommit {
			return &pb.RegionCommit{Commit: int64(c.Commit), Statement: string(c.Statement), Cleared: numbers[int64](c.Cleared)}
		}),
		Rollbacks: each(v.Rollbacks, func(id plan.StatementID) string { return string(id) }),
		Floor:     string(v.Floor),
		Horizon:   int64(v.Horizon),
		Held:      ConvertHolds[int64, int64](v.Held),
	}
}

// DecodeVerdicts checks a message, and returns its verdicts.
func DecodeVerdicts(m *pb.RegionVerdicts) (*cluster.Verdicts, error) {
	if err := CheckRegionVersion(m.GetVersion()); err != nil {
		return nil, errMalformed("verdicts", err)
	}
	v := &cluster.Verdicts{
		Region: plan.RegionID(m.Region),
		Commits: each(m.Commits, func(c *pb.RegionCommit) cluster.Verdict {
			return cluster.Verdict{Commit: plan.Commit(c.Commit), Statement: plan.StatementID(c.Statement), Cleared: numbers[plan.TableID](c.Cleared)}
		}),
		Rollbacks: each(m.Rollbacks, func(id string) plan.StatementID { return plan.StatementID(id) }),
		Floor:     plan.StatementID(m.Floor),
		Horizon:   plan.Commit(m.Horizon),
		Held:      ConvertHolds[plan.TableID, plan.Commit](m.Held),
	}
	if err := CheckVerdicts(v); err != nil {
		return nil, err
	}
	return v, nil
}

// ConvertHolds converts a map of tables to commits to or from its protobuf form, keeping
// an empty one nil.
func ConvertHolds[K, V, FromK, FromV ~int64](held map[FromK]FromV) map[K]V {
	if len(held) == 0 {
		return nil
	}
	converted := make(map[K]V, len(held))
	for table, commit := range held {
		converted[K(table)] = V(commit)
	}
	return converted
}
