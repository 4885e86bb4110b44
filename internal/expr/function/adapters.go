package function

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// Limits on the strings and arrays that functions build.
const (
	MaxValueSize = 128 << 20 // bytes in one value
	MaxBatchSize = 512 << 20 // bytes in one function's results for a batch
)

var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded,
	"requested length too large: a function may build %d MiB for a row, and %d MiB for a batch of rows", MaxValueSize>>20, MaxBatchSize>>20)

func checkSize(out *vector.Vector, size int) error {
	if size > MaxValueSize || out.Arena().Size() > MaxBatchSize {
		return errTooLarge
	}
	return nil
}

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// A row is the arguments of one call. It must not be changed, and its strings are
// valid until the call returns.
type row []types.Value

func (r row) str(i int) string { return r[i].Str() }

func (r row) int(i int) int { return int(r[i].Int()) }

// strOr returns an optional argument.
func (r row) strOr(i int, otherwise string) string {
	if i < len(r) {
		return r[i].Str()
	}
	return otherwise
}

// intOr returns an optional argument.
func (r row) intOr(i, otherwise int) int {
	if i < len(r) {
		return r.int(i)
	}
	return otherwise
}

// A cursor reads rows of arguments. It reads a constant once for each batch.
type cursor struct {
	row     row
	varying []int
}

func (c *cursor) start(in *Input) {
	c.row, c.varying = resize(c.row, len(in.Args)), c.varying[:0]
	for j, arg := range in.Args {
		if arg.Encoding() == vector.Constant {
			c.row[j] = arg.Peek(0)
		} else {
			c.varying = append(c.varying, j)
		}
	}
}

func (c *cursor) load(in *Input, i int) row {
	for _, j := range c.varying {
		c.row[j] = in.Args[j].Peek(i)
	}
	return c.row
}

func text(s string) (types.Value, error) { return types.StringValue(s), nil }

func integer[T int | int32 | int64](i T) (types.Value, error) { return types.IntValue(int64(i)), nil }

func boolean(b bool) (types.Value, error) { return types.BoolValue(b), nil }

// A rowFunc computes one result.
type rowFunc = func(c *Call, a row) (types.Value, error)

// perRow makes a kernel that calls f for each row.
func perRow(f rowFunc) builder {
	return func(c *Call) Kernel {
		var args cursor
		return func(out *vector.Vector, in *Input) error {
			args.start(in)
			out.Reset(in.Rows)
			for i := range in.Rows {
				if in.Valid.IsNull(i) {
					continue
				}
				v, err := f(c, args.load(in, i))
				if err == nil {
					err = checkSize(out, len(v.Str()))
				}
				if err != nil {
					return err
				}
				out.SetValue(i, v)
			}
			return c.interrupted()
		}
	}
}

// An appendFunc appends one result of the string layout to dst.
type appendFunc = func(dst []byte, c *Call, a row) ([]byte, error)

// appending is perRow for a function that builds its result in a reused buffer.
func appending(f appendFunc) builder {
	return func(c *Call) Kernel {
		var args cursor
		var buf []byte
		return func(out *vector.Vector, in *Input) (err error) {
			args.start(in)
			results := reset[vector.String](out, in)
			for i := range results {
				if in.Valid.IsNull(i) {
					continue
				}
				if buf, err = f(buf[:0], c, args.load(in, i)); err == nil {
					err = checkSize(out, len(buf))
				}
				if err != nil {
					return err
				}
				results[i] = out.Arena().Add(buf)
			}
			return nil
		}
	}
}

// buffered is appending for a function that cannot fail, but may return NULL.
func buffered(f func(dst []byte, c *Call, a row) (_ []byte, null bool)) builder {
	return func(c *Call) Kernel {
		var buf []byte
		return perRow(func(c *Call, a row) (types.Value, error) {
			var null bool
			if buf, null = f(buf[:0], c, a); null {
				return types.Null, nil
			}
			return text(memory.AsString(buf))
		})(c)
	}
}

// A memo remembers what it made of the last text, such as a pattern or a zone's
// name, which is nearly always the next one too.
type memo[T any] struct {
	make  func(string) (T, error)
	key   string
	value T
	known bool
}

