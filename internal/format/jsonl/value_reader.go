package jsonl

import (
	"bytes"
	"encoding/base64"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// valueReader converts the JSON values of one column, or of one part of a nested
// one. Types are trees, so a reader is never entered twice and can keep buffers.
type valueReader struct {
	kind    table.Kind
	parse   scalar.Parser // nil for a nested type
	bare    scalar.Parser // of a value without quotes, which is spelled as JSON spells it
	scratch []byte
	// In quotes, the usual spelling of a value may mean something else.
	quotesMatter bool

	elem   *valueReader    // the items of an array, the values of a map
	keys   *scalar.MapKeys // map
	starts []int           // map: where the value of each entry starts

	row     *rowReader
	columns []*table.ColumnBuilder // row: the builders of its fields
}

func newValueReader(t table.Type, formats scalar.Formats) *valueReader {
	r := &valueReader{kind: t.Kind}
	switch t.Kind {
	case table.Array:
		r.elem = newValueReader(*t.Elem, formats)
	case table.Map:
		r.keys = scalar.NewMapKeys(*t.Key, newParser(*t.Key, formats.Plain()))
		r.elem = newValueReader(*t.Elem, formats)
	case table.Row:
		r.row = newRowReader(t.Fields, t.Fields, formats)
		r.columns = make([]*table.ColumnBuilder, len(t.Fields))
	default:
		r.parse, r.bare = newParser(t, formats), newParser(t, formats.Plain())
	}
	return r
}

func newParser(t table.Type, formats scalar.Formats) scalar.Parser {
	if t.Kind != table.Bytes {
		return scalar.NewParser(t, formats)
	}
	var decoded []byte
	return func(into *table.ColumnBuilder, text []byte) (err error) {
		if decoded, err = base64.RawStdEncoding.AppendDecode(decoded[:0], bytes.TrimRight(text, "=\r\n")); err != nil {
			return diag.BadValue.Errorf("%s is not base64, as bytes in JSON must be", scalar.Quote(text)).
				Fix("encode the value, or declare the column as string")
		}
		into.AppendBytes(decoded)
		return nil
	}
}

func (r *valueReader) takesObject() bool { return r.kind == table.Map || r.kind == table.Row }

// read appends the value at pos. After an error, part of it may have been appended.
func (r *valueReader) read(doc []byte, pos int, into *table.ColumnBuilder) (int, error) {
	switch c := peek(doc, pos); {
	case c == '"' && r.parse != nil:
		stop := plainWords(doc, pos+1)
		if peek(doc, stop) == '"' {
			return stop + 1, r.parse(into, doc[pos+1:stop])
		}
		return r.readEscaped(doc, pos, stop, into)
	case c == 'n' && hasWord(doc, pos, "null"):
		into.AppendNull()
		return pos + len("null"), nil
	case c == '{' || c == '[':
		return r.readNested(doc, pos, into)
	case r.parse == nil || r.kind == table.Bytes:
		return pos, mismatch(doc, pos, into.Type().String())
	}
	end, err := scanBare(doc, pos)
	if err != nil {
		return end, err
	}
	return end, r.bare(into, doc[pos:end])
}

// readEscaped reads the string at pos, which has no escape before stop.
func (r *valueReader) readEscaped(doc []byte, pos, stop int, into *table.ColumnBuilder) (int, error) {
	r.scratch, stop = appendUnquoted(append(r.scratch[:0], doc[pos+1:stop]...), doc, stop)
	end, _, err := scanString(doc, stop-1)
	if err != nil {
		return end, err
	}
	if r.scratch, err = appendUnescaped(r.scratch, doc[stop:end-1]); err != nil {
		_, err = r.unescape(doc[pos+1 : end-1]) // so that it quotes the whole string
		return end, err
	}
	return end, r.parse(into, r.scratch)
}

// unescape returns text that is valid until the next call.
func (r *valueReader) unescape(raw []byte) (text []byte, err error) {
	r.scratch, err = appendUnescaped(r.scratch[:0], raw)
	return r.scratch, err
}

func (r *valueReader) readNested(doc []byte, pos int, into *table.ColumnBuilder) (end int, err error) {
	switch isObject := doc[pos] == '{'; {
	case r.kind == table.String || r.kind == table.Null:
		if end, err = skipValue(doc, pos, 0); err != nil {
			return end, err
		}
		r.scratch = appendCompact(r.scratch[:0], doc[pos:end])
		return end, r.parse(into, r.scratch)
	case r.kind == table.Array && !isObject:
		end, err = r.readItems(doc, pos, into.Child(0))
	case r.kind == table.Map && isObject:
		end, err = r.readEntries(doc, pos, into)
	case r.kind == table.Row:
		for i := range r.columns {
			r.columns[i] = into.Child(i)
		}
		if isObject {
			end, err = r.row.readObject(doc, pos, r.columns, into.Len())
		} else {
			end, err = r.row.readArray(doc, pos, r.columns)
		}
	default:
		err = mismatch(doc, pos, into.Type().String())
	}
	if err == nil {
		into.EndNested()
	}
	return end, err
}

func (r *valueReader) readItems(doc []byte, pos int, items *table.ColumnBuilder) (_ int, err error) {
	pos, more := enter(doc, pos, ']')
	for more && err == nil {
		if pos, err = r.elem.read(doc, pos, items); err == nil {
			pos, more, err = advance(doc, pos, ']')
		}
	}
	return pos, err
}

func (r *valueReader) readEntries(doc []byte, pos int, into *table.ColumnBuilder) (int, error) {
	end, err := r.findEntries(doc, pos)
	if err != nil {
		return end, err
	}
	for _, entry := range r.keys.Winners() {
		if err := r.keys.Append(into.Child(0), entry); err != nil {
			return end, err
		}
		if _, err := r.elem.read(doc, r.starts[entry], into.Child(1)); err != nil {
			return end, err
		}
	}
	return end, nil
}

// findEntries notes the keys of the object at pos, and where their values start.
func (r *valueReader) findEntries(doc []byte, pos int) (int, error) {
	r.keys.Reset()
	r.starts = r.starts[:0]
	pos, more := enter(doc, pos, '}')
	for more {
		key, escaped, start, err := scanKey(doc, pos)
		if err == nil && escaped {
			key, err = r.unescape(key)
		}
		if err == nil {
			err = r.keys.Add(key)
		}
		if err == nil {
			pos, err = skipValue(doc, start, 0)
		}
		if err == nil {
			pos, more, err = advance(doc, pos, '}')
		}
		if err != nil {
			return pos, err
		}
		r.starts = append(r.starts, start)
	}
	return pos, nil
}
