// Package tabletest makes seeded batches of every type, and turns batches into
// text that tests can compare.
package tabletest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

// AllTypes returns a table with a column of each kind, and some deeper nesting.
func AllTypes() *table.Table {
	text, number := table.Of(table.String), table.Of(table.Int)
	point := table.RowOf(table.Field{Name: "x", Type: number}, table.Field{Name: "Label", Type: text})
	t := &table.Table{ID: table.ID{Database: "test", Name: "all_types"}}
	add := func(name string, typ table.Type) { t.Columns = append(t.Columns, table.Column{Name: name, Type: typ}) }
	for kind := table.Null; !kind.Nested(); kind++ {
		if kind != table.Decimal {
			add("c_"+kind.String(), table.Of(kind))
		}
	}
	add("c_decimal_9", table.DecimalOf(9, 2))
	add("c_decimal_18", table.DecimalOf(18, 0))
	add("c_decimal_38", table.DecimalOf(38, 18))
	add("c_decimal_65", table.DecimalOf(65, 30))
	add("c_array", table.ArrayOf(number))
	add("c_map", table.MapOf(text, table.Of(table.Double)))
	add("c_row", point)
	add("c_deep", table.MapOf(number, table.ArrayOf(point)))
	return t
}

// Generator makes random values.
type Generator struct {
	Rand *rand.Rand
	// Plain keeps to values that every format can hold: letters in strings and
	// bytes, and no null or empty value inside a nested one.
	Plain bool
	// Nanos gives times nine fraction digits instead of six, and timestamps with
	// a zone an offset other than UTC.
	Nanos bool
}

// NewGenerator returns a generator with its own seed.
func NewGenerator(seed uint64) *Generator {
	return &Generator{Rand: rand.New(rand.NewPCG(seed, 0))}
}

// Batch returns rows of t, with about one value in eight null.
func (g *Generator) Batch(t *table.Table, rows int) *table.Batch {
	b := table.NewBuilder(t)
	for range rows {
		for _, c := range b.Columns {
			g.cell(c, true)
		}
		b.EndRow()
	}
	return b.Finish()
}

func (g *Generator) cell(b *table.ColumnBuilder, nullable bool) {
	const firstDay, days = -719162, 3652059 // the years 1 to 9999
	r, t := g.Rand, b.Type()
	if t.Kind == table.Null || nullable && r.IntN(8) == 0 {
		b.AppendNull()
		return
	}
	switch t.Kind {
	case table.String:
		b.AppendString(g.text())
	case table.Bytes:
		value := []byte(g.text())
		if !g.Plain && r.IntN(2) == 0 {
			value = append(value, 0, 0xff)
		}
		b.AppendBytes(value)
	case table.Boolean:
		b.AppendBool(r.IntN(2) == 0)
	case table.TinyInt:
		b.AppendInt8(int8(g.integer(8)))
	case table.SmallInt:
		b.AppendInt16(int16(g.integer(16)))
	case table.Int:
		b.AppendInt32(int32(g.integer(32)))
	case table.BigInt:
		b.AppendInt64(g.integer(64))
	case table.Float:
		b.AppendFloat32(float32(r.NormFloat64() * math.Pow10(r.IntN(60)-30)))
	case table.Double:
		b.AppendFloat64(r.NormFloat64() * math.Pow10(r.IntN(60)-30))
	case table.Decimal:
		b.AppendUnscaled(g.unscaled(t.Precision))
	case table.Date:
		b.AppendInt32(firstDay + r.Int32N(days))
	case table.Time:
		b.AppendInt64(r.Int64N(86400)*1e9 + int64(g.fraction()))
	case table.Timestamp, table.TimestampTZ:
		v := table.DateTime{Seconds: (firstDay+1)*86400 + r.Int64N((days-2)*86400), Nanos: g.fraction()}
		if g.Nanos && t.Kind == table.TimestampTZ {
			v.Offset = (r.Int32N(49) - 24) * 1800
		}
		b.AppendDateTime(v)
	default:
		g.nested(b)
	}
}

