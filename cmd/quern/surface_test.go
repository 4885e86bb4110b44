//go:build unix

package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/printer"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var rewrite = flag.Bool("rewrite", false, "write the supported surface into testdata/surface.txt")

// surfaceSQL lists what SQL offers besides its grammar. docs/functions.md has the functions,
// and a test of its own.
const surfaceSQL = `
	SELECT 'setting ' || name AS line FROM system.settings WHERE name NOT LIKE 'debug.%'
	UNION ALL SELECT 'procedure ' || name || '(' || parameters || ')' FROM system.procedures
	UNION ALL SELECT 'column system.' || table_name || '.' || column_name || ' ' || data_type
		FROM information_schema.columns WHERE table_schema = 'system'`

// TestTheSupportedSurface compares what programs may rely on with testdata/surface.txt. A
// release may add lines to that, and never removes or changes one.
func TestTheSupportedSurface(t *testing.T) {
	r := run(t, "", "sql", "--format=csv", "-c", surfaceSQL)
	if r.status != 0 {
		t.Fatal(r.stderr)
	}
	got := strings.Split(strings.TrimSpace(strings.ReplaceAll(r.stdout, `"`, "")), "\n")[1:]
	got = slices.Concat(got, optionSurface(t), commandSurface(rootCommand()), goSurface("quern", repository), goSurface("guest", filepath.Join(repository, "guest")))
	for _, code := range declaredCodes() {
		got = append(got, "sqlstate "+code)
	}
	slices.Sort(got)

	const path = "testdata/surface.txt"
	if *rewrite {
		must(0, os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o644))
	}
	want := strings.Split(strings.TrimSpace(readText(path)), "\n")
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("programs rely on this, which is gone: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("this is new; if it is to be supported for good, run the test with -rewrite: %s", line)
		}
	}
}

func declaredCodes() (codes []string) {
	for _, found := range regexp.MustCompile(`Code = "(\w{5})"`).FindAllStringSubmatch(readText(filepath.Join(repository, "internal/sqlerr/codes.go")), -1) {
		codes = append(codes, found[1])
	}
	return codes
}

// A code that is declared elsewhere would escape the snapshot, and could take a second meaning.
func TestEachSQLSTATEIsDeclaredOnce(t *testing.T) {
	codes, manual := declaredCodes(), readText(filepath.Join(repository, "docs/sql.md"))
	for i, code := range codes {
		if slices.Contains(codes[:i], code) {
			t.Errorf("%s has two names", code)
		}
		if code[2] == 'Q' && !strings.Contains(manual, "| `"+code+"` |") {
			t.Errorf("docs/sql.md does not list %s", code)
		}
	}
	stray := regexp.MustCompile(`sqlerr\.(Code = |Code\(|New\()"\w{5}"`)
	must(0, filepath.WalkDir(repository, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			if found := stray.FindString(readText(path)); found != "" {
				t.Errorf("%s has %s: declare it in internal/sqlerr/codes.go", path, found)
			}
		}
		return err
	}))
}

func commandSurface(command *cobra.Command) []string {
	lines := []string{"command " + command.CommandPath()}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("flag %s --%s %s -%s", command.CommandPath(), f.Name, f.Value.Type(), f.Shorthand), " -"))
		}
	})
	for _, child := range command.Commands() {
		lines = append(lines, commandSurface(child)...)
	}
	return lines
}

// goSurface lists the exported declarations of the package in dir.
func goSurface(name, dir string) (lines []string) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.go"))) {
		if !strings.HasSuffix(path, "_test.go") {
			files = append(files, must(parser.ParseFile(positions, path, nil, 0)))
		}
	}
	add := func(prefix string, node ast.Node) {
		var text strings.Builder
		must(0, printer.Fprint(&text, token.NewFileSet(), node))
		lines = append(lines, "go "+name+" "+prefix+strings.Join(strings.Fields(text.String()), " "))
	}
	addAll := func(funcs []*doc.Func, values []*doc.Value) {
		for _, f := range funcs {
			add("", f.Decl)
		}
		for _, value := range values {
			for _, name := range value.Names {
				add(value.Decl.Tok.String()+" ", ast.NewIdent(name))
			}
		}
	}
	pkg := must(doc.NewFromFiles(positions, files, name))
	addAll(pkg.Funcs, slices.Concat(pkg.Consts, pkg.Vars))
	for _, t := range pkg.Types {
		addAll(slices.Concat(t.Funcs, t.Methods), slices.Concat(t.Consts, t.Vars))
		fields, isStruct := t.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType)
		if !isStruct {
			add("", t.Decl)
			continue
		}
		add("type ", ast.NewIdent(t.Name+" struct"))
		for _, field := range fields.Fields.List {
			if field.Names == nil {
				add("embedded "+t.Name+".", field.Type)
			}
			for _, name := range field.Names {
				add("field "+t.Name+"."+name.Name+" ", field.Type)
			}
		}
	}
	return lines
}
