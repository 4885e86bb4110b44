package mount

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
)

func TestLocalBehaviour(t *testing.T) { filestest.Run(t, New(Config{}), t.TempDir()) }

const sample = `{"version": 1, "locations": {
	"s3a://": {"region": "any"}, "s3://lake/": {"region": "lake"}, "S3://lake/hr": {"region": "hr"}}}`

func TestTheNearestLocationHolds(t *testing.T) {
	locations, err := parseLocations([]byte(sample))
	for path, want := range map[string]string{
		"s3://lake": "lake", "s3://lake/hr": "hr", "s3://lake/hr/a/b": "hr", "s3://lake/hrx": "lake", "s3://lakes/hr": "any", "hdfs://lake/hr": "",
	} {
		if got := locations.For(path).Region; got != want || err != nil {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}

func TestFaultsInTheFileQuoteNoKey(t *testing.T) {
	for entry, want := range map[string]string{
		`"s3://b": {"secret_key": hidden}`:      "line 1",
		`"s3://b": {"secret_key": ["hidden"]}`:  "wrong type",
		`"s3://b": {"secret": "hidden"}`:        "unknown field",
		`"s3://b": {"secret_key": "hidden"}`:    "together",
		`"s3://b": {"endpoint": "me:hidden@h"}`: "endpoint",
		`"s3://me:hidden@b": {}`:                "credentials",
		`"s3://me:hidden/hidden@b": {}`:         "credentials",
		`"s3://b": {}, "s3a://b/": {}`:          "twice",
		`"/local": {}`:                          "URL",
	} {
		_, err := parseLocations([]byte(`{"version": 1, "locations": {` + entry + `}}`))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	reached := files.Router(func(string) (files.System, error) { return nil, sqlerr.New(sqlerr.ObjectInUse, "reached") })
	confine, err := files.NewGuard(files.Roots{Read: []string{"s3a://lake/tables/"}, Write: []string{"s3://out"}})
	if err != nil {
		t.Fatal(err)
	}
	guarded := confine(reached)
	for path, want := range map[string][2]bool{ // whether it may be read, and written
		"s3://lake/tables/t": {true, false}, "s3://out/f": {true, true}, "s3://out": {true, false},
		"s3://lake": {}, "s3://lake/tables2": {}, "s3://outer/f": {}, "s3://out/../lake/f": {}, `s3://out/..\lake`: {}, "hdfs://out/f": {},
	} {
		_, reading := guarded.Stat(t.Context(), path)
		writing := guarded.Remove(t.Context(), path)
		if got := [2]bool{sqlerr.CodeOf(reading) == sqlerr.ObjectInUse, sqlerr.CodeOf(writing) == sqlerr.ObjectInUse}; got != want {
			t.Errorf("%s: %v; %v", path, reading, writing)
		}
	}
	if _, err := New(Config{}).Stat(t.Context(), "ftp://host/f"); sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported {
		t.Errorf("got %v", err)
	}
}

func FuzzLocations(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		locations, _ := parseLocations([]byte(text))
		for key := range locations {
			if !files.IsRemote(key) {
				t.Errorf("%q is no URL", key)
			}
		}
	})
}
