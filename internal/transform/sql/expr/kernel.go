package expr

import "errors"

// The kernels lift a function of values to a node. A null argument gives null, and
// the function is not called. Those named try take a function that can fail its row.

// errNull is how a function of values says that its result is null.
var errNull = errors.New("null")

func map1[A, R any](a node[A], fn func(*Frame, A) R) node[R] {
	return func(f *Frame, rows []int32) vector[R] {
		x, out := a(f, rows), newVector[R](len(rows))
		for i := range out.values {
			if x.null(i) {
				out.setNull(i)
			} else {
				out.values[i] = fn(f, x.at(i))
			}
		}
		return out
	}
}

func map2[A, B, R any](a node[A], b node[B], fn func(*Frame, A, B) R) node[R] {
	return func(f *Frame, rows []int32) vector[R] {
		x, y, out := a(f, rows), b(f, rows), newVector[R](len(rows))
		for i := range out.values {
			if x.null(i) || y.null(i) {
				out.setNull(i)
			} else {
				out.values[i] = fn(f, x.at(i), y.at(i))
			}
		}
		return out
	}
}

func try1[A, R any](s *site, a node[A], fn func(*Frame, A) (R, error)) node[R] {
	s.fallible = true
	return attempt(s, a, fn)
}

// attempt is try1 without a change to the site, for use while rows are evaluated.
func attempt[A, R any](s *site, a node[A], fn func(*Frame, A) (R, error)) node[R] {
	return func(f *Frame, rows []int32) vector[R] {
		x, out := a(f, rows), newVector[R](len(rows))
		for i, row := range rows {
			err := errNull
			if !x.null(i) {
				out.values[i], err = fn(f, x.at(i))
			}
			if err != nil {
				out.setNull(i)
				f.fail(s, row, err)
			}
		}
		return out
	}
}

func try2[A, B, R any](s *site, a node[A], b node[B], fn func(*Frame, A, B) (R, error)) node[R] {
	s.fallible = true
	return func(f *Frame, rows []int32) vector[R] {
		x, y, out := a(f, rows), b(f, rows), newVector[R](len(rows))
		for i, row := range rows {
			err := errNull
			if !x.null(i) && !y.null(i) {
				out.values[i], err = fn(f, x.at(i), y.at(i))
			}
			if err != nil {
				out.setNull(i)
				f.fail(s, row, err)
			}
		}
		return out
	}
}

func try3[A, B, C, R any](s *site, a node[A], b node[B], c node[C], fn func(*Frame, A, B, C) (R, error)) node[R] {
	return try2(s, a, zip(b, c), func(f *Frame, x A, rest pair[B, C]) (R, error) { return fn(f, x, rest.first, rest.second) })
}

type pair[A, B any] struct {
	first  A
	second B
}

// zip joins two arguments into one, for a function that has more than a kernel takes.
func zip[A, B any](a node[A], b node[B]) node[pair[A, B]] {
	return func(f *Frame, rows []int32) vector[pair[A, B]] {
		x, y := a(f, rows), b(f, rows)
		if x.mask == 0 && y.mask == 0 {
			rows = []int32{0}
		}
		out := map2(fixed(x), fixed(y), func(_ *Frame, x A, y B) pair[A, B] { return pair[A, B]{x, y} })(f, rows)
		out.mask = x.mask | y.mask
		return out
	}
}

// orElse puts a value in the place of each null.
func orElse[T any](a node[T], value T) node[T] {
	return func(f *Frame, rows []int32) vector[T] {
		x := a(f, rows)
		if x.nulls == nil {
			return x
		}
		out := vector[T]{values: make([]T, len(x.nulls)), mask: x.mask}
		for i, null := range x.nulls {
			if out.values[i] = x.values[i]; null {
				out.values[i] = value
			}
		}
		return out
	}
}

// each computes several nodes for the same rows.
func each[T any](nodes []node[T], f *Frame, rows []int32) []vector[T] {
	vectors := make([]vector[T], len(nodes))
	for i, n := range nodes {
		vectors[i] = n(f, rows)
	}
	return vectors
}
