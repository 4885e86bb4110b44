package codec

import (
	"reflect"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
)

func FuzzTriggerInformation(f *testing.F) {
	seed, _ := MarshalTrigger(cluster.Trigger{Name: `a."b.""c".d`, Entry: "e", Params: []types.Type{types.Date}, Emits: []types.Type{types.Text}, Stateful: true})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, body []byte) {
		first, _, err := UnmarshalTrigger(body)
		if err != nil {
			return
		}
		cluster.SplitTriggerName(first.Name)
		again, _ := MarshalTrigger(first)
		if second, _, err := UnmarshalTrigger(again); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%v became %v: %v", first, second, err)
		}
	})
}
