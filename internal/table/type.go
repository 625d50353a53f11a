// Package table holds the data model: types, schemas, batches of rows in Arrow
// columns, and the schema changes that travel in order with them.
//
// Arrays live on the Go heap and are never changed once built, so nothing
// retains or releases them.
package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is the family of a [Type]. The comments give the array that holds it.
type Kind uint8

// The kinds.
const (
	Null        Kind = iota // *array.Null; its IsNull is false, so use [IsNull]
	String                  // *array.String, always valid UTF-8
	Boolean                 // *array.Boolean
	TinyInt                 // *array.Int8
	SmallInt                // *array.Int16
	Int                     // *array.Int32
	BigInt                  // *array.Int64
	Float                   // *array.Float32
	Double                  // *array.Float64
	Decimal                 // *array.Decimal128, or *array.Decimal256 above [NarrowPrecision]
	Bytes                   // *array.Binary
	Date                    // *array.Date32: days since 1970-01-01
	Time                    // *array.Time64: nanoseconds since midnight
	Timestamp               // *array.FixedSizeBinary, read with [DateTimes]
	TimestampTZ             // the same, with an offset
	Array                   // *array.List
	Map                     // *array.Map; keys are never null
	Row                     // *array.Struct
)

var kindNames = [...]string{
	"null", "string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal",
	"bytes", "date", "time", "timestamp", "timestamp_tz", "array", "map", "row",
}

func (k Kind) String() string { return kindNames[k] }

// Nested reports whether values of this kind contain other values.
func (k Kind) Nested() bool { return k >= Array }

// Numeric reports whether k is an integer, floating-point or decimal kind.
func (k Kind) Numeric() bool { return k >= TinyInt && k <= Decimal }

// Limits of types.
const (
	NarrowPrecision = 38 // the most digits of a 128-bit decimal
	MaxPrecision    = 76
	MaxNesting      = 32 // levels of arrays, maps and rows
)

// Vector marks a type as one of SeaTunnel's vectors. Each is stored as an
// ordinary type, so code that does not care about vectors need not know.
type Vector string

// The vectors.
const (
	BinaryVector      Vector = "binary_vector"       // bytes, eight dimensions to a byte
	FloatVector       Vector = "float_vector"        // array<float>
	Float16Vector     Vector = "float16_vector"      // bytes, two to a dimension
	BFloat16Vector    Vector = "bfloat16_vector"     // bytes, two to a dimension
	SparseFloatVector Vector = "sparse_float_vector" // map<int, float>
)

// Type is the type of a column or of a value inside one.
type Type struct {
	Kind      Kind    `json:"kind"`
	Precision int     `json:"precision,omitempty"` // Decimal
	Scale     int     `json:"scale,omitempty"`     // Decimal
	Key       *Type   `json:"key,omitempty"`       // Map
	Elem      *Type   `json:"elem,omitempty"`      // the items of an Array, the values of a Map
	Fields    []Field `json:"fields,omitempty"`    // Row
	Vector    Vector  `json:"vector,omitempty"`
}

// Field is a member of a row type.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns array<elem>.
func ArrayOf(elem Type) Type { return Type{Kind: Array, Elem: &elem} }

// MapOf returns map<key, value>.
func MapOf(key, value Type) Type { return Type{Kind: Map, Key: &key, Elem: &value} }

// RowOf returns the row type with these fields.
func RowOf(fields ...Field) Type { return Type{Kind: Row, Fields: fields} }

// VectorOf returns a vector type.
func VectorOf(v Vector) Type {
	t := Of(Bytes)
	switch v {
	case FloatVector:
		t = ArrayOf(Of(Float))
	case SparseFloatVector:
		t = MapOf(Of(Int), Of(Float))
	}
	t.Vector = v
	return t
}

// Wide reports whether t is a decimal that takes 256 bits.
func (t Type) Wide() bool { return t.Kind == Decimal && t.Precision > NarrowPrecision }

// Equal reports whether two types are the same, field names included.
func (t Type) Equal(o Type) bool {
	same := func(a, b *Type) bool { return a == b || a != nil && b != nil && a.Equal(*b) }
	return t.Kind == o.Kind && t.Precision == o.Precision && t.Scale == o.Scale && t.Vector == o.Vector &&
		same(t.Key, o.Key) && same(t.Elem, o.Elem) &&
		slices.EqualFunc(t.Fields, o.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// String spells the type as a job file does.
func (t Type) String() string {
	if t.Vector != "" {
		return string(t.Vector)
	}
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case Array:
		return fmt.Sprintf("array<%s>", t.Elem)
	case Map:
		return fmt.Sprintf("map<%s, %s>", t.Key, t.Elem)
	case Row:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Name + " = " + f.Type.String()
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return t.Kind.String()
}

var (
	dateTimeType = &arrow.FixedSizeBinaryType{ByteWidth: dateTimeSize}
	plainTypes   = [...]arrow.DataType{
		Null:        arrow.Null,
		String:      arrow.BinaryTypes.String,
		Boolean:     arrow.FixedWidthTypes.Boolean,
		TinyInt:     arrow.PrimitiveTypes.Int8,
		SmallInt:    arrow.PrimitiveTypes.Int16,
		Int:         arrow.PrimitiveTypes.Int32,
		BigInt:      arrow.PrimitiveTypes.Int64,
		Float:       arrow.PrimitiveTypes.Float32,
		Double:      arrow.PrimitiveTypes.Float64,
		Bytes:       arrow.BinaryTypes.Binary,
		Date:        arrow.FixedWidthTypes.Date32,
		Time:        arrow.FixedWidthTypes.Time64ns,
		Timestamp:   dateTimeType,
		TimestampTZ: dateTimeType,
	}
)

// Arrow returns the type of the arrays that hold t.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Decimal:
		precision, scale := int32(t.Precision), int32(t.Scale)
		if t.Wide() {
			return &arrow.Decimal256Type{Precision: precision, Scale: scale}
		}
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case Array:
		return arrow.ListOf(t.Elem.Arrow())
	case Map:
		return arrow.MapOf(t.Key.Arrow(), t.Elem.Arrow())
	case Row:
		fields := make([]arrow.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return plainTypes[t.Kind]
}
