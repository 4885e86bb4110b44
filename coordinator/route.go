package coordinator

import (
	"slices"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
)

// regionsToScan returns the regions that can hold the rows which a scan of a native table wants:
// only one, if a filter gives the value of the column whose hash places them.
func regionsToScan(scan *plan.Scan) []plan.RegionID {
	native := scan.Table.Native
	if len(native.SortKey) == 0 || len(native.Regions) == 1 || !slices.Contains(scan.Fields, native.SortKey[0]) {
		return native.Regions
	}
	key := scan.Read[slices.Index(scan.Fields, native.SortKey[0])]
	for _, filter := range scan.Filters {
		for side := 0; side < 2 && filter.IsCall(expr.Equal); side++ {
			if value := filter.Args[1-side]; filter.Args[side].Equal(key.Ref()) && value.Op == expr.OpConstant && value.Type.Equal(key.Type) {
				v := vector.New(key.Type)
				defer v.Release()
				v.AppendValue(value.Value)
				var hasher exchange.Hasher
				i := exchange.Partition(hasher.Hash([]*vector.Vector{v}, 1)[0], len(native.Regions))
				return native.Regions[i : i+1]
			}
		}
	}
	return native.Regions
}
