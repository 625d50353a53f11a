package delimited

import (
	"bytes"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// valueWriter makes the formatters of whole fields, and notes what they meet
// that would not read back. Only bytes and nested values can cause an error.
type valueWriter struct {
	err     error
	emptied int64
}

func (w *valueWriter) takeError() (err error) {
	err, w.err = w.err, nil
	return err
}

// formatter returns the formatter of values that lie level levels inside a
// field, in a column that uses these separators.
func (w *valueWriter) formatter(t table.Type, level int, separators string, style scalar.Style) scalar.Formatter {
	part := func(t table.Type) scalar.Formatter { return w.nullable(w.formatter(t, level+1, separators, style)) }
	switch t.Kind {
	case table.Array:
		return w.array(separators[level], part(*t.Elem))
	case table.Map:
		return entries(separators[level], separators[level+1], w.formatter(*t.Key, level+1, separators, style), part(*t.Elem))
	case table.Row:
		fields := make([]scalar.Formatter, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = part(f.Type)
		}
		return row(separators[level], fields)
	}
	write := scalar.NewFormatter(t, style)
	if t.Kind == table.Bytes || level > 0 && t.Kind == table.String {
		return w.checked(write, separators)
	}
	return write
}

func (w *valueWriter) checked(write scalar.Formatter, separators string) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		out := write(dst, a, i)
		switch text := out[len(dst):]; {
		case !utf8.Valid(text):
			w.err = diag.UnwritableValue.Errorf("the bytes %s are not UTF-8 text", scalar.Quote(text)).
				Fix("write json or parquet, which hold any bytes")
		case bytes.ContainsAny(text, separators):
			w.err = diag.UnwritableValue.Errorf("%s holds a control character that separates the parts of nested values", scalar.Quote(text)).
				Fix("write json or parquet")
		}
		return out
	}
}

// nullable writes a null part as nothing.
func (w *valueWriter) nullable(write scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		if table.IsNull(a, i) {
			return dst
		}
		out := write(dst, a, i)
		if len(out) == len(dst) {
			w.emptied++
		}
		return out
	}
}

func (w *valueWriter) array(separator byte, writeItem scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		list := a.(*array.List)
		from, to := list.ValueOffsets(i)
		if to-from == 1 && table.IsNull(list.ListValues(), int(from)) {
			w.emptied++ // it looks like an array of no items
		}
		for item := from; item < to; item++ {
			if item > from {
				dst = append(dst, separator)
			}
			dst = writeItem(dst, list.ListValues(), int(item))
		}
		return dst
	}
}

func entries(separator, keySeparator byte, writeKey, writeValue scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		m := a.(*array.Map)
		from, to := m.ValueOffsets(i)
		for entry := from; entry < to; entry++ {
			if entry > from {
				dst = append(dst, separator)
			}
			dst = append(writeKey(dst, m.Keys(), int(entry)), keySeparator)
			dst = writeValue(dst, m.Items(), int(entry))
		}
		return dst
	}
}

func row(separator byte, fields []scalar.Formatter) scalar.Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		for f, write := range fields {
			if f > 0 {
				dst = append(dst, separator)
			}
			dst = write(dst, a.(*array.Struct).Field(f), i)
		}
		return dst
	}
}
