package bind

import (
	"path"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/syntax"
)

// foreignNames has, for each kind of name, those of other engines and what stands for them here.
var foreignNames = map[string][]struct{ names, instead string }{
	"function": {
		{"read_csv_auto", "read_csv"},
		{"read_json_auto read_ndjson read_ndjson_auto", "read_json"},
		{"parquet_scan", "read_parquet"},
		{"range", "generate_series(first, last), which includes both"},
		{"year quarter month week day hour minute second epoch", "extract(NAME FROM x)"},
		{"strftime date_format", "to_char(x, 'YYYY-MM-DD')"},
		{"strptime str_to_date", "to_timestamp(text, 'YYYY-MM-DD HH24:MI') or to_date"},
		{"date_diff datediff", "the difference of two dates, which is in days, or of two timestamps, which is an interval"},
		{"today curdate", "current_date"},
		{"ifnull nvl", "coalesce"},
		{"if iif", "CASE WHEN … THEN … ELSE … END"},
		{"len", "length, or cardinality for an array"},
		{"contains instr", "strpos or LIKE"},
		{"string_split split", "string_to_array"},
		{"regexp_extract", "regexp_substr"},
		{"json_extract json_extract_string", "the operators -> and ->>"},
		{"typeof", "pg_typeof"},
		{"list collect_list", "array_agg"},
		{"group_concat listagg", "string_agg"},
		{"count_if countif", "count(*) FILTER (WHERE condition)"},
		{"arg_max max_by", "(array_agg(x ORDER BY y DESC NULLS LAST))[1], or DISTINCT ON"},
		{"arg_min min_by", "(array_agg(x ORDER BY y))[1], or DISTINCT ON"},
		{"quantile_cont", "percentile_cont(fraction) WITHIN GROUP (ORDER BY x)"},
		{"quantile quantile_disc", "percentile_disc(fraction) WITHIN GROUP (ORDER BY x)"},
		{"==", "= to compare"},
		{"//", "div(x, y), or / of two integers"},
	},
	"type": {
		{"double", "double precision"},
		{"string", "text"},
		{"datetime", "timestamp"},
		{"blob", "bytea"},
		{"tinyint", "smallint"},
		{"long", "bigint"},
		{"hugeint ubigint", "numeric(38, 0)"},
	},
	"table": {
		{"pg_stat_activity pg_stat_statements", "system.queries"},
	},
}

// foreignHint says what stands here for another engine's name, or is "".
func foreignHint(what, name string) string {
	for _, foreign := range foreignNames[what] {
		if slices.Contains(strings.Fields(foreign.names), name) {
			return "Use " + strings.ReplaceAll(foreign.instead, "NAME", name) + "."
		}
	}
	return ""
}

var fileExtensions = []string{"csv", "tsv", "parquet", "json", "jsonl", "ndjson", "gz", "zst"}

// mistakenHint is for a name that seems meant as something else: a file, or a string.
func mistakenHint(what, name string) string {
	lower := strings.ToLower(name)
	switch {
	case what == "table" && slices.Contains(fileExtensions, path.Ext("." + lower)[1:]): // a.csv is the table csv of the schema a
		return syntax.FileHint
	case what == "column" && (name != lower || strings.ContainsAny(name, " ./-%@:")):
		return "Double quotes make a name. A string goes in single quotes."
	}
	return ""
}

const textColumnHint = "Cast the text to a number. A file's column is text if some value is no number, or is unclear: " +
	"read_csv takes nullstr => 'NA', decimal_separator => ',' and types."

// wantsNumber reports whether an aggregate was given one text, and would take a number.
func wantsNumber(name string, args []*expr.Expr) bool {
	_, err := expr.ResolveAggregate(name, []types.Type{types.Float64})
	return err == nil && len(args) == 1 && args[0].Type.Kind == types.KindText
}
