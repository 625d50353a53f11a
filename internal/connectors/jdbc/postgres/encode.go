package postgres

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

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
