package jsonl

import (
	"fmt"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/jsonquote"
	"github.com/culvert-sync/culvert/internal/table"
)

// AppendString appends any bytes as a JSON string, marked as by [AppendMarked].
func AppendString(dst, text []byte) []byte {
	return AppendMarked(dst, jsonquote.Append(nil, text))
}

// AppendMarked appends text with each byte that is not UTF-8 as an escape from
// \udc80 to \udcff. That keeps the byte, and is refused until someone mends it.
func AppendMarked(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			dst = fmt.Appendf(dst, `\udc%02x`, text[0])
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// salvage returns [format.RecordError.Values] for the well-formed row at pos.
func (r *rowReader) salvage(doc []byte, pos int, t *table.Table) [][]byte {
	values := make([][]byte, len(t.Columns))
	closer := byte(']')
	if doc[pos] == '{' {
		closer = '}'
	}
	pos, more := enter(doc, pos, closer)
	for field := 0; more; field++ {
		if closer == '}' {
			k, start, err := r.lookUp(doc, pos, &key{})
			if err != nil {
				return nil
			}
			field, pos = k.field, start
		}
		end, err := skipValue(doc, pos, 0)
		if err != nil || field >= len(r.places) {
			return nil
		}
		if field >= 0 && r.places[field] >= 0 {
			column := r.places[field]
			values[column] = r.values[field].salvage(doc[pos:end], t.Columns[column].Type)
		}
		if pos, more, err = advance(doc, end, closer); err != nil {
			return nil
		}
	}
	return values
}

// salvage spells a value anew if it can be read, since it may follow a pattern.
func (r *valueReader) salvage(value []byte, t table.Type) []byte {
	cell := table.NewColumnBuilder(t)
	if _, err := r.read(value, 0, cell); err == nil {
		return AppendValue(nil, t, cell.Finish(), 0)
	}
	if c := value[0]; c == '"' || c == '{' || c == '[' {
		return AppendMarked(nil, value)
	}
	return AppendString(nil, value)
}
