package jsonl

import (
	"encoding/base64"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/jsonquote"
	"github.com/culvert-sync/culvert/internal/table"
)

// Encoder is the [format.Encoder] of JSON lines. It writes compact objects with
// every column in order. NaN and the infinities, which JSON lacks, become strings.
type Encoder struct {
	members      []member
	rowDelimiter string
}

// NewEncoder returns an encoder of batches of t. An empty rowDelimiter means "\n".
func NewEncoder(t *table.Table, rowDelimiter string) *Encoder {
	if rowDelimiter == "" {
		rowDelimiter = "\n"
	}
	return &Encoder{members: newMembers(t.RowType().Fields), rowDelimiter: rowDelimiter}
}

// AppendHeader implements [format.Encoder]. JSON lines have no header.
func (e *Encoder) AppendHeader(dst []byte) []byte { return dst }

// AppendBatch implements [format.Encoder]. It never fails.
func (e *Encoder) AppendBatch(dst []byte, b *table.Batch) ([]byte, error) {
	hasNulls := make([]bool, len(e.members))
	for i := range hasNulls {
		hasNulls[i] = b.Columns[e.members[i].field].NullN() > 0
	}
	for row := range b.Rows {
		dst = append(dst, '{')
		for i := range e.members {
			m := &e.members[i]
			if dst = m.appendPrefix(dst); hasNulls[i] {
				dst = appendCell(dst, m.write, b.Columns[m.field], row)
			} else {
				dst = m.write(dst, b.Columns[m.field], row)
			}
		}
		if e.rowDelimiter == "\n" {
			dst = append(dst, '}', '\n')
		} else {
			dst = append(append(dst, '}'), e.rowDelimiter...)
		}
	}
	return dst, nil
}

// AppendValue appends cell i as the [Encoder] writes it.
func AppendValue(dst []byte, t table.Type, a arrow.Array, i int) []byte {
	return appendCell(dst, newWriter(t), a, i)
}

// NewFormatter returns [AppendValue] for many cells of one type. They may be null.
func NewFormatter(t table.Type) scalar.Formatter {
	write := newWriter(t)
	return func(dst []byte, a arrow.Array, i int) []byte { return appendCell(dst, write, a, i) }
}

// member writes one field of a row.
type member struct {
	prefix string   // the comma, the key and the colon
	head   [16]byte // of prefix
	field  int
	write  scalar.Formatter
}

// appendPrefix copies a short one as a whole array, which needs no call.
func (m *member) appendPrefix(dst []byte) []byte {
	if n := len(dst); len(m.prefix) <= len(m.head) && n+len(m.head) <= cap(dst) {
		*(*[16]byte)(dst[n : n+len(m.head)]) = m.head
		return dst[:n+len(m.prefix)]
	}
	return append(dst, m.prefix...)
}

// newMembers writes a name once. Of fields that share it, the first gives the place and the last the value.
func newMembers(fields []table.Field) []member {
	members, places := make([]member, 0, len(fields)), map[string]int{}
	for i, f := range fields {
		if place, seen := places[f.Name]; seen {
			members[place].field, members[place].write = i, newWriter(f.Type)
			continue
		}
		var prefix []byte
		if i > 0 {
			prefix = append(prefix, ',')
		}
		places[f.Name] = len(members)
		m := member{prefix: string(jsonquote.AppendString(prefix, f.Name)) + ":", field: i, write: newWriter(f.Type)}
		copy(m.head[:], m.prefix)
		members = append(members, m)
	}
	return members
}

func appendCell(dst []byte, write scalar.Formatter, a arrow.Array, i int) []byte {
	if table.IsNull(a, i) {
		return append(dst, "null"...)
	}
	return write(dst, a, i)
}

func newWriter(t table.Type) scalar.Formatter {
	switch t.Kind {
	case table.String:
		return func(dst []byte, a arrow.Array, i int) []byte {
			return jsonquote.AppendString(dst, a.(*array.String).Value(i))
		}
	case table.Bytes:
		return quoted(func(dst []byte, a arrow.Array, i int) []byte {
			return base64.StdEncoding.AppendEncode(dst, a.(*array.Binary).Value(i))
		})
	case table.Float, table.Double:
		return floatWriter(textWriter(t))
	case table.Date, table.Time, table.Timestamp, table.TimestampTZ:
		return quoted(textWriter(t))
	case table.Array:
		return arrayWriter(newWriter(*t.Elem))
	case table.Map:
		return mapWriter(keyWriter(*t.Key), newWriter(*t.Elem))
	case table.Row:
		return rowWriter(newMembers(t.Fields))
	}
	return textWriter(t)
}

func textWriter(t table.Type) scalar.Formatter { return scalar.NewFormatter(t, scalar.Style{T: true}) }

// quoted makes strings of texts that need no escapes.
func quoted(write scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte { return append(write(append(dst, '"'), a, i), '"') }
}

func floatWriter(write scalar.Formatter) scalar.Formatter {
	writeWord := quoted(write)
	return func(dst []byte, a arrow.Array, i int) []byte {
		if out := write(dst, a, i); out[len(out)-1] <= '9' {
			return out
		}
		return writeWord(dst, a, i)
	}
}

func keyWriter(t table.Type) scalar.Formatter {
	if t.Kind == table.String || t.Kind == table.Bytes {
		return newWriter(t)
	}
	return quoted(textWriter(t))
}

func arrayWriter(writeItem scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		list := a.(*array.List)
		from, to := list.ValueOffsets(i)
		dst = append(dst, '[')
		for item := from; item < to; item++ {
			if item > from {
				dst = append(dst, ',')
			}
			dst = appendCell(dst, writeItem, list.ListValues(), int(item))
		}
		return append(dst, ']')
	}
}

func mapWriter(writeKey, writeValue scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		entries := a.(*array.Map)
		from, to := entries.ValueOffsets(i)
		dst = append(dst, '{')
		for entry := from; entry < to; entry++ {
			if entry > from {
				dst = append(dst, ',')
			}
			dst = append(writeKey(dst, entries.Keys(), int(entry)), ':')
			dst = appendCell(dst, writeValue, entries.Items(), int(entry))
		}
		return append(dst, '}')
	}
}

func rowWriter(members []member) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		dst = append(dst, '{')
		for n := range members {
			m := &members[n]
			dst = appendCell(m.appendPrefix(dst), m.write, a.(*array.Struct).Field(m.field), i)
		}
		return append(dst, '}')
	}
}
