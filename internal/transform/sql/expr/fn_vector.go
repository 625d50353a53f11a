package expr

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/culvert-sync/culvert/internal/table"
)

func vectorFunctions() []function {
	distance := func(name, help string, fn func(a, b []float64) float64) function {
		return function{names: name, params: "a vector, b vector", result: "double", help: help, nulls: true, build: func(c call) *Expr {
			return plain(table.Double, try2(c.site, c.vector(0), c.vector(1), func(_ *Frame, a, b []float64) (float64, error) {
				if len(a) != len(b) {
					return 0, errDimensionsDiffer
				}
				return fn(a, b), nil
			}))
		}}
	}
	return []function{
		{names: "VECTOR_DIMS", params: "v vector", result: "int", help: "The number of dimensions.",
			build: func(c call) *Expr {
				return plain(table.Int, map1(c.vector(0), func(_ *Frame, v []float64) int64 { return int64(len(v)) }))
			}},
		{names: "VECTOR_NORM", params: "v vector", result: "double", help: "The Euclidean length.",
			build: func(c call) *Expr {
				return plain(table.Double, map1(c.vector(0), func(_ *Frame, v []float64) float64 { return norm(v) }))
			}},
		distance("INNER_PRODUCT", "The sum of the products.", innerProduct),
		distance("COSINE_DISTANCE", "0 for one direction, and 1 for a right angle or a vector of zeros.", cosineDistance),
		distance("L1_DISTANCE", "The Manhattan distance.", func(a, b []float64) float64 {
			return sumOf(a, b, func(x, y float64) float64 { return math.Abs(x - y) })
		}),
		distance("L2_DISTANCE", "The Euclidean distance.", func(a, b []float64) float64 {
			return math.Sqrt(sumOf(a, b, func(x, y float64) float64 { return (x - y) * (x - y) }))
		}),
		{names: "VECTOR_NORMALIZE", params: "v vector", result: "float_vector", help: "The vector of length 1 with the direction of v.",
			build: func(c call) *Expr { return floatVector(map1(c.vector(0), normalize)) }},
		{names: "VECTOR_REDUCE", params: "v vector, dimensions integer, method string", result: "float_vector",
			help: "v with fewer dimensions, by `'TRUNCATE'`, `'RANDOM_PROJECTION'` or `'SPARSE_RANDOM_PROJECTION'`. A projection is the same for every row and run.",
			build: func(c call) *Expr {
				return floatVector(try3(c.site, c.vector(0), c.integer(1), named(c, 2, "method", "TRUNCATE", projections), reduce))
			}},
	}
}

var (
	errDimensionsDiffer = errors.New("the vectors differ in their number of dimensions")
	errNullDimension    = errors.New("a vector holds a null")
	errNoDimensions     = errors.New("the number of dimensions must be positive")
)

// vector returns an argument that is an array of numbers. Each value is a copy.
func (c call) vector(i int) node[[]float64] {
	if c.kind(i) == table.Null {
		return nullOf[[]float64]()
	}
	c.fallible = true
	t, arrays := *c.args[i].Type.Elem, cells(c.args[i])
	switch {
	case isInteger(t.Kind):
		return dimensions(c.site, t, arrays, readIntegers, func(_ *Frame, v int64) float64 { return float64(v) })
	case isFloating(t.Kind):
		return dimensions(c.site, t, arrays, readFloats, func(_ *Frame, v float64) float64 { return v })
	}
	return dimensions(c.site, t, arrays, readDecimals, func(f *Frame, v decimal) float64 { return v.float(f, 64) })
}

func dimensions[T any](s *site, t table.Type, arrays node[cell], read reader[T], float func(*Frame, T) float64) node[[]float64] {
	return func(f *Frame, rows []int32) vector[[]float64] {
		elements := elementReader[T]{t: t, read: read}
		var all []float64
		return attempt(s, arrays, func(f *Frame, c cell) ([]float64, error) {
			start := len(all)
			for _, v := range elements.of(c) {
				all = append(all, float(f, v))
			}
			if from, to := c.items(); to-from != len(all)-start {
				return nil, errNullDimension
			}
			f.spend(8 * (len(all) - start))
			return slices.Clip(all[start:]), nil
		})(f, rows)
	}
}

func floatVector(vectors node[[]float64]) *Expr {
	return built(table.VectorOf(table.FloatVector), func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		v := vectors(f, rows)
		for i := range rows {
			if v.null(i) {
				into.AppendNull()
				continue
			}
			for _, x := range v.at(i) {
				into.Child(0).AppendFloat32(float32(x))
			}
			into.EndNested()
		}
	})
}

func sumOf(a, b []float64, term func(x, y float64) float64) (sum float64) {
	for i, x := range a {
		sum += term(x, b[i])
	}
	return sum
}

func innerProduct(a, b []float64) float64 {
	return sumOf(a, b, func(x, y float64) float64 { return x * y })
}

func norm(v []float64) float64 { return math.Sqrt(innerProduct(v, v)) }

func cosineDistance(a, b []float64) float64 {
	lengths := math.Sqrt(innerProduct(a, a) * innerProduct(b, b))
	if lengths == 0 {
		return 1
	}
	return 1 - innerProduct(a, b)/lengths
}

func normalize(_ *Frame, v []float64) []float64 {
	if length := norm(v); length != 0 {
		for i := range v {
			v[i] /= length
		}
	}
	return v
}

// projections give the entries of a matrix, which have a variance of 1. Truncating needs none.
var projections = map[string]func(*rand.Rand) float64{
	"TRUNCATE":          nil,
	"RANDOM_PROJECTION": (*rand.Rand).NormFloat64,
	"SPARSE_RANDOM_PROJECTION": func(r *rand.Rand) float64 {
		return [6]float64{-1, 1}[r.IntN(6)] * math.Sqrt(3)
	},
}

func reduce(_ *Frame, v []float64, n int64, entry func(*rand.Rand) float64) ([]float64, error) {
	switch {
	case n < 1:
		return nil, errNoDimensions
	case entry == nil || n >= int64(len(v)):
		return v[:min(n, int64(len(v)))], nil
	}
	matrix, out := rand.New(rand.NewPCG(1, 1)), make([]float64, n)
	for i := range out {
		for _, x := range v {
			out[i] += x * entry(matrix)
		}
		out[i] /= math.Sqrt(float64(n))
	}
	return out, nil
}
