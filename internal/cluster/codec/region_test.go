package codec

import (
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

var (
	samplePieces = []*cluster.Piece{
		{Statement: "s", ID: 1, Region: 2, Table: 3, Rows: &cluster.Rows{Count: 2, Data: []byte("rows")}},
		{Statement: "s", Segment: &cluster.Segment{Container: 1 << 62, Block: 1, Rows: 5, Bytes: 6, Summary: []byte("bounds")}},
		{Statement: "s", Deleted: []int64{0, 1, 1 << 50}},
		{Statement: "s", Region: 2, Replaces: &plan.Parts{Region: 2, Segments: []int64{4, 0}, MemoryThrough: 9}},
		{Statement: "s", Replaces: &plan.Parts{}},
	}
	sampleVerdicts = &cluster.Verdicts{
		Region: 1, Commits: []cluster.Verdict{{Commit: 2, Statement: "s"}, {Commit: 5, Cleared: []plan.TableID{3}}},
		Rollbacks: []plan.StatementID{"r"}, Floor: "f", Horizon: 4, Held: map[plan.TableID]plan.Commit{3: 1},
	}
)

// roundTrip returns the body of a value, after checking that it gives the value back.
func roundTrip[T any](t testing.TB, value *T, marshal func(*T) ([]byte, error), unmarshal func([]byte) (*T, error)) []byte {
	body, err := marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := unmarshal(body); err != nil || !reflect.DeepEqual(again, value) {
		t.Fatalf("%+v came back as %+v: %v", value, again, err)
	}
	return body
}

func FuzzPiecesAndVerdicts(f *testing.F) {
	for _, piece := range samplePieces {
		f.Add(roundTrip(f, piece, MarshalPiece, UnmarshalPiece))
	}
	f.Add(roundTrip(f, sampleVerdicts, MarshalVerdicts, UnmarshalVerdicts))
	f.Fuzz(func(t *testing.T, body []byte) {
		if piece, err := UnmarshalPiece(body); err == nil {
			if again, err := MarshalPiece(piece); err != nil || len(again) == 0 {
				t.Fatalf("a piece that was read cannot be written: %v", err)
			}
		}
		if verdicts, err := UnmarshalVerdicts(body); err == nil {
			roundTrip(t, verdicts, MarshalVerdicts, UnmarshalVerdicts)
		}
	})
}

func TestAPieceOfANewerVersionIsRefused(t *testing.T) {
	message := EncodePiece(samplePieces[0])
	message.Version++
	body, err := proto.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := UnmarshalPiece(body); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}