func (m *memo[T]) get(key string) (T, error) {
	if !m.known || key != m.key {
		var err error
		m.key = strings.Clone(key)
		m.value, err = m.make(m.key)
		m.known = err == nil
		return m.value, err
	}
	return m.value, nil
}

// prepared is perRow for a function that compiles one of its arguments.
func prepared[T any](arg int, prepare func(string) (T, error), f func(c *Call, compiled T, a row) (types.Value, error)) builder {
	return func(c *Call) Kernel {
		last := memo[T]{make: prepare}
		return perRow(func(c *Call, a row) (types.Value, error) {
			compiled, err := last.get(a.str(arg))
			if err != nil {
				return types.Null, err
			}
			return f(c, compiled, a)
		})(c)
	}
}

// mapping makes a kernel of one fixed-width argument that calls f for each row.
// It is several times quicker than perRow.
func mapping[From, To vector.Element](f func(From) (To, error)) Kernel {
	return func(out *vector.Vector, in *Input) (err error) {
		results := reset[To](out, in)
		for i, x := range flat[From](in, 0) {
			if in.Valid.IsNull(i) {
				continue
			}
			if results[i], err = f(x); err != nil {
				return err
			}
		}
		return nil
	}
}

// mapping2 is mapping for two arguments.
func mapping2[A, B, To vector.Element](f func(A, B) (To, error)) Kernel {
	return func(out *vector.Vector, in *Input) (err error) {
		results, second := reset[To](out, in), flat[B](in, 1)
		for i, x := range flat[A](in, 0) {
			if in.Valid.IsNull(i) {
				continue
			}
			if results[i], err = f(x, second[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// plain is the builder of a kernel that has no state and needs nothing of its call.
func plain(k Kernel) builder { return func(*Call) Kernel { return k } }

// swapped builds the kernel of two arguments for a call that has them the other way round.
func swapped(build builder) builder {
	return func(c *Call) Kernel {
		mirror := *c
		mirror.Args, mirror.constants = []types.Type{c.Args[1], c.Args[0]}, []*types.Value{c.constants[1], c.constants[0]}
		kernel, mirrored := build(&mirror), Input{Args: make([]*vector.Vector, 2)}
		return func(out *vector.Vector, in *Input) error {
			mirrored.Args[0], mirrored.Args[1], mirrored.Rows, mirrored.Valid = in.Args[1], in.Args[0], in.Rows, in.Valid
			return kernel(out, &mirrored)
		}
	}
}

// flat returns an argument's value for each row.
func flat[T vector.Element](in *Input, arg int) []T {
	return vector.Values[T](in.Args[arg].Flat())[:in.Rows]
}

// reset returns the results, for the kernel to fill.
func reset[T vector.Element](out *vector.Vector, in *Input) []T {
	out.Reset(in.Rows)
	return vector.Values[T](out)
}

// integers reads vectors of the int32 and int64 layouts, and decimals, in one width.
type integers struct {
	narrowed []int64
	widened  []types.Int128
}

// int64s returns v's rows, unless it is a wide decimal that is not narrow.
func (buf *integers) int64s(v *vector.Vector) ([]int64, bool) {
	switch v.Layout() {
	case types.LayoutInt64:
		return vector.Values[int64](v.Dense()), true
	case types.LayoutInt32:
		buf.narrowed = resize(buf.narrowed, v.Len())
		simd.Widen32(buf.narrowed, vector.Values[int32](v.Dense()))
		return buf.narrowed, true
	default:
		return nil, false
	}
}

func (buf *integers) int128s(v *vector.Vector) []types.Int128 {
	narrow, ok := buf.int64s(v)
	if !ok {
		return vector.Values[types.Int128](v.Dense())
	}
	buf.widened = resize(buf.widened, len(narrow))
	for i, x := range narrow {
		buf.widened[i] = types.Int128From(x)
	}
	return buf.widened
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// built returns a string, list or record whose bytes nothing else holds.
func built(b []byte) (types.Value, error) { return types.StringValue(memory.AsString(b)), nil }
