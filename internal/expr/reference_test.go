package expr

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr/function"
)

var rewrite = flag.Bool("rewrite", false, "write the tables of docs/functions.md")

const (
	referencePath   = "../../docs/functions.md"
	referenceMarker = "<!-- The rest is generated: go test ./internal/expr -run Reference -rewrite -->\n"
)

func usage(d function.Description) string {
	params := strings.Split(d.Params, ", ")
	for i, p := range params {
		if name, repeats := strings.CutSuffix(p, "..."); strings.HasSuffix(name, "?") {
			params[i] = "[" + strings.TrimSuffix(name, "?") + map[bool]string{true: "..."}[repeats] + "]"
		}
	}
	var forms, names []string
	for _, name := range d.Names {
		if function.IsOperator(name) && len(params) == 1 {
			forms = append(forms, "`"+name+" "+params[0]+"`")
		} else if function.IsOperator(name) {
			forms = append(forms, "`"+strings.Join(params, " "+name+" ")+"`")
		} else {
			names = append(names, "`"+name)
		}
	}
	if len(names) > 0 {
		forms = append(forms, strings.Join(names, "`, ")+"("+strings.Join(params, ", ")+")`")
	}
	return strings.Join(forms, ", ")
}

func referenceTables() string {
	var b strings.Builder
	cell := strings.NewReplacer("|", `\|`).Replace
	topic := ""
	for d := range function.Descriptions() {
		if d.Topic != topic {
			topic = d.Topic
			fmt.Fprintf(&b, "\n## %s\n\n| Form | Result | Meaning |\n|---|---|---|\n", topic)
		}
		fmt.Fprintf(&b, "| %s | %s | %s |\n", cell(usage(d)), d.Result, cell(d.Doc))
	}
	b.WriteString("\n## Aggregates\n\n| Form | Meaning |\n|---|---|\n")
	for form, doc := range Aggregates {
		fmt.Fprintf(&b, "| `%s` | %s |\n", cell(form), doc)
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	introduction, tables, _ := strings.Cut(string(must(os.ReadFile(referencePath))), referenceMarker)
	if *rewrite {
		if err := os.WriteFile(referencePath, []byte(introduction+referenceMarker+referenceTables()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != referenceTables() {
		t.Error("docs/functions.md is out of date; run this test with -rewrite")
	}
}