func (g *Generator) nested(b *table.ColumnBuilder) {
	items := g.Rand.IntN(4)
	if g.Plain {
		items++
	}
	switch t := b.Type(); t.Kind {
	case table.Array:
		for range items {
			g.cell(b.Child(0), !g.Plain)
		}
	case table.Map:
		seen := map[string]bool{}
		for range items {
			candidate := table.NewColumnBuilder(*t.Key)
			g.cell(candidate, false)
			if key := candidate.Finish(); !seen[Cell(key, 0)] {
				seen[Cell(key, 0)] = true
				b.Child(0).AppendFrom(key, 0)
				g.cell(b.Child(1), !g.Plain)
			}
		}
	default:
		for i := range t.Fields {
			g.cell(b.Child(i), !g.Plain)
		}
	}
	b.EndNested()
}

func (g *Generator) text() string {
	pieces, n := []string{"a", "Q", "zed", "é", "上海", "😀"}, 1+g.Rand.IntN(5)
	if !g.Plain {
		pieces, n = append(pieces, ",", `"`, "\n", "\r\n", " ", `\`, "\t", "'", `\N`, "null"), n-1
	}
	var s strings.Builder
	for range n {
		s.WriteString(pieces[g.Rand.IntN(len(pieces))])
	}
	return s.String()
}

func (g *Generator) integer(bits int) int64 {
	switch least := int64(-1) << (bits - 1); g.Rand.IntN(8) {
	case 0:
		return least
	case 1:
		return ^least
	}
	return int64(g.Rand.Uint64()) >> (63 - g.Rand.IntN(bits))
}

func (g *Generator) unscaled(precision int) *big.Int {
	v := new(big.Int)
	for range 1 + g.Rand.IntN(precision) {
		v.Add(v.Mul(v, big.NewInt(10)), big.NewInt(g.Rand.Int64N(10)))
	}
	if g.Rand.IntN(2) == 0 {
		v.Neg(v)
	}
	return v
}

func (g *Generator) fraction() int32 {
	switch {
	case g.Rand.IntN(3) == 0:
		return 0
	case g.Nanos:
		return g.Rand.Int32N(1e9)
	}
	return g.Rand.Int32N(1e6) * 1000
}

// Rows returns one line for each row, which differs if any value does.
func Rows(batches ...*table.Batch) []string {
	var lines []string
	for _, b := range batches {
		for row := range b.Rows {
			cells := make([]string, len(b.Columns))
			for i, c := range b.Columns {
				cells[i] = Cell(c, row)
			}
			lines = append(lines, strings.Join(cells, " | "))
		}
	}
	return lines
}

// Cell returns one value as text: NULL, a quoted string, an unscaled decimal,
// a timestamp in RFC 3339, or the parts of a nested value in brackets.
func Cell(a arrow.Array, i int) string {
	if table.IsNull(a, i) {
		return "NULL"
	}
	var parts []string
	switch a := a.(type) {
	case *array.String:
		return strconv.Quote(a.Value(i))
	case *array.Binary:
		return strconv.Quote(string(a.Value(i)))
	case *array.Decimal128, *array.Decimal256:
		return table.Unscaled(a, i).String()
	case *array.FixedSizeBinary:
		return table.DateTimes(a)[i].Time().Format("2006-01-02T15:04:05.999999999Z07:00")
	case array.ListLike:
		from, to := a.ValueOffsets(i)
		for item := from; item < to; item++ {
			parts = append(parts, Cell(a.ListValues(), int(item)))
		}
	case *array.Struct:
		for f := range a.NumField() {
			parts = append(parts, Cell(a.Field(f), i))
		}
	default:
		return a.ValueStr(i)
	}
	return fmt.Sprintf("[%s]", strings.Join(parts, ", "))
}
