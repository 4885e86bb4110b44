package scql

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	pb "github.com/querndb/quern/idl/scql"
)

func TestPlainOperators(t *testing.T) {
	all := serve(t, 1, nil)
	// check gives build the columns k, i, f, s and b.
	check := func(name, want string, build func(d *draft, k, i, f, s, b tensor) []tensor) {
		t.Run(name, func(t *testing.T) {
			d := &draft{}
			c := d.rows(alice, "IIFSB", "(1, 7, 2.5, 'Pear', true), (2, -7, -0.5, 'a string that is not inline', false), (1, null, null, null, null), (null, 0, 4, 'Pear', true)")
			if got := show(all.run(t, d.publish(build(d, c[0], c[1], c[2], c[3], c[4])...))); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
	for op, want := range map[string]string{
		"Add I": "9 -5 NULL 2", "Minus I": "5 -9 NULL -2", "Mul I": "14 -14 NULL 0", "Div F": "3.5 -3.5 NULL 0", "IntDiv I": "3 -3 NULL 0",
		"Mod I": "1 -1 NULL 0", "Pow I": "49 49 NULL 0", "Less B": "false true NULL true", "NotEqual B": "true true NULL true",
	} {
		check(op, want, func(d *draft, _, i, _, _, _ tensor) []tensor {
			return d.op(op[:len(op)-2], op[len(op)-1:], with{"Left": i, "Right": d.constant(2, i)})
		})
	}
	for op, want := range map[string]string{
		"Abs F": "2.5 0.5 NULL 4", "Ceil I": "3 0 NULL 4", "Floor I": "2 -1 NULL 4", "Round I": "2 0 NULL 4", "Cast I": "2 0 NULL 4",
		"Cast S": "2.5 -0.5 NULL 4", "Cast B": "true true NULL true", "Sqrt F": "1.5811388300841898 NaN NULL 2", "IsNull B": "false false true false",
		"Log2 F": "1.3219280948873624 NaN NULL 2", "Log10 F": "0.3979400086720376 NaN NULL 0.6020599913279624",
		"ReduceSum F": "6", "ReduceAvg F": "2", "ReduceMin F": "-0.5", "ReduceMax F": "4", "ReduceCount I": "3",
	} {
		check(op, want, func(d *draft, _, _, f, _, _ tensor) []tensor {
			return d.op(op[:len(op)-2], op[len(op)-1:], with{"In": f})
		})
	}
	for op, want := range map[string]string{
		"GroupSum I": "7 -7 0", "GroupAvg F": "7 -7 0", "GroupMin I": "7 -7 0", "GroupCount I": "1 1 1", "GroupCountDistinct I": "1 1 1",
		"GroupFirstOf I": "7 -7 0", "GroupPercentileDisc I": "NULL -7 0",
	} {
		check(op, want, func(d *draft, k, i, _, _, _ tensor) []tensor {
			return d.op(op[:len(op)-2], op[len(op)-1:], d.group(k, with{"In": i, "percent": 1.0}))
		})
	}
	for op, want := range map[string]string{"RowNumber I": "1 1 1 2", "Rank I": "1 1 1 2", "PercentRank F": "0 0 0 1"} {
		check(op, want, func(d *draft, k, _, _, s, _ tensor) []tensor {
			g := d.group(s, with{})
			return d.op(op[:len(op)-2], op[len(op)-1:], with{"Key": k, "PartitionId": g["GroupId"], "PartitionNum": g["GroupNum"], "reverse": "1"})
		})
	}
	check("zero divisor", "+Inf -Inf NULL NaN", func(d *draft, _, i, _, _, _ tensor) []tensor {
		return d.op("Div", "F", with{"Left": i, "Right": d.constant(0, i)})
	})
	check("exact power", "3909821048582988049 -79792266297612001 NULL 0", func(d *draft, _, i, _, _, b tensor) []tensor {
		exponent := d.op("CaseWhen", "I", with{"Condition": b, "Value": d.constant(22, i), "ValueElse": d.constant(20, i)})
		magnitude := d.op("Pow", "I", with{"Left": i, "Right": exponent})
		return d.op("Mul", "I", with{"Left": magnitude, "Right": d.op("CaseWhen", "I", with{"Condition": b, "Value": d.constant(1, i), "ValueElse": d.constant(-1, i)})})
	})
	check("NULL in logic", "true true true true|false false false false|7 -0.5 NULL 0|7 -7 1 0|7 2 1 0", func(d *draft, k, i, f, _, b tensor) []tensor {
		return slices.Concat(d.op("LogicalOr", "B", with{"Left": b, "Right": d.constant(true, b)}), d.op("LogicalAnd", "B", with{"Left": b, "Right": d.constant(false, b)}),
			d.op("If", "F", with{"Condition": b, "ValueIfTrue": i, "ValueIfFalse": f}), d.op("IfNull", "I", with{"Expr": i, "AltValue": k}),
			d.op("Greatest", "I", with{"In": []tensor{k, i}}))
	})
	check("booleans as numbers", "2|false|7 -7 1 0", func(d *draft, k, i, _, _, b tensor) []tensor {
		return slices.Concat(d.op("ReduceSum", "I", with{"In": b}), d.op("ReduceMin", "B", with{"In": b}), d.op("Coalesce", "I", with{"Exprs": []tensor{i, k}}))
	})
	check("rows", "-7 7 NULL 0|7 0|-7 NULL|4 1|7", func(d *draft, k, i, _, _, b tensor) []tensor {
		return slices.Concat(d.op("Sort", "I", with{"Key": k, "In": i, "reverse": true}), d.op("Filter", "I", with{"Filter": b, "In": i}),
			d.op("Limit", "I", with{"In": i, "offset": 1, "count": 2}), d.op("Shape", "I", with{"In": i, "axis": -1}),
			d.op("ReducePercentileDisc", "I", with{"In": i, "percent": 0.75}))
	})
	check("sets", "Pear a string that is not inline NULL|false false true false", func(d *draft, k, i, _, s, _ tensor) []tensor {
		distinct := d.fresh(alice, "S")
		d.add("Unique", nil, with{"Key": s}, with{"UniqueKey": distinct})
		return append(distinct, d.op("In", "B", with{"Left": i, "Right": k, "in_type": 2})...)
	})
	check("Arrow functions", "PEAR NULL|Pear-Pear NULL|ea NULL|ar NULL", func(d *draft, _, _, _, s, _ tensor) []tensor {
		s = d.op("FilterByIndex", "S", with{"RowsIndexFilter": d.rows(alice, "I", "(0), (null)"), "Data": s})[0]
		return slices.Concat(d.op("ArrowFunc", "S", with{"In": s, "func_name": "utf8_upper"}),
			d.op("ArrowFunc", "S", with{"In": []tensor{s, s, d.constant("-", s)}, "func_name": "binary_join_element_wise"}),
			d.op("ArrowFunc", "S", with{"In": s, "func_name": "utf8_trim", "func_options": arrowOptions(t, with{"characters": "rP"})}),
			d.op("ArrowFunc", "S", with{"In": s, "func_name": "utf8_slice_codeunits", "func_options": arrowOptions(t, with{"start": -2, "stop": 9, "step": 1})}))
	})
	check("times", "2024-02-29 13:05:00 NULL|2024-02-29 13:05:00|1709211900|2024-02-29 13:05:00", func(d *draft, _, _, _, _, _ tensor) []tensor {
		options := arrowOptions(t, with{"format": "%d/%m/%Y %H:%M", "error_is_null": true})
		parsed := d.op("ArrowFunc", "D", with{"In": d.rows(alice, "S", "('29/02/2024 13:05'), ('soon')"), "func_name": "strptime", "func_options": options})
		moment := d.op("Cast", "D", with{"In": d.rows(alice, "S", "('2024-02-29 13:05:00')")})
		return slices.Concat(parsed, moment, d.op("Cast", "T", with{"In": moment}), d.op("Cast", "S", with{"In": moment}))
	})
}

func arrowOptions(t testing.TB, options with) string {
	var fields []arrow.Field
	var members []string
	for name, x := range options {
		field, text := arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}, fmt.Sprint(x)
		switch x.(type) {
		case string:
			field.Type, text = arrow.BinaryTypes.Binary, strconv.Quote(base64.StdEncoding.EncodeToString([]byte(text)))
		case bool:
			field.Type = arrow.FixedWidthTypes.Boolean
		}
		fields, members = append(fields, field), append(members, fmt.Sprintf("%q: %s", name, text))
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "o", Type: arrow.StructOf(fields...)}}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"o": {`+strings.Join(members, ",")+`}}]`))
	file := must(os.Create(filepath.Join(t.TempDir(), "options")))
	defer file.Close()
	writer := must(ipc.NewFileWriter(file, ipc.WithSchema(schema)))
	must(0, writer.Write(must(record, err)))
	must(0, writer.Close())
	return base64.StdEncoding.EncodeToString(must(os.ReadFile(file.Name())))
}

// A twin is a computation over the columns of twinRows, which lie at alice or in secret.
type twin func(d *draft, k, i, j, f, g, s, b, big tensor) []tensor

const twinLetters = "IIIFFSBI"

// twinRows has ties in k and s, no zero in j, g within (0, 1), and the ends of the range in big.
func twinRows(random *rand.Rand, n int) string {
	var rows []string
	for row := range n {
		big := []int64{math.MinInt64 + 1, math.MaxInt64, -1, 0, 1 << 62}[row%5]
		rows = append(rows, fmt.Sprintf("(%d, %d, %d, %v, %v, 'name %d', %v, %d)", random.IntN(3), random.IntN(2001)-1000, (random.IntN(9)+1)*(1-2*random.IntN(2)),
			float64(random.IntN(801)-400)/4, float64(random.IntN(7)+1)/8, random.IntN(3), random.IntN(2) == 0, big))
	}
	return strings.Join(rows, ",")
}

var twins = map[string]twin{
	"arithmetic": func(d *draft, k, i, j, f, g, _, b, _ tensor) (out []tensor) {
		for _, op := range []string{"Add", "Minus", "Mul"} {
			out = slices.Concat(out, d.op(op, "IFFI", with{"Left": []tensor{i, i, f, b}, "Right": []tensor{j, f, g, j}}),
				d.op(op, "F", with{"Left": d.constant(1.5, f), "Right": i}))
		}
		return slices.Concat(out, d.op("Div", "FF", with{"Left": []tensor{i, f}, "Right": []tensor{j, j}}),
			d.op("IntDiv", "II", with{"Left": []tensor{i, f}, "Right": []tensor{j, g}}), d.op("Mod", "I", with{"Left": i, "Right": j}),
			d.op("Pow", "IF", with{"Left": []tensor{j, g}, "Right": []tensor{k, g}}))
	},
	"comparisons": func(d *draft, k, i, j, f, _, s, b, big tensor) (out []tensor) {
		for _, op := range []string{"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"} {
			out = slices.Concat(out, d.op(op, "BBBB", with{"Left": []tensor{k, f, big, big}, "Right": []tensor{d.constant(1, k), j, i, big}}))
		}
		named := d.op("Equal", "B", with{"Left": s, "Right": d.constant("name 1", s)})
		return slices.Concat(out, d.op("LogicalAnd", "B", with{"Left": named, "Right": b}), d.op("LogicalOr", "B", with{"Left": named, "Right": b}), d.op("Not", "B", with{"In": b}))
	},
	"choices": func(d *draft, k, i, j, f, _, s, b, big tensor) []tensor {
		return slices.Concat(d.op("If", "S", with{"Condition": k, "ValueIfTrue": s, "ValueIfFalse": d.constant("none", s)}),
			d.op("CaseWhen", "F", with{"Condition": []tensor{b, k}, "Value": []tensor{i, f}, "ValueElse": d.constant(3, i)}),
			d.op("Greatest", "F", with{"In": []tensor{i, f, j}}), d.op("Least", "I", with{"In": []tensor{big, j}}),
			d.op("Cast", "I", with{"In": f}), d.op("Cast", "F", with{"In": i}), d.op("Cast", "B", with{"In": k}),
			d.op("Abs", "F", with{"In": f}), d.op("Ceil", "I", with{"In": f}), d.op("Floor", "I", with{"In": f}), d.op("Floor", "I", with{"In": i}))
	},
	"functions": func(d *draft, _, _, _, f, g, _, _, _ tensor) []tensor {
		out := d.op("ATan2", "F", with{"Left": f, "Right": g})
		for _, op := range strings.Fields("Sqrt Exp Ln Degrees Radians Sin Cos Tan Cot ASin ACos ATan") {
			out = append(out, d.op(op, "F", with{"In": g})...)
		}
		return out
	},
	"order": func(d *draft, k, i, _, f, _, s, _, big tensor) []tensor {
		down := d.op("Sort", "IIS", with{"Key": []tensor{k, big}, "In": []tensor{k, big, s}, "reverse": true})
		return slices.Concat(down, d.op("Limit", "IIS", with{"In": down, "offset": 2, "count": 3}), d.sorted(2, []tensor{f, i}),
			d.op("ReducePercentileDisc", "F", with{"In": f, "percent": 0.3}))
	},
	"reductions": func(d *draft, _, i, _, f, _, _, b, big tensor) []tensor {
		return slices.Concat(d.op("ReduceSum", "F", with{"In": f}), d.op("ReduceSum", "I", with{"In": b}), d.op("ReduceAvg", "F", with{"In": i}),
			d.op("ReduceAvg", "F", with{"In": f}), d.op("ReduceMin", "I", with{"In": big}), d.op("ReduceMax", "I", with{"In": big}))
	},
	"groups": func(d *draft, k, i, _, f, _, _, _, _ tensor) []tensor {
		c := d.sorted(2, []tensor{k, f, i})
		ops := [][]any{{"Sum", "I", c[2]}, {"Avg", "F", c[2]}, {"Avg", "F", c[1]}, {"Min", "I", c[2]}, {"Max", "F", c[1]}, {"Count", "I", c[2]}, {"PercentileDisc", "F", c[1]}}
		if k.place != inSecret {
			out := d.op("GroupFirstOf", "I", d.group(c[0], with{"In": c[0]}))
			for _, op := range ops {
				out = append(out, d.op("Group"+op[0].(string), op[1].(string), d.group(c[0], with{"In": op[2], "percent": 0.5}))...)
			}
			return d.sorted(1, out)
		}
		out, marks := []tensor{c[0]}, d.marks(c[0])
		for _, op := range ops {
			name := strings.Replace("ObliviousGroup"+op[0].(string), "GroupPercentile", "Percentile", 1)
			out = append(out, d.op(name, op[1].(string), with{"Group": marks, "In": op[2], "percent": 0.5})...)
		}
		return d.sorted(1, d.lastOfGroups(marks, out))
	},
	"ranks": func(d *draft, k, _, _, _, g, _, _, _ tensor) []tensor {
		c := d.sorted(2, []tensor{k, g})
		if k.place == inSecret {
			in := with{"Group": d.marks(c[0]), "In": d.marks(c...)}
			return slices.Concat(d.op("ObliviousRank", "I", in), d.op("ObliviousPercentRank", "F", in), d.op("ObliviousGroupCount", "I", in))
		}
		partition := d.group(c[0], with{})
		in := with{"Key": c[1], "PartitionId": partition["GroupId"], "PartitionNum": partition["GroupNum"], "reverse": "0"}
		return slices.Concat(d.op("Rank", "I", in), d.op("PercentRank", "F", in), d.op("RowNumber", "I", in))
	},
	"join": func(d *draft, k, i, j, f, _, _, _, _ tensor) []tensor {
		left, right := d.fresh(k.place, "II"), d.fresh(k.place, "IF")
		if k.place == inSecret {
			d.add("SecretJoin", nil, with{"LeftKey": k, "RightKey": j, "Left": []tensor{k, i}, "Right": []tensor{j, f}}, with{"LeftOutput": left, "RightOutput": right})
			return d.sorted(4, slices.Concat(left, right))
		}
		d.add("Replicate", []int{alice}, with{"Left": []tensor{k, i}, "Right": []tensor{j, f}, "input_party_codes": []string{"alice", "alice"}}, with{"LeftOut": left, "RightOut": right})
		return d.sorted(4, d.op("Filter", "IIIF", with{"Filter": d.op("Equal", "B", with{"Left": left[0], "Right": right[0]}), "In": slices.Concat(left, right)}))
	},
}

func TestSecretOperatorsAgreeWithPlainOnes(t *testing.T) {
	sizes := []int{0, 6}
	soak := os.Getenv("QUERN_SOAK") != ""
	if soak {
		sizes = []int{0, 1, 2, 11, 64}
	}
	for parties := 2; parties <= mostParties(); parties++ {
		all := serve(t, parties, nil)
		for name, compute := range twins {
			for _, n := range sizes {
				if !soak && (name == "functions" && n > 0 || name == "arithmetic" && parties > 2) {
					continue // they take thousands of rounds
				}
				t.Run(fmt.Sprintf("%s of %d rows among %d", name, n, parties), func(t *testing.T) {
					d, rows := &draft{}, twinRows(rand.New(rand.NewPCG(uint64(n), uint64(parties))), n)
					for _, place := range []int{alice, inSecret} {
						c := d.move(place, d.rows(alice, twinLetters, rows)...)
						d.publish(compute(d, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])...)
					}
					got := all.run(t, d)
					for i, plain := range got[:len(got)/2] {
						if secret := got[len(got)/2+i]; !agree(plain, secret) {
							t.Errorf("column %d:\nplain  %v %v\nsecret %v %v", i, plain.ElemType, cells(plain), secret.ElemType, cells(secret))
						}
					}
				})
			}
		}
	}
}

// agree allows for fixed point, and for a secret reduction of no rows having no row.
func agree(plain, secret *pb.Tensor) bool {
	if plain.ElemType != secret.ElemType || len(cells(secret)) == 0 && slices.Equal(cells(plain), []string{"NULL"}) {
		return plain.ElemType == secret.ElemType
	} else if len(plain.DoubleData) == 0 {
		return slices.Equal(cells(plain), cells(secret))
	}
	return slices.EqualFunc(plain.DoubleData, secret.DoubleData, func(x, y float64) bool { return math.Abs(x-y) <= 2e-4*max(1, math.Abs(x)) })
}

func TestOperatorsBetweenParties(t *testing.T) {
	all := serve(t, 3, nil)
	check := func(name, want string, build func(d *draft, left, right []tensor) []tensor) {
		t.Run(name, func(t *testing.T) {
			d := &draft{}
			left, right := d.rows(bob, "IS", "(1, 'a'), (2, 'b'), (2, 'c'), (3, 'a')"), d.rows(carol, "FS", "(2.0, 'x'), (2.0, 'y'), (3.0, 'z'), (4.5, 'x')")
			if got := show(all.run(t, d.publish(build(d, left, right)...))); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
	for kind, want := range []string{"a b b c c|z x y x y", "a a b b c c|z NULL x y x y", "a b b c c NULL|z x y x y x"} {
		for algorithm := range 2 {
			check(fmt.Sprint("Join ", kind, algorithm), want, func(d *draft, left, right []tensor) []tensor {
				joined := d.join(kind, algorithm, left, right)
				return d.sorted(2, d.move(alice, joined[1], joined[3]))
			})
		}
	}
	pair := []string{"bob", "carol"}
	check("In", "false true true true", func(d *draft, left, right []tensor) []tensor {
		out := d.fresh(bob, "B")
		d.add("In", []int{bob, carol}, with{"Left": left[0], "Right": right[0], "in_type": 0, "psi_algorithm": 3, "input_party_codes": pair, "reveal_to": "bob"}, with{"Out": out})
		return out
	})
	check("Replicate", "a b a b a b a b|x x y y z z x x", func(d *draft, left, right []tensor) []tensor {
		two, l, r := d.op("Limit", "S", with{"In": left[1], "offset": 0, "count": 2}), d.fresh(bob, "S"), d.fresh(carol, "S")
		d.add("Replicate", []int{bob, carol}, with{"Left": two, "Right": right[1], "input_party_codes": pair}, with{"LeftOut": l, "RightOut": r})
		return append(l, r...)
	})
	check("GroupHeSum", "6.5 2 3", func(d *draft, left, right []tensor) []tensor {
		out := d.fresh(carol, "F")
		d.add("GroupHeSum", []int{bob, carol}, d.group(left[1], with{"In": right[0], "input_party_codes": pair}), with{"Out": out})
		return out
	})
	check("Concat", "1 2 2 3 2 2 3 4.5|a b c a x y z x|8", func(d *draft, left, right []tensor) []tensor {
		numbers := d.op("Concat", "F", with{"In": d.move(inSecret, left[0], right[0]), "axis": 0})
		names := d.op("Concat", "S", with{"In": d.move(inSecret, left[1], right[1]), "axis": 0})
		count := d.fresh(alice, "I")
		d.add("Shape", []int{alice}, with{"In": names, "axis": 0}, with{"Out": count})
		return slices.Concat(numbers, d.move(inPublic, names...), count)
	})
	check("public values", "a b c a|2 2 3 4", func(d *draft, left, right []tensor) []tensor {
		return append(d.move(inPublic, left[1]), d.op("Floor", "I", with{"In": d.move(inPublic, right[0])})...)
	})
}

func TestLongColumnsKeepTheirOrder(t *testing.T) {
	const rows = 9000
	d := &draft{}
	c := d.sql(bob, "IS", fmt.Sprintf("select n, if(n %% 7 = 0, null, concat('a rather long string ', n)) from generate_series(1, %d) as g(n) order by n desc", rows))
	c = d.move(alice, d.sorted(1, c)...)
	got := serve(t, 2, nil).run(t, d.publish(d.op("Add", "I", with{"Left": c[0], "Right": c[0]})[0], c[1], d.op("GroupMax", "S", d.group(c[0], with{"In": c[1]}))[0]))
	var doubled, names []string
	for n := 1; n <= rows; n++ {
		if doubled, names = append(doubled, strconv.Itoa(2*n)), append(names, fmt.Sprint("a rather long string ", n)); n%7 == 0 {
			names[n-1] = "NULL"
		}
	}
	if !slices.Equal(cells(got[0]), doubled) || !slices.Equal(cells(got[1]), names) || !slices.Equal(cells(got[2]), names) {
		t.Errorf("got %.200s", show(got))
	}
}

func TestSinks(t *testing.T) {
	all := serve(t, 1, func(_ int, _ string, file *PartyFile) {
		file.DumpDir, file.Tables = "out", []OfferedTable{{Name: "db.kept", Path: "kept", Writable: true}}
	})
	const rows = `(1, 'say "hi"', '2024-01-02 03:04:05', 86400, 0.5), (2, null, null, null, null)`
	d := &draft{}
	c := d.rows(alice, "iSDTf", rows)
	d.sink("DumpFile", with{"In": c, "file_path": "a.csv", "field_deliminator": ";", "line_terminator": "\n", "quoting_style": 1})
	d.sink("InsertTable", with{"In": c, "table_name": "db.kept", "column_names": strings.Fields("Id b c d e")})
	d.sink("Publish", with{"In": c})
	requests := all.requests(d)
	requests[0].JobParams.TimeZone = "+01:00"
	got := all.send(requests)[0]
	if want := `1 2|say "hi" NULL|2024-01-02 04:04:05 NULL|90000 NULL|0.5 NULL`; show(got.OutColumns) != want || got.NumRowsAffected != 4 {
		t.Fatalf("got %v", got)
	}
	if first := got.OutColumns[0]; len(first.Int32Data) != 2 || first.DataValidity != nil || first.Shape.Dim[0].GetDimValue() != 2 || first.Name != "c0" {
		t.Errorf("got %v", first)
	}
	want := "\"c0\";\"c1\";\"c2\";\"c3\";\"c4\"\n1;\"say \"\"hi\"\"\";\"2024-01-02 03:04:05\";90000;0.5\n2;NULL;NULL;NULL;NULL\n"
	if text := must(os.ReadFile(filepath.Join(all[0].dir, "out", "a.csv"))); !bytes.Equal(text, []byte(want)) {
		t.Errorf("got %s", text)
	}
	wantStatus(t, all.send(requests)[0].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "exists")

	d = &draft{}
	if got := show(all.run(t, d.publish(d.sql(alice, "ID", "select kept.ID, kept.c from db.kept order by 1")...))); got != "1 2|2024-01-02 03:04:05 NULL" {
		t.Errorf("got %s", got)
	}
}

func TestThePlannersDialects(t *testing.T) {
	all := serve(t, 1, func(_ int, dir string, file *PartyFile) {
		write(filepath.Join(dir, "user.csv"), "Id,order,price,name,at\n1,7,1.50,Zoë,2024-01-31 10:30:00\n2,0,,al,2024-03-01 00:00:00\n")
		file.Tables = []OfferedTable{{Name: "db.user"}}
	})
	for query, want := range map[string]string{
		"F user.order/2": "3.5 0", "F 1+2*-user.id/user.order": "0.7142857142857143 NULL", "I user.order div 2": "3 0", `I "user"."order"//2`: "3 0",
		"I user.id%user.order": "1 NULL", "F ifnull(`user`.`price`,0)": "1.5 0", "S if(user.order,'y','n')": "y n", "I length(user.name)": "4 2",
		"F cast(user.id as decimal(64,30))/8": "0.125 0.25", "I cast(user.id as signed)": "1 2", "S concat(user.name,'-',user.price)": "Zoë-1.50 NULL",
		"I instr(user.name,'l')": "0 2", "F truncate(user.price,0)": "1 NULL", "S substring(user.name,-2,1)": "o a", "B user.price<=>null": "false true",
		"D date_add(user.at, interval 1 month)": "2024-02-29 10:30:00 2024-04-01 00:00:00", "D subdate(user.at,1)": "2024-01-30 10:30:00 2024-02-29 00:00:00",
		"I datediff(user.at,'2024-01-01')": "30 60", "D last_day(user.at)": "2024-01-31 00:00:00 2024-03-31 00:00:00", "B user.at<now()": "true true",
		"S date_format(user.at,'%Y-%m-%dT%H:%i')": "2024-01-31T10:30 2024-03-01T00:00", "D str_to_date('1/2/2024','%d/%m/%Y')": "2024-02-01 00:00:00 2024-02-01 00:00:00",
		"I (select count(1) from db.user as a join db.user as b join db.user as c on b.id=c.id where a.id>=user.id)": "4 2",
		"I sum(user.id>1) over ()": "1 1", "I row_number() over (order by user.price)": "2 1", "F round(user.price,0)": "2 NULL",
		"S concat('<',substr(user.name,user.id-1),'>')": "<> <al>", "S concat('<',substr(user.name,-3,2),'>')": "<Zo> <>",
		"S substr(user.name,1,cast(user.price as signed))": "Zo NULL",
		"F sum(user.id) over ()/2":                         "1.5 1.5", "F user.id/count(1) over (order by user.id)": "1 1",
		"S case when user.id in (1,3) then trim(' a ') else 'it''s' end": "a it's", "B (user.id=1) xor (user.order=0)": "true true",
	} {
		t.Run(query, func(t *testing.T) {
			d := &draft{}
			columns := d.sql(alice, query[:1], "select "+query[2:]+" as end from db.user order by user.id limit 0,5;")
			if got := show(all.run(t, d.publish(columns...))); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
