package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// form is how the values of a type without parts are stored.
type form struct {
	physical pq.Type
	logical  schema.LogicalType
	width    int // in bytes, or 0 if each value follows its length in four bytes
	encode   encoder
}

// encoder appends one or more ascending cells, none of them null, in Parquet's plain encoding, except
// that a boolean takes a whole byte.
type encoder func(dst []byte, a arrow.Array, cells []int32) ([]byte, error)

func formOf(t table.Type, st style) form {
	int32s := func(l schema.LogicalType, e encoder) form { return form{pq.Types.Int32, l, 4, e} }
	int64s := func(l schema.LogicalType, e encoder) form { return form{pq.Types.Int64, l, 8, e} }
	switch t.Kind {
	case table.Boolean:
		return form{pq.Types.Boolean, nil, 1, encodeBooleans}
	case table.TinyInt:
		return int32s(schema.NewIntLogicalType(8, true), encode32[int8])
	case table.SmallInt:
		return int32s(schema.NewIntLogicalType(16, true), encode32[int16])
	case table.Int:
		return int32s(nil, encode32[int32])
	case table.BigInt:
		return int64s(nil, encode64)
	case table.Float:
		return form{pq.Types.Float, nil, 4, encode32[int32]}
	case table.Double:
		return form{pq.Types.Double, nil, 8, encode64}
	case table.Decimal:
		return decimalForm(t)
	case table.String:
		return form{pq.Types.ByteArray, schema.StringLogicalType{}, 0, encodeBinaries}
	case table.Bytes:
		if st.int96 {
			return form{pq.Types.Int96, nil, int96Size, encodeInt96Bytes}
		}
		return form{pq.Types.ByteArray, nil, 0, encodeBinaries}
	case table.Date:
		return int32s(schema.DateLogicalType{}, encode32[int32])
	case table.Time:
		logical := schema.NewTimeLogicalType(false, st.clock.stored)
		if st.clock.unit == Millis {
			return int32s(logical, st.clock.encodeTimes)
		}
		return int64s(logical, st.clock.encodeTimes)
	case table.Timestamp, table.TimestampTZ:
		if st.int96 {
			return form{pq.Types.Int96, nil, int96Size, encodeInt96Timestamps}
		}
		return int64s(schema.NewTimestampLogicalType(t.Kind == table.TimestampTZ, st.clock.stored), st.clock.encodeTimestamps)
	}
	return int32s(schema.NullLogicalType{}, nil)
}

// extend lengthens dst by n bytes and also returns those.
func extend(dst []byte, n int) (all, added []byte) {
	all = slices.Grow(dst, n)[:len(dst)+n]
	return all, all[len(dst):]
}

func encode32[T int8 | int16 | int32](dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := arrow.GetValues[T](a.Data(), 1)
	dst, out := extend(dst, 4*len(cells))
	for i, cell := range cells {
		binary.LittleEndian.PutUint32(out[4*i:], uint32(values[cell]))
	}
	return dst, nil
}

func encode64(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := arrow.GetValues[uint64](a.Data(), 1)
	dst, out := extend(dst, 8*len(cells))
	for i, cell := range cells {
		binary.LittleEndian.PutUint64(out[8*i:], values[cell])
	}
	return dst, nil
}

func encodeBooleans(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	bits, offset := a.Data().Buffers()[1].Bytes(), uint(a.Data().Offset())
	dst, out := extend(dst, len(cells))
	for i, cell := range cells {
		at := offset + uint(cell)
		out[i] = bits[at/8] >> (at % 8) & 1
	}
	return dst, nil
}

func encodeBinaries(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	offsets := arrow.GetOffsets[int32](a.Data(), 1)
	var data []byte
	if buffer := a.Data().Buffers()[2]; buffer != nil {
		data = buffer.Bytes()
	}
	// Cells ascend, so this is room for them all, and for copying a short one whole words at a time.
	const short = 32
	end := len(dst)
	dst, _ = extend(dst, 4*len(cells)+int(offsets[cells[len(cells)-1]+1]-offsets[cells[0]])+short)
	for _, cell := range cells {
		from, to := int(offsets[cell]), int(offsets[cell+1])
		out := dst[end : end+4+short]
		binary.LittleEndian.PutUint32(out, uint32(to-from))
		if to-from <= short && from+short <= len(data) {
			in := (*[short]byte)(data[from:])
			*(*[16]byte)(out[4:]), *(*[16]byte)(out[20:]) = [16]byte(in[:]), [16]byte(in[16:])
		} else {
			copy(dst[end+4:], data[from:to])
		}
		end += 4 + to - from
	}
	return dst[:end], nil
}

