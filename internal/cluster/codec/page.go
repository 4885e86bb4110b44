package codec

import (
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
)

// EncodePage returns the wire form of a page.
func EncodePage(page cluster.Page) *pb.Page {
	return &pb.Page{Columns: each(page.Columns, encodeField), Block: page.Block}
}

// DecodePage undoes EncodePage, and checks the types.
func DecodePage(m *pb.Page) (cluster.Page, error) {
	d := new(decoder)
	page := cluster.Page{Columns: each(m.Columns, d.field), Block: m.Block}
	return page, d.err
}
