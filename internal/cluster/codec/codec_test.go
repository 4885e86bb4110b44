package codec

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

var allOps = []plan.Op{
	new(plan.Scan), new(plan.Values), new(plan.Series), new(plan.SpoolScan), new(plan.Receive), new(plan.Filter),
	new(plan.Project), new(plan.Expand), new(plan.Unnest), new(plan.Join), new(plan.Aggregate), new(plan.Window),
	new(plan.Sort), new(plan.TopN), new(plan.Limit), new(plan.Union), new(plan.Recursive), new(plan.Write), new(plan.Send),
	new(plan.Modify),
}

// plannerOnly are the fields that never reach a worker.
var plannerOnly = []string{"Table.Files", "Table.Rows", "Table.Stats", "Join.Lateral", "Aggregate.Sets", "Aggregate.SetIndex"}

// A filler sets every exported field, however deep, to something other than its zero.
type filler struct {
	count, splits int64
	depth         map[reflect.Type]int
	ops           []plan.Op // for the nodes yet to be filled
}

func (f *filler) fill(v reflect.Value) {
	f.count++
	switch p := v.Addr().Interface().(type) {
	case *types.Type:
		*p = []types.Type{types.Decimal(20, 3), types.List(types.Struct(types.Field{Name: "a\xff", Type: types.Date}))}[f.count%2]
	case *types.Value:
		*p = []types.Value{types.Null, types.StringValue("\xff"), types.Int128Value(types.Int128{Lo: 1 << 63, Hi: -f.count})}[f.count%3]
	case *time.Time:
		*p = time.Unix(0, f.count)
	case *plan.Op:
		op := reflect.New(reflect.TypeOf(f.ops[0]).Elem())
		f.ops = append(f.ops[1:], f.ops[0])
		f.fill(op.Elem())
		v.Set(op)
	case *plan.Split: // of a file or of a region, in turn
		f.fillByKind(v)
		if f.splits++; f.splits%2 == 0 {
			p.Region, p.Await = 0, 0
		} else {
			p.File, p.Begin, p.End = nil, 0, 0
		}
	case *cluster.QueryID:
		*p = "query"
	case *expr.Op:
		*p = expr.OpCall
	default:
		f.fillByKind(v)
	}
}

func (f *filler) fillByKind(v reflect.Value) {
	switch t := v.Type(); v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint8: // an enum
		v.SetUint(uint64(1 + f.count%2))
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(f.count)
	case reflect.Float64:
		v.SetFloat(float64(f.count))
	case reflect.String:
		v.SetString(strings.Repeat("s", int(1+f.count%50)))
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		f.fill(v.Elem())
	case reflect.Array:
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	case reflect.Slice:
		if f.depth[t]++; f.depth[t] <= 2 {
			v.Set(reflect.MakeSlice(t, 2, 2))
			f.fill(v.Index(0))
			f.fill(v.Index(1))
		}
		f.depth[t]--
	case reflect.Map:
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		f.fill(key)
		f.fill(value)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range t.NumField() {
			if field := t.Field(i); field.IsExported() && !slices.Contains(plannerOnly, t.Name()+"."+field.Name) {
				f.fill(v.Field(i))
			}
		}
	default:
		panic("cannot fill a " + t.String())
	}
}

func fill[T any](ops ...plan.Op) *T {
	value := new(T)
	(&filler{depth: map[reflect.Type]int{}, ops: ops}).fill(reflect.ValueOf(value).Elem())
	return value
}

// This fails when a field is added to a plan and not to the codec. The plans are nonsense,
// so what the decoder objects to is ignored.
func TestEveryFieldSurvives(t *testing.T) {
	for _, op := range allOps {
		want := fill[cluster.Instance](op)
		want.Fragment.ID, want.Settings.BatchRows = want.ID.Fragment, 7
		e := new(encoder)
		body, err := proto.Marshal(e.instance(want))
		var message pb.Instance
		if err != nil || e.err != nil || proto.Unmarshal(body, &message) != nil {
			t.Fatalf("%T: %v, %v", op, e.err, err)
		}
		if got := new(decoder).instance(&message); !reflect.DeepEqual(got, want) {
			t.Errorf("an instance with a %T changed on the way", op)
		}
	}
	want := []cluster.Report{*fill[cluster.Report]()}
	want[0].State = cluster.Failed
	if got, err := DecodeReports(EncodeReports(want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("a report changed on the way: %v", err)
	}
}

func TestEveryOperatorIsListed(t *testing.T) {
	names, _ := filepath.Glob("../../plan/*.go")
	declared := 0
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if n.Recv != nil && n.Name.Name == "columns" && n.Type.Results != nil && !isSameColumns(n.Recv.List[0]) {
					declared++
				}
			case *ast.StructType:
				if slices.ContainsFunc(n.Fields.List, isSameColumns) {
					declared++
				}
			}
			return true
		})
	}
	if declared != len(allOps) {
		t.Errorf("package plan has %d operators, and the codec is tested on %d", declared, len(allOps))
	}
}

