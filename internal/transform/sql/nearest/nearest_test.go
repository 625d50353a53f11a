package nearest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/transform/sql/nearest"
)

var functions = []struct {
	sql         string
	ours, rough func(float64) float64
	from, to    float64
}{
	{"exp(x)", nearest.Exp, math.Exp, -30, 30}, {"ln(x)", nearest.Log, math.Log, 0.01, 3}, {"log10(x)", nearest.Log10, math.Log10, 100, 1e6},
	{"sin(x)", nearest.Sin, math.Sin, -99, 99}, {"cos(x)", nearest.Cos, math.Cos, -99, 99}, {"tan(x)", nearest.Tan, math.Tan, -9, 9},
	{"asin(x)", nearest.Asin, math.Asin, -1, 1}, {"acos(x)", nearest.Acos, math.Acos, -1, 1}, {"atan(x)", nearest.Atan, math.Atan, -9, 9},
	{"pow(x, 7.3)", func(x float64) float64 { return nearest.Pow(x, 7.3) }, func(x float64) float64 { return math.Pow(x, 7.3) }, 0.01, 99},
	{"pow(x, -9)", func(x float64) float64 { return nearest.Pow(x, -9) }, func(x float64) float64 { return math.Pow(x, -9) }, -99, 99},
}

// The C library behind DuckDB nearly always gives the nearest double, and else its neighbour.
func TestLastDigitAgreesWithDuckDB(t *testing.T) {
	const samples = 300
	r := rand.New(rand.NewPCG(1, 1))
	for _, fn := range functions {
		xs, values := make([]float64, samples), make([]string, samples)
		for i := range xs {
			xs[i] = fn.from + r.Float64()*(fn.to-fn.from)
			values[i] = fmt.Sprintf("('%v'::DOUBLE)", xs[i])
		}
		answers := strings.Fields(testkit.DuckDB(t, fmt.Sprintf("SELECT (%s)::VARCHAR FROM (VALUES %s) v(x)", fn.sql, strings.Join(values, ", "))))
		misses := 0
		for i, x := range xs {
			want, err := strconv.ParseFloat(answers[i], 64)
			if got := fn.ours(x); err != nil || math.Nextafter(want, got) != got {
				t.Fatalf("%s of %v: got %v, want %s", fn.sql, x, got, answers[i])
			} else if got != want {
				misses++
			}
		}
		if misses > samples/20 {
			t.Errorf("%s differs in %d of %d", fn.sql, misses, samples)
		}
	}
}

func TestEdgesAreThoseOfPackageMath(t *testing.T) {
	for _, fn := range functions {
		for _, x := range []float64{0, 1, -1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, math.SmallestNonzeroFloat64} {
			got, want := fn.ours(x), fn.rough(x)
			if math.IsNaN(got) != math.IsNaN(want) || !math.IsNaN(got) && math.Nextafter(want, got) != got {
				t.Errorf("%s of %v: got %v, want %v", fn.sql, x, got, want)
			}
		}
	}
}

func TestKnownValues(t *testing.T) {
	for i, pair := range [][2]float64{
		{nearest.Log10(1e15), 15}, {nearest.Log10(0.001), -3}, {nearest.Pow(-3, 5), -243}, {nearest.Pow(10, 22), 1e22}, {nearest.Pow(9, 0.5), 3},
		{nearest.Sin(math.Pi), 1.2246467991473532e-16}, {nearest.Tan(math.Pi / 4), 0.9999999999999999}, {nearest.Exp(1), math.E},
		{nearest.Sinh(1), 1.1752011936438014}, {nearest.Cosh(-2), 3.7621956910836314}, {nearest.Tanh(0.5), 0.46211715726000974},
		{nearest.Atan2(-1, -1), -3 * math.Pi / 4},
	} {
		if pair[0] != pair[1] {
			t.Errorf("case %d: got %v, want %v", i, pair[0], pair[1])
		}
	}
}
