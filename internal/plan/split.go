package plan

import "slices"

// Split returns the two phases that together compute a's keys and calls, with new
// columns for the states. It leaves out a's Sets.
func (a *Aggregate) Split(namer *Namer) (partial, final *Aggregate) {
	partial = &Aggregate{Phase: Partial, Keys: slices.Clone(a.Keys)}
	final = &Aggregate{Phase: Final, Keys: Pass(Assigned(a.Keys)...)}
	for _, call := range a.Calls {
		s, _ := call.Signature() // A failure shows in validation.
		call.State = nil
		for _, t := range s.State {
			call.State = append(call.State, namer.Column(call.Out.Name, t))
		}
		partial.Calls = append(partial.Calls, call)
		call.Args, call.State, call.Filter = slices.Clone(call.Args), slices.Clone(call.State), nil
		final.Calls = append(final.Calls, call)
	}
	return partial, final
}
