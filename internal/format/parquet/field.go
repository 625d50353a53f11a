package parquet

import (
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// level is a place in a schema, as Parquet counts it: def is the number of
// optional or repeated groups around it, and rep the number of repeated ones.
type level struct{ def, rep int16 }

func (l level) repeated() level { return level{l.def + 1, l.rep + 1} }

// field is a value in a file's schema, whichever of the layouts spells it.
type field struct {
	name string
	typ  table.Type
	// at is where the value is not null. The items of an array or a map are at
	// at.repeated().
	at    level
	parts []*field // as in [table.ColumnBuilder.Child]

	leaf   *schema.PrimitiveNode // nil if the value is nested
	column int                   // the leaf's place among the stored columns
}

// describer walks a schema in the order of its stored columns.
type describer struct{ columns int }

func (d *describer) members(g *schema.GroupNode, at level) []*field {
	fields := make([]*field, g.NumFields())
	for i := range fields {
		n := g.Field(i)
		switch n.RepetitionType() {
		case pq.Repetitions.Repeated:
			fields[i] = nested(table.Array, at, d.value(n, at.repeated()))
		case pq.Repetitions.Optional:
			fields[i] = d.value(n, level{at.def + 1, at.rep})
		default:
			fields[i] = d.value(n, at)
		}
		fields[i].name = strings.ToValidUTF8(n.Name(), "\uFFFD")
	}
	return fields
}

// value describes one occurrence of n.
func (d *describer) value(n schema.Node, at level) *field {
	g, ok := n.(*schema.GroupNode)
	if !ok {
		leaf := n.(*schema.PrimitiveNode)
		d.columns++
		return &field{typ: leafType(leaf), at: at, leaf: leaf, column: d.columns - 1}
	}
	if g.NumFields() == 1 && g.Field(0).RepetitionType() == pq.Repetitions.Repeated {
		item := g.Field(0)
		entry, isGroup := item.(*schema.GroupNode)
		switch g.LogicalType().(type) {
		case schema.ListLogicalType:
			if isGroup && wrapsItem(entry, g.Name()) {
				return nested(table.Array, at, d.members(entry, at.repeated())...)
			}
			return nested(table.Array, at, d.value(item, at.repeated()))
		case schema.MapLogicalType:
			if isGroup && entry.NumFields() == 2 {
				return nested(table.Map, at, d.members(entry, at.repeated())...)
			}
			if isGroup && entry.NumFields() == 1 { // keys alone
				return nested(table.Array, at, d.members(entry, at.repeated())...)
			}
		}
	}
	return nested(table.Row, at, d.members(g, at)...)
}

// wrapsItem tells the middle group of a three-level list from the item of an
// older two-level one, by the rules of the Parquet specification.
func wrapsItem(g *schema.GroupNode, list string) bool {
	return g.NumFields() == 1 && g.Field(0).RepetitionType() != pq.Repetitions.Repeated &&
		g.Name() != "array" && g.Name() != list+"_tuple"
}

func nested(kind table.Kind, at level, parts ...*field) *field {
	f := &field{at: at, parts: parts}
	switch kind {
	case table.Array:
		f.typ = table.ArrayOf(parts[0].typ)
	case table.Map:
		f.typ = table.MapOf(parts[0].typ, parts[1].typ)
	default:
		members := make([]table.Field, len(parts))
		for i, p := range parts {
			members[i] = table.Field{Name: p.name, Type: p.typ}
		}
		f.typ = table.RowOf(members...)
	}
	return f
}

// partsOf returns the parts of a type in the order of [table.ColumnBuilder.Child].
func partsOf(t table.Type) []table.Field {
	switch t.Kind {
	case table.Array:
		return []table.Field{{Name: "element", Type: *t.Elem}}
	case table.Map:
		return []table.Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}
	}
	return t.Fields
}

func leafType(n *schema.PrimitiveNode) table.Type {
	switch t := n.LogicalType().(type) {
	case schema.NullLogicalType:
		return table.Of(table.Null)
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType, schema.UUIDLogicalType, schema.IntervalLogicalType:
		return table.Of(table.String)
	case schema.DecimalLogicalType:
		return table.DecimalOf(int(t.Precision()), int(t.Scale()))
	case schema.DateLogicalType:
		return table.Of(table.Date)
	case schema.TimeLogicalType:
		return table.Of(table.Time)
	case schema.TimestampLogicalType:
		if t.IsAdjustedToUTC() {
			return table.Of(table.TimestampTZ)
		}
		return table.Of(table.Timestamp)
	case schema.Float16LogicalType:
		return table.Of(table.Float)
	case schema.IntLogicalType:
		return integerType(t)
	}
	return table.Of(physicalKinds[n.PhysicalType()])
}

// physicalKinds holds the kind of a column that has no annotation.
var physicalKinds = map[pq.Type]table.Kind{
	pq.Types.Boolean:           table.Boolean,
	pq.Types.Int32:             table.Int,
	pq.Types.Int64:             table.BigInt,
	pq.Types.Int96:             table.Timestamp,
	pq.Types.Float:             table.Float,
	pq.Types.Double:            table.Double,
	pq.Types.ByteArray:         table.Bytes,
	pq.Types.FixedLenByteArray: table.Bytes,
}

func integerType(t schema.IntLogicalType) table.Type {
	bits := int(t.BitWidth())
	if !t.IsSigned() {
		bits++
	}
	switch {
	case bits <= 8:
		return table.Of(table.TinyInt)
	case bits <= 16:
		return table.Of(table.SmallInt)
	case bits <= 32:
		return table.Of(table.Int)
	case bits <= 64:
		return table.Of(table.BigInt)
	}
	return table.DecimalOf(20, 0)
}

// fractionDigits returns the digits of the finest unit of time in f, or 0.
func (f *field) fractionDigits() int {
	if f.leaf != nil {
		return unitOf(f.leaf).digits
	}
	digits := 0
	for _, p := range f.parts {
		digits = max(digits, p.fractionDigits())
	}
	return digits
}

// checkType refuses a type that a file can hold and a table cannot.
func checkType(t table.Type, depth int) error {
	switch {
	case t.Kind.Nested() && depth >= table.MaxNesting:
		return errTooDeep()
	case t.Kind != table.Decimal:
	case t.Precision < 1 || t.Scale < 0 || t.Scale > t.Precision:
		return damaged("%s is not a valid type", t)
	case t.Precision > table.MaxPrecision:
		return diag.NotSupported.Errorf("%s has more than %d digits", t, table.MaxPrecision).
			Fix("write the file with a narrower decimal")
	}
	for _, p := range partsOf(t) {
		if err := checkType(p.Type, depth+1); err != nil {
			return err
		}
	}
	return nil
}
