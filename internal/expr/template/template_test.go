package template

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/querndb/quern/internal/types"
)

func TestDatetimeRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, source := range []string{
		"YYYYMMDDHH24MISSUS", "FMDay, FMDDth Month YYYY HH12:MI:SS.US a.m.", "IYYY-IW-ID SSSS.FF6", "J HH24 MI SS US", "YYYY DDD HH:MI:SS.US PM",
	} {
		d := CompileDatetime(source)
		for range 500 {
			want := r.Int64N(1<<56) - 1<<54
			text, err := d.AppendTimestamp(nil, want, nil)
			if err != nil {
				t.Fatal(err)
			}
			days, clock, _, err := d.Parse(string(text), nil)
			if err != nil || days*types.MicrosPerDay+clock != want {
				t.Fatalf("%q read by %q gave day %d at %d (%v), want %d", text, source, days, clock, err, want)
			}
		}
	}
}

// FuzzTemplates looks only for panics, and for a time of day out of range.
func FuzzTemplates(f *testing.F) {
	f.Add(`YYYY-MM-DD"T"HH24:MI TZH:TZM RM`, "2024-01-02T03:04 -05:06 i", int64(1))
	f.Add("FMS9,990.09V9thPR", "-1,234.5", int64(-1))
	f.Fuzz(func(t *testing.T, source, text string, n int64) {
		d := CompileDatetime(source)
		_, _ = d.AppendTimestamp(nil, n/2, time.UTC)
		_, _ = d.AppendInterval(nil, types.Duration{Months: int32(n), Days: int32(n >> 8), Micros: n})
		if _, clock, _, err := d.Parse(text, nil); err == nil && (clock < 0 || clock > types.MicrosPerDay) {
			t.Errorf("time of day is %d", clock)
		}
		if number, err := CompileNumber(source); err == nil {
			number.Append(nil, string(types.AppendDecimal(nil, types.Int128From(n), number.Decimals())))
			_, _ = number.Parse(text)
		}
	})
}
