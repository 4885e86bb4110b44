package graph

import "github.com/querndb/quern/internal/mpc/share"

// An operator has the forms that checkForm describes. Its compile reads a node's attributes,
// and says which parties run it.
type operator struct {
	forms   string
	compile func(*node) action
}

// always is the compile of an operator with nothing to read.
func always(run action) func(*node) action { return func(*node) action { return run } }

const (
	binaryForms = "Left+:P Right=Left:PU > Out=Left:P | Left+:U Right=Left:P > Out=Left:P | " +
		"Left+:S Right=Left:SU > Out=Left:S | Left+:U Right=Left:S > Out=Left:S"
	unaryForms     = "In:P > Out:P | In:S > Out:S | In:U > Out:U"
	privateUnary   = "In:P > Out:P"
	reduceForms    = "In:P > Out:P | In:S > Out:S"
	variadicForms  = "In+:U > Out:U | In+:PU > Out:P | In+:SU > Out:S"
	groupForms     = "GroupId:P GroupNum:P In+:P > Out=In:P"
	obliviousForms = "Group:S In+:S > Out=In:S"
	windowForms    = "Key+:P PartitionId:P PartitionNum:P > Out:P"
)

var operators = map[string]operator{
	// Sources, sinks and movement.
	"RunSQL":      {"> Out+:P", compileRunSQL},
	"Constant":    {"> Out:PU", compileConstant},
	"BroadcastTo": {"In+:U ShapeRefTensor:P > Out=In:P | In+:U ShapeRefTensor:SU > Out=In:U", compileBroadcast},
	"Publish":     {"In+:P > Out=In:P", compilePublish},
	"DumpFile":    {"In+:P > Out=In:P", compileDumpFile},
	"InsertTable": {"In+:P > Out=In:P", compileInsertTable},
	"Copy":        {privateUnary, compileCopy},
	"MakeShare":   {"In+:P > Out=In:S", compileMakeShare},
	"MakePrivate": {"In+:SU > Out=In:P", compileMakePrivate},
	"MakePublic":  {"In+:PS > Out=In:U", compileMakePublic},

	// Joins and the choice of rows.
	"Join":          {"Left+:P Right=Left:P > LeftJoinIndex?:P RightJoinIndex?:P", compileJoin},
	"In":            {"Left:P Right:P > Out:P", compileIn},
	"Replicate":     {"Left+:P Right+:P > LeftOut=Left:P RightOut=Right:P", compileReplicate},
	"SecretJoin":    {"LeftKey+:S RightKey=LeftKey:S Left*:S Right*:S > LeftOutput=Left:S RightOutput=Right:S", always(secretJoin)},
	"Bucket":        {"Key+:P In+:P > Out=In:P", always(oneBucket)},
	"FilterByIndex": {"RowsIndexFilter:P Data+:P > Out=Data:P", always(filterByIndex)},
	"Filter":        {"Filter:PU In+:P > Out=In:P | Filter:U In+:S > Out=In:S", always(filter)},
	"Limit":         {"In+:P > Out=In:P | In+:S > Out=In:S | In+:U > Out=In:U", compileLimit},
	"Concat":        {"In+:SU > Out:S", compileConcat},
	"Sort":          {"Key+:P In+:P > Out=In:P | Key+:S In+:S > Out=In:S", compileSort},
	"Shuffle":       {"In+:S > Out=In:S", always(shuffle)},
	"Shape":         {"In+:PS > Out=In:P", compileShape},
	"Unique":        {"Key:P > UniqueKey:P", always(unique)},

	// Aggregates and windows.
	"ReduceSum":               {reduceForms, sum.reduce},
	"ReduceAvg":               {reduceForms, average.reduce},
	"ReduceMin":               {reduceForms, minimum.reduce},
	"ReduceMax":               {reduceForms, maximum.reduce},
	"ReduceCount":             {privateUnary, count.reduce},
	"ReducePercentileDisc":    {reduceForms, compileReducePercentile},
	"Group":                   {"Key+:P > GroupId:P GroupNum:P", always(group)},
	"GroupSum":                {groupForms, sum.grouped},
	"GroupAvg":                {groupForms, average.grouped},
	"GroupMin":                {groupForms, minimum.grouped},
	"GroupMax":                {groupForms, maximum.grouped},
	"GroupCount":              {groupForms, count.grouped},
	"GroupCountDistinct":      {groupForms, countDistinct.grouped},
	"GroupFirstOf":            {groupForms, always(groupFirstOf)},
	"GroupPercentileDisc":     {groupForms, compileGroupPercentile},
	"GroupHeSum":              {"GroupId:P GroupNum:P In:P > Out:P", compileGroupHeSum},
	"ObliviousGroupMark":      {"Key+:S > Group:S", always(markGroups)},
	"ObliviousGroupSum":       {obliviousForms, sum.oblivious},
	"ObliviousGroupAvg":       {obliviousForms, average.oblivious},
	"ObliviousGroupMin":       {obliviousForms, minimum.oblivious},
	"ObliviousGroupMax":       {obliviousForms, maximum.oblivious},
	"ObliviousGroupCount":     {obliviousForms, count.oblivious},
	"ObliviousPercentileDisc": {obliviousForms, compileObliviousPercentile},
	"ObliviousRank":           {obliviousForms, aggregate{gives: integers, running: ignoringClass((*share.Session).Rank)}.oblivious},
	"ObliviousPercentRank":    {obliviousForms, aggregate{gives: floats, running: ignoringClass((*share.Session).PercentRank)}.oblivious},
	"RowNumber":               {windowForms, window("row_number", ", n")},
	"Rank":                    {windowForms, window("rank", "")},
	"PercentRank":             {windowForms, window("percent_rank", "")},

	// Row-wise expressions.
	"Add":          {binaryForms, add.binary},
	"Minus":        {binaryForms, subtract.binary},
	"Mul":          {binaryForms, multiply.binary},
	"Div":          {binaryForms, divide.binary},
	"IntDiv":       {binaryForms, divideWhole.binary},
	"Mod":          {binaryForms, modulo.binary},
	"Pow":          {binaryForms, power.binary},
	"ATan2":        {binaryForms, arcTangent2.binary},
	"Less":         {binaryForms, less.binary},
	"LessEqual":    {binaryForms, lessOrEqual.binary},
	"Greater":      {binaryForms, greater.binary},
	"GreaterEqual": {binaryForms, greaterOrEqual.binary},
	"Equal":        {binaryForms, equal.binary},
	"NotEqual":     {binaryForms, notEqual.binary},
	"LogicalAnd":   {binaryForms, and.binary},
	"LogicalOr":    {binaryForms, or.binary},
	"Not":          {reduceForms, not.of("In")},
	"Greatest":     {variadicForms, greatest.of("In")},
	"Least":        {variadicForms, least.of("In")},
	"If": {
		"Condition:PU ValueIfTrue:PU ValueIfFalse:PU > Out:P | Condition:SU ValueIfTrue:SU ValueIfFalse:SU > Out:S",
		choose("ValueIfTrue", "ValueIfFalse"),
	},
	"CaseWhen": {
		"Condition+:PU Value=Condition:PU ValueElse:PU > Out:P | Condition+:SU Value=Condition:SU ValueElse:SU > Out:S",
		choose("Value", "ValueElse"),
	},
	"IsNull":    {privateUnary, isNull.of("In")},
	"IfNull":    {"Expr:P AltValue:PU > Out:P", coalesce.of("Expr", "AltValue")},
	"Coalesce":  {"Exprs+:PU > Out:P", coalesce.of("Exprs")},
	"Cast":      {unaryForms, compileCast},
	"ArrowFunc": {"In+:PU > Out:P", compileArrowFunc},
	"Abs":       {unaryForms, absolute.of("In")},
	"Ceil":      {unaryForms, rounding("ceil", (*share.Session).Ceil).of("In")},
	"Floor":     {unaryForms, rounding("floor", (*share.Session).Floor).of("In")},
	"Round":     {privateUnary, rounding("round", nil).of("In")},
	"Sqrt":      {unaryForms, ofReal("case when $1 < 0 then 'NaN' else sqrt($1) end", (*share.Session).Sqrt)},
	"Exp":       {unaryForms, ofReal("case when $1 > 709.78 then 'Infinity' when $1 < -745 then 0 else exp($1) end", (*share.Session).Exp)},
	"Ln":        {unaryForms, ofReal(logarithm("ln($1)"), (*share.Session).Ln)},
	"Log2":      {privateUnary, ofReal(logarithm("ln($1) / ln(2::float8)"), nil)},
	"Log10":     {privateUnary, ofReal(logarithm("log10($1)"), nil)},
	"Degrees":   {unaryForms, ofReal("degrees($1)", (*share.Session).Degrees)},
	"Radians":   {unaryForms, ofReal("radians($1)", (*share.Session).Radians)},
	"Sin":       {unaryForms, ofReal("sin($1)", (*share.Session).Sin)},
	"Cos":       {unaryForms, ofReal("cos($1)", (*share.Session).Cos)},
	"Tan":       {unaryForms, ofReal("tan($1)", (*share.Session).Tan)},
	"Cot":       {unaryForms, ofReal("cot($1)", (*share.Session).Cot)},
	"ASin":      {unaryForms, ofReal("case when abs($1) > 1 then 'NaN' else asin($1) end", (*share.Session).Asin)},
	"ACos":      {unaryForms, ofReal("case when abs($1) > 1 then 'NaN' else acos($1) end", (*share.Session).Acos)},
	"ATan":      {unaryForms, ofReal("atan($1)", (*share.Session).Atan)},
}
