package quern

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/querndb/quern"

// rooms lists, for each top-level folder, the others that it may import.
var rooms = map[string][]string{
	"idl":         {},
	"guest":       {},
	"examples":    {"guest", "."},
	"internal":    {"idl"},
	"scheduler":   {"internal"},
	"exchange":    {"internal", "idl"},
	"storage":     {"internal", "idl"},
	"planner":     {"internal"},
	"operators":   {"internal", "idl", "scheduler", "exchange", "storage"},
	"worker":      {"internal", "idl", "scheduler", "exchange", "storage", "planner", "operators"},
	"coordinator": {"internal", "idl", "scheduler", "exchange", "storage", "planner", "operators"},
	".":           {"internal", "idl", "scheduler", "exchange", "storage", "planner", "operators", "worker", "coordinator"},
	"cmd":         {"internal", "idl", "scheduler", "exchange", "storage", "planner", "operators", "worker", "coordinator", "."},
}

// layers orders the shared words: none may import one of a later layer.
var layers = map[string]int{
	"sqlerr": 0,
	"memory": 1, "wait": 1, "simd": 1, "types": 1,
	"vector": 2, "expr": 3, "plan": 4, "cluster": 5,
}

func TestImportsKeepToTheirRooms(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); entry.IsDir() && (file == "bench" || name == "testdata" || len(name) > 1 && name[0] == '.') {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range source.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if !mayImport(path.Dir(filepath.ToSlash(file)), imported) {
				t.Errorf("%s may not import %s", file, imported)
			}
			checked++
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func mayImport(folder, imported string) bool {
	if strings.Contains(imported, "duckdb") {
		return false
	}
	target, ours := strings.CutPrefix(imported, module)
	if !ours {
		return true
	}
	from, to := strings.Split(folder, "/"), strings.Split(path.Join(".", target), "/")
	if from[0] != to[0] {
		return slices.Contains(rooms[from[0]], to[0])
	}
	if from[0] == "internal" {
		layer, layered := layers[from[1]]
		return !layered || layers[to[1]] <= layer
	}
	return true
}

func TestTheRulesRefuse(t *testing.T) {
	for folder, imported := range map[string]string{
		"operators/join":     module + "/planner/bind",
		"coordinator":        module + "/worker",
		"internal/vector":    module + "/internal/plan",
		"scheduler":          module,
		"a_new_room":         module + "/internal/types",
		"storage/parquet/io": "github.com/duckdb/duckdb-go/v2",
	} {
		if mayImport(folder, imported) {
			t.Errorf("%s may import %s", folder, imported)
		}
	}
}

// Two copies of one protobuf file panic at start-up, so a program that embeds the
// engine beside another release of Arrow must not get Flight from us.
func TestTheEmbeddedEngineLinksNoServer(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for linked := range strings.FieldsSeq(string(out)) {
		for _, banned := range []string{"/arrow/flight", "/pqarrow", "/coordinator/flightsql", "/idl/ozone", "/idl/scql"} {
			if strings.Contains(linked, banned) {
				t.Errorf("the root package links %s", linked)
			}
		}
	}
}
