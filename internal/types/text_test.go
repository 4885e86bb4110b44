package types

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestCalendarAgreesWithTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 50000 {
		days := int64(int32(r.Uint32())) >> (i % 20)
		at := time.Unix(days*86400, 0).UTC()
		year, month, day := CivilFromDays(days)
		isoYear, week := ISOWeek(days)
		wantYear, wantWeek := at.ISOWeek()
		if year != at.Year() || month != int(at.Month()) || day != at.Day() || DaysFromCivil(year, month, day) != days ||
			isoYear != wantYear || week != wantWeek || DaysInMonth(year, month) != time.Date(year, at.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day() {
			t.Fatalf("day %d is %d-%d-%d in week %d of %d, want %v", days, year, month, day, week, isoYear, at)
		}
	}
}

func TestLoadZone(t *testing.T) {
	const july = 1_720_000_000 * MicrosPerSecond
	for name, hours := range map[string]int64{"utc": 0, "america/new_york": -4, "US/PACIFIC": -7, "est": -5, "UTC+3": -3, "-02": 2, "Etc/GMT-9": 9} {
		for range 2 {
			zone, err := LoadZone(name)
			if err != nil || ZoneOffset(july, zone) != hours*MicrosPerHour {
				t.Fatalf("%s: got %v, %v", name, zone, err)
			}
			name = zone.String()
		}
	}
	for _, name := range []string{"", "Local", "../UTC", "Nowhere", "+99"} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

// FuzzParse checks that whatever is read prints as text that reads as the same value.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"-12", "1_0.5e-3", "NaN", "yes", "0044-03-15 BC", "Jan 8, 1999 4:05:06.7 pm PST", "-1 year 2.5 days -03:04:05 ago", "P1Y2WT3.5S",
		`\x00ff`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", `{{"a b",NULL},{}}`, `(1,"{""x y""}")`, `{"a": [1]}`, "-infinity",
	} {
		f.Add(seed)
	}
	all := []Type{
		Bool, Int16, Int64, Float32, Float64, Decimal(6, 3), Decimal(38, 20), Date, Time, Timestamp, TimestampTZ, Interval,
		Bytes, UUID, JSON, List(List(Text)), Struct(Field{"a", Int32}, Field{"b", List(Text)}),
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range all {
			v, err := Parse(typ, strings.ToValidUTF8(text, ""), nil)
			if err != nil {
				continue
			}
			printed := Format(typ, v, nil)
			if again, err := Parse(typ, printed, nil); err != nil || Compare(typ, again, v) != 0 {
				t.Errorf("%q as %s prints as %q, which reads as %q (%v)", text, typ, printed, Format(typ, again, nil), err)
			}
		}
	})
}
