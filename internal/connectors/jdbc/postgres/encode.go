package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// textEncoder spells the values of a column as the server reads them.
func textEncoder(c table.Column, money currency) scalar.Formatter {
	format := cast.NewFormatter(c.Type)
	switch kind := c.Type.Kind; {
	case isArray(c):
		ofBytes := c.Native == "bytea[]" || kind == table.Array && c.Type.Elem.Kind == table.Bytes
		var text []byte
		return func(dst []byte, a arrow.Array, i int) []byte {
			text = format(text[:0], a, i)
			return appendArray(dst, text, ofBytes)
		}
	case kind == table.Bytes:
		return func(dst []byte, a arrow.Array, i int) []byte {
			return hex.AppendEncode(append(dst, `\x`...), a.(*array.Binary).Value(i))
		}
	case kind == table.Date || kind == table.Timestamp || kind == table.TimestampTZ:
		return func(dst []byte, a arrow.Array, i int) []byte { return withEra(format(dst, a, i), len(dst)) }
	case kind == table.Decimal && c.Native == "numeric":
		// A column without a scale would keep the zeros that pad the engine's.
		return scalar.NewFormatter(c.Type, scalar.Style{TrimZeros: true})
	case kind == table.Decimal && c.Native == "money":
		return func(dst []byte, a arrow.Array, i int) []byte {
			if dst = format(dst, a, i); c.Type.Scale > 0 {
				dst[len(dst)-c.Type.Scale-1] = money.point
			}
			return dst
		}
	}
	return format
}

// withEra respells the date at text[start:] if its year has a sign. The year 0 is 1 BC.
func withEra(text []byte, start int) []byte {
	date := text[start:]
	if date[0] != '+' && date[0] != '-' || date[1] == 'i' {
		return text
	}
	end := 1 + bytes.IndexByte(date[1:], '-')
	year, _ := strconv.Atoi(string(date[:end]))
	if year > 0 {
		return append(text[:start], date[1:]...)
	}
	return fmt.Appendf(text[:start], "%04d%s BC", 1-year, string(date[end:]))
}

// appendTextRows spells a batch for a COPY in text.
func appendTextRows(dst []byte, b *table.Batch, encoders []scalar.Formatter) []byte {
	var text []byte
	for row := range b.Rows {
		for i, a := range b.Columns {
			if table.IsNull(a, row) {
				dst = append(dst, "\\N\t"...)
				continue
			}
			text = encoders[i](text[:0], a, row)
			for _, c := range text {
				switch c {
				case '\\':
					dst = append(dst, `\\`...)
				case '\t':
					dst = append(dst, `\t`...)
				case '\n':
					dst = append(dst, `\n`...)
				case '\r':
					dst = append(dst, `\r`...)
				default:
					dst = append(dst, c)
				}
			}
			dst = append(dst, '\t')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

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
			if dst = append(dst, 0xff, 0xff, 0xff, 0xff); nullable[i] && b.Columns[i].IsNull(row) {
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
		format := textEncoder(c, currency{})
		var text []byte
		return func(dst []byte, row int) []byte {
			text = format(text[:0], a, row)
			return appendNumeric(dst, text)
		}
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

// appendNumeric encodes plain digits in base 10000, or returns nil for other text.
// The server drops the zeros at both ends.
func appendNumeric(dst, text []byte) []byte {
	const longest, minus = 1000, 0x4000
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole) == 0 || len(digits) > longest {
		return nil
	}
	before, after, sign := (len(whole)+3)/4, (len(fraction)+3)/4, 0
	if negative {
		sign = minus
	}
	for _, field := range [...]int{before + after, before - 1, sign, len(fraction)} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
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
