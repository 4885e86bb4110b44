//go:build wasip1

package guest

import "slices"

// Args are the arguments of a batch of calls, a column for each.
type Args struct {
	columns []header
	types   []Type
}

// Arg returns argument i. It panics unless that has the type of T.
func Arg[T Value](args Args, i int) Column[T] {
	if args.types[i] != TypeOf[T]() {
		panic("guest: an argument of type " + args.types[i] + " is read as " + TypeOf[T]())
	}
	return decode[T](args.columns[i])
}

// Scalar registers a function that takes a batch at a time, which is the fastest way. f
// fills out, which starts with a zero for each row. An error fails the statement. It needs
// at least one parameter, and is given NULLs even if the function is STRICT.
func Scalar[R Value](name string, params []Type, f func(args Args, out *Column[R]) error) {
	var values []R
	register("scalar", name, append([]Type{TypeOf[R]()}, params...), func(_ uint32, in []header) ([]header, error) {
		values = slices.Grow(values[:0], int(in[0].rows))[:in[0].rows]
		clear(values)
		out := Column[R]{Values: values}
		err := f(Args{in, params}, &out)
		return []header{encode(out)}, err
	})
}

// Func1 registers a function of one argument, which is NULL for NULL. A panic fails the statement.
func Func1[A, R Value](name string, f func(A) R) {
	Scalar(name, []Type{TypeOf[A]()}, func(args Args, out *Column[R]) error {
		a, results := Arg[A](args, 0), out.Values
		out.Nulls = a.Nulls
		for row, x := range a.Values {
			if a.Nulls == nil || !a.Nulls[row] {
				results[row] = f(x)
			}
		}
		return nil
	})
}

// Func2 is Func1 for two arguments.
func Func2[A, B, R Value](name string, f func(A, B) R) {
	Scalar(name, []Type{TypeOf[A](), TypeOf[B]()}, func(args Args, out *Column[R]) error {
		a, b := Arg[A](args, 0), Arg[B](args, 1)
		for row := range out.Values {
			if a.IsNull(row) || b.IsNull(row) {
				out.SetNull(row)
			} else {
				out.Values[row] = f(a.Values[row], b.Values[row])
			}
		}
		return nil
	})
}
