package postgres

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert-sync/culvert/internal/table"
)

// binaryEncoder appends the value of a row. It returns nil for one that only the
// server can judge, and the batch then goes as text.
type binaryEncoder func(dst []byte, row int) []byte

// appendBinaryRows spells a batch for a binary COPY into columns of these types, or returns nil.
func appendBinaryRows(dst []byte, b *table.Batch, fields []pgconn.FieldDescription) []byte {
	encoders, nullable := make([]binaryEncoder, len(fields)), make([]bool, len(fields))
	for i, f := range fields {
		if encoders[i] = newBinaryEncoder(f.DataTypeOID, b.Table.Columns[i], b.Columns[i]); encoders[i] == nil {
			return nil
		}
		nullable[i] = b.Columns[i].NullN() > 0
	}
	dst = append(dst, "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for row := range b.Rows {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(encoders)))
		for i, encode := range encoders {
			if dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32); nullable[i] && b.Columns[i].IsNull(row) {
				continue
			}
			start := len(dst)
			if dst = encode(dst, row); dst == nil {
				return nil
			}
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return append(dst, 0xff, 0xff)
}

// newBinaryEncoder returns nil if the column has no binary form for this type.
func newBinaryEncoder(oid uint32, c table.Column, a arrow.Array) binaryEncoder {
	if a, ok := a.(*array.String); ok {
		return stringEncoder(oid, a)
	}
	if oid == pgtype.NumericOID && c.Type.Kind == table.Decimal {
		return decimalEncoder(c, a)
	}
	if kind, ok := kinds[oid]; !ok || kind != c.Type.Kind {
		return nil
	}
	order := binary.BigEndian
	switch a := a.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if a.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case *array.Int16:
		return func(dst []byte, row int) []byte { return order.AppendUint16(dst, uint16(a.Value(row))) }
	case *array.Int32:
		return func(dst []byte, row int) []byte { return order.AppendUint32(dst, uint32(a.Value(row))) }
	case *array.Int64:
		return func(dst []byte, row int) []byte { return order.AppendUint64(dst, uint64(a.Value(row))) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return order.AppendUint32(dst, math.Float32bits(a.Value(row))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return order.AppendUint64(dst, math.Float64bits(a.Value(row))) }
	case *array.Binary:
		return func(dst []byte, row int) []byte { return append(dst, a.Value(row)...) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return appendDays(dst, int32(a.Value(row))) }
	case *array.Time64:
		return func(dst []byte, row int) []byte { return order.AppendUint64(dst, uint64(a.Value(row)/1000)) }
	case *array.FixedSizeBinary:
		values := table.DateTimes(a)
		return func(dst []byte, row int) []byte { return appendMicros(dst, values[row]) }
	}
	return nil
}

// decimalEncoder goes through text only for a value beyond 64 bits.
func decimalEncoder(c table.Column, a arrow.Array) binaryEncoder {
	format, scale := textEncoder(c, currency{}), c.Type.Scale
	narrow, quick := a.(*array.Decimal128)
	quick = quick && c.Native != "numeric"
	after := (scale + 3) / 4 // groups of four digits after the point
	pad := [...]uint64{1, 10, 100, 1000}[4*after-scale]
	var text []byte
	return func(dst []byte, row int) []byte {
		if quick {
			v := narrow.Value(row)
			size, sign := v.LowBits(), uint16(0)
			if v.HighBits() < 0 {
				size, sign = -size, numericMinus
			}
			if v.HighBits() == int64(v.LowBits())>>63 && size < 1e16 {
				var groups [5]uint16
				n := 0
				for size *= pad; size > 0; size, n = size/10000, n+1 {
					groups[n] = uint16(size % 10000)
				}
				dst = appendNumericHeader(dst, n, after, sign, scale)
				for n--; n >= 0; n-- {
					dst = binary.BigEndian.AppendUint16(dst, groups[n])
				}
				return dst
			}
		}
		text = format(text[:0], a, row)
		return appendNumeric(dst, text)
	}
}

func stringEncoder(oid uint32, a *array.String) binaryEncoder {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID:
		return func(dst []byte, row int) []byte { return append(dst, a.Value(row)...) }
	case pgtype.JSONBOID:
		const version = 1
		return func(dst []byte, row int) []byte { return append(append(dst, version), a.Value(row)...) }
	case pgtype.UUIDOID:
		return func(dst []byte, row int) []byte {
			id, err := uuid.Parse(a.Value(row))
			if err != nil || len(a.Value(row)) != 36 {
				return nil
			}
			return append(dst, id[:]...)
		}
	case pgtype.NumericOID:
		var text []byte
		return func(dst []byte, row int) []byte {
			text = append(text[:0], a.Value(row)...)
			return appendNumeric(dst, text)
		}
	}
	return nil
}

func appendDays(dst []byte, days int32) []byte {
	switch {
	case days == table.InfiniteDays:
	case days == -table.InfiniteDays:
		days = math.MinInt32
	case days <= math.MinInt32+epochDays:
		return nil
	default:
		days -= epochDays
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days))
}

func appendMicros(dst []byte, v table.DateTime) []byte {
	const reach = math.MaxInt64/1_000_000 - 1
	micros := (v.Seconds-epochSeconds)*1e6 + int64(v.Nanos/1000)
	switch {
	case v.Seconds == table.InfiniteSeconds:
		micros = math.MaxInt64
	case v.Seconds == -table.InfiniteSeconds:
		micros = math.MinInt64
	case v.Seconds > reach || v.Seconds < epochSeconds-reach:
		return nil
	}
	return binary.BigEndian.AppendUint64(dst, uint64(micros))
}

const numericMinus = 0x4000

// appendNumericHeader starts a number of so many groups of four digits, of which some are after the point.
func appendNumericHeader(dst []byte, groups, after int, sign uint16, scale int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(groups)<<48|uint64(uint16(groups-after-1))<<32|uint64(sign)<<16|uint64(scale))
}

// appendNumeric encodes plain digits in base 10000, or returns nil for other text.
// The server drops the zeros at both ends.
func appendNumeric(dst, text []byte) []byte {
	const longest = 1000
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole) == 0 || len(digits) > longest {
		return nil
	}
	before, after, sign := (len(whole)+3)/4, (len(fraction)+3)/4, uint16(0)
	if negative {
		sign = numericMinus
	}
	dst = appendNumericHeader(dst, before+after, after, sign, len(fraction))
	var group uint16
	filled := 4*before - len(whole)
	for _, part := range [...][]byte{whole, fraction, []byte("000")[:4*after-len(fraction)]} {
		for _, c := range part {
			if c-'0' > 9 {
				return nil
			}
			group = group*10 + uint16(c-'0')
			if filled++; filled == 4 {
				dst, group, filled = binary.BigEndian.AppendUint16(dst, group), 0, 0
			}
		}
	}
	return dst
}