func decimalForm(t table.Type) form {
	logical := schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
	switch {
	case t.Precision <= 9:
		return form{pq.Types.Int32, logical, 4, encodeDecimals32}
	case t.Precision <= 18:
		return form{pq.Types.Int64, logical, 8, encodeDecimals64}
	}
	width := pow10(t.Precision).BitLen()/8 + 1 // with a bit for the sign
	return form{pq.Types.FixedLenByteArray, logical, width, func(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
		for _, cell := range cells {
			var words [4]uint64 // the lowest first
			if wide, ok := a.(*array.Decimal256); ok {
				words = wide.Value(int(cell)).Array()
			} else {
				v := a.(*array.Decimal128).Value(int(cell))
				words[0], words[1] = v.LowBits(), uint64(v.HighBits())
			}
			var full [32]byte
			for i, word := range words {
				binary.BigEndian.PutUint64(full[24-8*i:], word)
			}
			dst = append(dst, full[len(full)-width:]...)
		}
		return dst, nil
	}}
}

func encodeDecimals32(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := a.(*array.Decimal128).Values()
	dst, out := extend(dst, 4*len(cells))
	for i, cell := range cells {
		binary.LittleEndian.PutUint32(out[4*i:], uint32(values[cell].LowBits()))
	}
	return dst, nil
}

func encodeDecimals64(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := a.(*array.Decimal128).Values()
	dst, out := extend(dst, 8*len(cells))
	for i, cell := range cells {
		binary.LittleEndian.PutUint64(out[8*i:], values[cell].LowBits())
	}
	return dst, nil
}

func (c clock) encodeTimes(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := arrow.GetValues[int64](a.Data(), 1)
	for _, cell := range cells {
		nanos := values[cell]
		switch ticks := nanos / c.nanos; {
		case nanos < 0 || nanos > secondsPerDay*nanosPerSecond:
			return nil, diag.UnwritableValue.Errorf("%s is not a time of day, as a time in Parquet must be", spell(table.Time, a, cell)).
				Fix("read the column as a string, or write csv or json")
		case ticks*c.nanos != nanos:
			return nil, c.errCut(spell(table.Time, a, cell), nanos)
		case c.unit == Millis:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(ticks))
		default:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(ticks))
		}
	}
	return dst, nil
}

func (c clock) encodeTimestamps(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	// So many seconds from 1970 fit any unit.
	const near = math.MaxInt64/nanosPerSecond - 1
	values, tick, perSecond := table.DateTimes(a), uint32(c.nanos), c.perSecond
	dst, out := extend(dst, 8*len(cells))
	for i, cell := range cells {
		v := &values[cell]
		var fraction uint32
		if v.Nanos != 0 {
			if fraction = uint32(v.Nanos) / tick; fraction*tick != uint32(v.Nanos) {
				return nil, c.errCut(spell(table.Timestamp, a, cell), int64(v.Nanos))
			}
		}
		ticks := v.Seconds*perSecond + int64(fraction)
		if v.Seconds < -near || v.Seconds > near {
			switch first, last := c.span(); {
			case v.Infinite() && c.unit != Nanos:
				ticks = v.Seconds / table.InfiniteSeconds * infiniteTicks
			case before(*v, first) || before(last, *v) || c.infinite(ticks):
				return nil, diag.UnwritableValue.Errorf("%s is outside the years %d to %d that %s reach, the parquet_timestamp_unit",
					spell(table.Timestamp, a, cell), first.Time().Year(), last.Time().Year(), c.unit).
					Fix("set parquet_timestamp_unit to a coarser unit, or parquet_avro_write_timestamp_as_int96 = true")
			}
		}
		binary.LittleEndian.PutUint64(out[8*i:], uint64(ticks))
	}
	return dst, nil
}

func spell(kind table.Kind, a arrow.Array, cell int32) []byte {
	return scalar.NewFormatter(table.Of(kind), scalar.Style{})(nil, a, int(cell))
}

func (c clock) errCut(value []byte, nanos int64) error {
	needed := Nanos
	if nanos%clocks[Micros].nanos == 0 {
		needed = Micros
	}
	return diag.UnwritableValue.Errorf("%s would be cut to %s, the parquet_timestamp_unit", value, c.unit).
		Fix("set parquet_timestamp_unit = %s", needed)
}

func encodeInt96Timestamps(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := table.DateTimes(a)
	for _, cell := range cells {
		var ok bool
		if dst, ok = appendInt96(dst, values[cell]); !ok {
			return nil, diag.UnwritableValue.Errorf("%s is outside the years that INT96 reaches", spell(table.Timestamp, a, cell)).
				Fix("remove parquet_avro_write_timestamp_as_int96")
		}
	}
	return dst, nil
}

func encodeInt96Bytes(dst []byte, a arrow.Array, cells []int32) ([]byte, error) {
	values := a.(*array.Binary)
	for _, cell := range cells {
		value := values.Value(int(cell))
		if len(value) != int96Size {
			return nil, diag.UnwritableValue.Errorf("a value has %d bytes, and INT96 holds exactly %d", len(value), int96Size).
				Fix("remove the column from parquet_avro_write_fixed_as_int96")
		}
		dst = append(dst, value...)
	}
	return dst, nil
}
