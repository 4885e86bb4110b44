package expr

import "github.com/querndb/quern/internal/types"

// extractFirst rewrites the extraction of a part of x::jsonb so that only the part is put in
// jsonb's spelling, which costs far more than finding it. It returns nil for anything else.
func extractFirst(e *Expr) *Expr {
	step, asText := jsonSteps[e.Name], e.Type.Kind == types.KindText
	if step == "" {
		return nil
	}
	part := unspelled(&Expr{Op: OpCall, Type: types.JSON, Name: step, Args: e.Args, Position: e.Position})
	if part == nil {
		return nil
	}
	spelled := &Expr{Op: OpCall, Type: types.JSON, Name: "jsonb", Args: []*Expr{part}, Position: e.Position}
	if !asText {
		return spelled
	}
	noPath := Constant(types.List(types.Text), types.StringValue(""))
	return &Expr{Op: OpCall, Type: types.Text, Name: "#>>", Args: []*Expr{spelled, noPath}, Position: e.Position}
}

// jsonSteps maps each operator that extracts to its form that gives json.
var jsonSteps = map[string]string{"->": "->", "->>": "->", "#>": "#>", "#>>": "#>"}

// unspelled returns a chain of extractions from x::jsonb as the same chain from x, or else nil.
func unspelled(e *Expr) *Expr {
	switch {
	case e.Op != OpCall:
		return nil
	case e.Name == "jsonb" && e.Args[0].Type.Kind == types.KindJSON:
		return e.Args[0]
	case jsonSteps[e.Name] != e.Name:
		return nil
	}
	whole := unspelled(e.Args[0])
	if whole == nil {
		return nil
	}
	return &Expr{Op: OpCall, Type: types.JSON, Name: e.Name, Args: []*Expr{whole, e.Args[1]}, Position: e.Position}
}