func isSameColumns(field *ast.Field) bool {
	name, ok := field.Type.(*ast.Ident)
	return ok && name.Name == "sameColumns"
}

// sample returns a valid instance: a filtered scan.
func sample(t testing.TB) *cluster.Instance {
	k := plan.Column{ID: 1, Name: "k", Type: types.Int32}
	scan := &plan.Node{ID: 1, Op: &plan.Scan{
		Table: &plan.Table{Name: "t", Format: plan.CSV, Fields: []types.Field{{Name: "k", Type: k.Type}}},
		Read:  []plan.Column{k}, Fields: []int{0},
	}}
	filter := plan.New(&plan.Filter{Condition: expr.Predicate(expr.Less, k.Ref(), expr.Constant(k.Type, types.IntValue(5)))}, scan)
	fragment := &plan.Fragment{Roots: []*plan.Node{plan.New(&plan.Send{Exchange: plan.ResultExchange}, filter)}}
	layout, err := cluster.Lay(cluster.Instance{ID: cluster.InstanceID{Query: "q"}}, []*plan.Fragment{fragment}, [][]string{{"w:1"}})
	if err != nil {
		t.Fatal(err)
	}
	instance := layout.Instances[0][0]
	instance.Splits[1] = []plan.Split{{File: &plan.File{Path: "/t.csv"}, End: 9}}
	return instance
}

func TestBadInstancesAreRefused(t *testing.T) {
	filter := func(m *pb.Instance) *pb.Node { return m.Fragment.Roots[0].Inputs[0] }
	constant := func(m *pb.Instance) *pb.Expr { return filter(m).GetFilter().Condition.Args[1] }
	for complaint, spoil := range map[string]func(*pb.Instance){
		"":                    func(*pb.Instance) {},
		"version 2":           func(m *pb.Instance) { m.Version = 2 },
		"does not know":       func(m *pb.Instance) { constant(m).ProtoReflect().SetUnknown([]byte{0xf8, 0x07, 1}) },
		"query id":            func(m *pb.Instance) { m.Id = nil },
		"number of instances": func(m *pb.Instance) { m.Count = 0 },
		"end in a Send":       func(m *pb.Instance) { m.Fragment = nil },
		"node is missing":     func(m *pb.Instance) { filter(m).Op = nil },
		"not a known":         func(m *pb.Instance) { constant(m).Type.Kind = 260 },
		"number of members":   func(m *pb.Instance) { constant(m).Type.Kind = pb.Type_LIST },
		"does not fit":        func(m *pb.Instance) { constant(m).Value.Low = 1 << 40 },
		"not produced":        func(m *pb.Instance) { filter(m).GetFilter().Condition.Args[0].Column = 9 },
		"needs peers":         func(m *pb.Instance) { m.Outputs[0].Peers = nil },
		"no file":             func(m *pb.Instance) { m.Files = nil },
		"not a scan":          func(m *pb.Instance) { m.Splits[0].Node = 5 },
		"out of range":        func(m *pb.Instance) { m.Settings.BatchRows = 1 << 20 },
		"recursion": func(m *pb.Instance) {
			for e, depth := constant(m), 0; depth < MaxDepth; e, depth = e.Args[0], depth+1 {
				e.Args = []*pb.Expr{{}}
			}
		},
	} {
		message := new(encoder).instance(sample(t))
		spoil(message)
		body, _ := proto.Marshal(message)
		got, err := UnmarshalInstance(body)
		if complaint == "" && (err != nil || !reflect.DeepEqual(got, sample(t))) {
			t.Errorf("a good instance: %v", err)
		}
		if complaint != "" && (sqlerr.CodeOf(err) != sqlerr.ProtocolViolation || !strings.Contains(err.Error(), complaint)) {
			t.Errorf("got %v, want a complaint of %q", err, complaint)
		}
	}
}

func FuzzUnmarshalInstance(f *testing.F) {
	body, _ := MarshalInstance(sample(f))
	f.Add(body)
	for _, op := range allOps {
		instance := sample(f)
		root := instance.Fragment.Roots[0]
		root.Inputs[0] = plan.New(*fill[plan.Op](op), root.Inputs[0])
		body, _ = MarshalInstance(instance)
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		instance, err := UnmarshalInstance(body)
		if err != nil {
			return
		}
		if body, err = MarshalInstance(instance); err == nil {
			_, err = UnmarshalInstance(body)
		}
		if err != nil {
			t.Fatalf("an accepted instance cannot be sent on: %v", err)
		}
	})
}
