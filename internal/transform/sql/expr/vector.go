package expr

// vector holds one value for each row that a node was asked about, or one for them all.
type vector[T any] struct {
	values []T
	nulls  []bool // nil if no value is null
	mask   int    // -1, or 0 for a constant, so that every index finds its one value
}

func newVector[T any](n int) vector[T] { return vector[T]{values: make([]T, n), mask: -1} }

func (v *vector[T]) at(i int) T { return v.values[i&v.mask] }

func (v *vector[T]) null(i int) bool { return v.nulls != nil && v.nulls[i&v.mask] }

func (v *vector[T]) setNull(i int) {
	if v.nulls == nil {
		v.nulls = make([]bool, len(v.values))
	}
	v.nulls[i] = true
}

// copyFrom sets value i to value j of another vector.
func (v *vector[T]) copyFrom(i int, from *vector[T], j int) {
	if from.null(j) {
		v.setNull(i)
	} else {
		v.values[i] = from.at(j)
	}
}

// node computes an expression for some rows of the frame's batch, which are in
// ascending order. It changes neither them nor the vectors of other nodes.
type node[T any] func(f *Frame, rows []int32) vector[T]

func constant[T any](value T) node[T] { return fixed(vector[T]{values: []T{value}}) }

func nullOf[T any]() node[T] { return fixed(vector[T]{values: make([]T, 1), nulls: []bool{true}}) }

func fixed[T any](v vector[T]) node[T] { return func(*Frame, []int32) vector[T] { return v } }

// code is a node of any type. It has the operations that do not look at values.
type code interface {
	// folded computes a node that reads no column, and reports whether that succeeded.
	folded() (code, bool)
	// isNull is never null itself.
	isNull() node[bool]
	// once returns a node that can be used in several places and is computed in the
	// first, which must be asked about every row that the others are.
	once() code
	// failing returns a node of the same type that fails each row.
	failing(s *site, err error) code
	// unless gives the value of the first case whose condition holds, and else its own.
	unless(conditions []node[bool], values []code) code
}

func (n node[T]) folded() (code, bool) {
	v, ok := n.value()
	return fixed(v), ok
}

func (n node[T]) value() (vector[T], bool) {
	f := &Frame{}
	v := n(f, []int32{0})
	v.mask = 0
	return v, len(f.failures) == 0
}

func (n node[T]) isNull() node[bool] {
	return func(f *Frame, rows []int32) vector[bool] {
		v := n(f, rows)
		if v.nulls == nil {
			return vector[bool]{values: []bool{false}}
		}
		return vector[bool]{values: v.nulls, mask: v.mask}
	}
}

// remembered is what a node that is computed once gave for its rows.
type remembered[T any] struct {
	rows []int32
	vector[T]
}

func (n node[T]) once() code {
	key := new(byte)
	return node[T](func(f *Frame, rows []int32) vector[T] {
		first, ok := f.memory[key].(*remembered[T])
		if !ok {
			first = &remembered[T]{rows, n(f, rows)}
			f.remember(key, first)
		}
		if first.mask == 0 || len(rows) == len(first.rows) {
			return first.vector
		}
		out, j := newVector[T](len(rows)), 0
		for i, row := range rows {
			for first.rows[j] != row {
				j++
			}
			out.copyFrom(i, &first.vector, j)
		}
		return out
	})
}

func (node[T]) failing(s *site, err error) code {
	return try1(s, constant(0), func(*Frame, int) (none T, _ error) { return none, err })
}

func (n node[T]) unless(conditions []node[bool], values []code) code {
	return node[T](func(f *Frame, rows []int32) vector[T] {
		out := newVector[T](len(rows))
		fill := func(value node[T], s subset) {
			if len(s.rows) == 0 {
				return
			}
			v := value(f, s.rows)
			for j, i := range s.places {
				out.copyFrom(int(i), &v, j)
			}
		}
		rest := subset{rows, Ascending(len(rows))}
		for k := 0; k < len(conditions) && len(rest.rows) > 0; k++ {
			var chosen subset
			chosen, rest = rest.split(conditions[k](f, rest.rows))
			fill(values[k].(node[T]), chosen)
		}
		fill(n, rest)
		return out
	})
}

// subset is some of the rows that a node was asked about, with their places among those.
type subset struct{ rows, places []int32 }

// split parts the rows by a condition. A null does not hold.
func (s subset) split(condition vector[bool]) (holds, rest subset) {
	n := 0
	for i := range s.rows {
		if isTrue(&condition, i) {
			n++
		}
	}
	switch n {
	case 0:
		return subset{}, s
	case len(s.rows):
		return s, subset{}
	}
	rows, places := make([]int32, len(s.rows)), make([]int32, len(s.rows))
	yes, no := 0, n
	for i, row := range s.rows {
		to := &no
		if isTrue(&condition, i) {
			to = &yes
		}
		rows[*to], places[*to] = row, s.places[i]
		*to++
	}
	return subset{rows[:n], places[:n]}, subset{rows[n:], places[n:]}
}

func isTrue(v *vector[bool], i int) bool { return v.at(i) && !v.null(i) }

// Ascending returns the first n rows.
func Ascending(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
