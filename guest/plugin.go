//go:build wasip1

package guest

// Plugin registers a pipe's plugin. f is given each row as a JSON object, and returns the
// object to send in its place, or false to send nothing. It must always do the same with
// the same row, since it sees one again when that is deleted.
func Plugin(name string, f func(row []byte) (_ []byte, keep bool)) {
	Scalar(name, []Type{TypeOf[string]()}, func(args Args, out *Column[string]) error {
		for i, row := range Arg[string](args, 0).Values {
			if made, keep := f([]byte(row)); keep {
				out.Values[i] = string(made)
			} else {
				out.SetNull(i)
			}
		}
		return nil
	})
}
