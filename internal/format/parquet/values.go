package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/google/uuid"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// putFunc appends decoded value i and returns about its size.
type putFunc func(b *table.ColumnBuilder, i int) (int, error)

func putFixed[T any](values []T, put func(*table.ColumnBuilder, T)) putFunc {
	return func(b *table.ColumnBuilder, i int) (int, error) {
		put(b, values[i])
		return int(unsafe.Sizeof(values[i])), nil
	}
}

func putIntegers[T int32 | int64](values []T, f *field) putFunc {
	annotation, annotated := f.leaf.LogicalType().(schema.IntLogicalType)
	unsigned := annotated && !annotation.IsSigned()
	clock, typ := unitOf(f.leaf), f.typ
	switch typ.Kind {
	case table.Timestamp, table.TimestampTZ:
		return func(b *table.ColumnBuilder, i int) (int, error) {
			if v := int64(values[i]); clock.infinite(v) {
				b.AppendDateTime(table.DateTime{Seconds: v / infiniteTicks * table.InfiniteSeconds})
			} else {
				b.AppendDateTime(clock.dateTime(v))
			}
			return 16, nil
		}
	case table.Time:
		return func(b *table.ColumnBuilder, i int) (int, error) {
			v := int64(values[i])
			if v < 0 || v > secondsPerDay*clock.perSecond {
				return 0, diag.BadValue.Errorf("%d %s is not a time of day", v, clock.unit)
			}
			b.AppendInt64(v * clock.nanos)
			return 8, nil
		}
	case table.Decimal:
		return func(b *table.ColumnBuilder, i int) (int, error) {
			if unsigned {
				return 16, putDecimal(b, decimal128.FromU64(uint64(values[i])), &typ)
			}
			return 16, putDecimal(b, decimal128.FromI64(int64(values[i])), &typ)
		}
	}
	return func(b *table.ColumnBuilder, i int) (int, error) {
		v := int64(values[i])
		if unsigned {
			v = int64(uint32(v))
		}
		if !appendInteger(b, typ.Kind, v) {
			return 0, diag.BadValue.Errorf("%d does not fit the file's own type for it, %s", v, annotation)
		}
		return int(unsafe.Sizeof(values[i])), nil
	}
}

// appendInteger reports whether v fits the kind.
func appendInteger(b *table.ColumnBuilder, kind table.Kind, v int64) bool {
	switch kind {
	case table.TinyInt:
		b.AppendInt8(int8(v))
		return v == int64(int8(v))
	case table.SmallInt:
		b.AppendInt16(int16(v))
		return v == int64(int16(v))
	case table.Int, table.Date:
		b.AppendInt32(int32(v))
		return v == int64(int32(v))
	}
	b.AppendInt64(v)
	return true
}

func putDecimal(b *table.ColumnBuilder, v decimal128.Num, t *table.Type) error {
	if v.HighBits() == math.MinInt64 || !v.FitsInPrecision(int32(t.Precision)) {
		return errDigits(t)
	}
	b.AppendDecimal128(v)
	return nil
}

func errDigits(t *table.Type) error {
	return diag.BadValue.Errorf("a value has more digits than the file's own type for it, %s", t).
		Fix("write the file with a decimal that holds its values")
}

func putBinaries[T ~[]byte](values []T, f *field) putFunc {
	put := binaryPutter(f)
	return func(b *table.ColumnBuilder, i int) (int, error) { return 4 + len(values[i]), put(b, values[i]) }
}

func binaryPutter(f *field) func(*table.ColumnBuilder, []byte) error {
	switch f.typ.Kind {
	case table.Bytes:
		return func(b *table.ColumnBuilder, v []byte) error { b.AppendBytes(v); return nil }
	case table.Decimal:
		return decimalPutter(f.typ)
	case table.Float:
		return func(b *table.ColumnBuilder, v []byte) error {
			b.AppendFloat32(float16(binary.LittleEndian.Uint16(v)))
			return nil
		}
	case table.Timestamp, table.TimestampTZ:
		return func(b *table.ColumnBuilder, v []byte) error { b.AppendDateTime(int96DateTime(v)); return nil }
	}
	switch f.leaf.LogicalType().(type) {
	case schema.UUIDLogicalType:
		return func(b *table.ColumnBuilder, v []byte) error { b.AppendString(uuid.UUID(v).String()); return nil }
	case schema.IntervalLogicalType:
		return func(b *table.ColumnBuilder, v []byte) error { b.AppendString(interval(v)); return nil }
	}
	return func(b *table.ColumnBuilder, v []byte) error {
		if !ascii(v) && !utf8.Valid(v) {
			return scalar.EncodingError(v).Fix("declare the column as bytes in the schema")
		}
		b.AppendBytes(v)
		return nil
	}
}

// ascii is quicker than [utf8.Valid] for short text.
func ascii(v []byte) bool {
	var all uint64
	if len(v) < 8 {
		for _, c := range v {
			all |= uint64(c)
		}
		return all < utf8.RuneSelf
	}
	for all = binary.LittleEndian.Uint64(v[len(v)-8:]); len(v) > 8; v = v[8:] {
		all |= binary.LittleEndian.Uint64(v)
	}
	return all&0x8080808080808080 == 0
}

// decimalPutter reads big-endian two's complement of any length.
func decimalPutter(t table.Type) func(*table.ColumnBuilder, []byte) error {
	limit := pow10(t.Precision)
	var number, borrow big.Int
	return func(b *table.ColumnBuilder, v []byte) error {
		if !t.Wide() && len(v) > 0 && len(v) <= 16 {
			var full [16]byte
			if int8(v[0]) < 0 {
				binary.BigEndian.PutUint64(full[:], math.MaxUint64)
				binary.BigEndian.PutUint64(full[8:], math.MaxUint64)
			}
			copy(full[16-len(v):], v)
			return putDecimal(b, decimal128.New(int64(binary.BigEndian.Uint64(full[:])), binary.BigEndian.Uint64(full[8:])), &t)
		}
		if number.SetBytes(v); len(v) > 0 && int8(v[0]) < 0 {
			number.Sub(&number, borrow.Lsh(borrow.SetInt64(1), uint(8*len(v))))
		}
		if number.CmpAbs(limit) >= 0 {
			return errDigits(&t)
		}
		b.AppendUnscaled(&number)
		return nil
	}
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// float16 widens a half-precision number. Arrow's own misreads the subnormal ones.
func float16(bits uint16) float32 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	var v float64
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		v = math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		v = math.Inf(1)
	default:
		v = math.NaN()
	}
	if bits>>15 == 1 {
		v = -v
	}
	return float32(v)
}

// interval spells months, days and milliseconds as an ISO 8601 duration.
func interval(v []byte) string {
	months, days, millis := binary.LittleEndian.Uint32(v), binary.LittleEndian.Uint32(v[4:]), binary.LittleEndian.Uint32(v[8:])
	return fmt.Sprintf("P%dM%dDT%d.%03dS", months, days, millis/1000, millis%1000)
}
