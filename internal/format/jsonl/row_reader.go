package jsonl

import (
	"errors"
	"fmt"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// rowReader reads objects and arrays into the fields of a row.
//
// The objects of one stream nearly always have their keys in one order, so each
// key remembers the one that last followed it. A right guess costs one comparison.
type rowReader struct {
	names   []string
	places  []int // of each field among the columns, or -1 if it is skipped
	values  []*valueReader
	keys    map[string]*key
	recent  []*key // a cache of keys, for objects that have them in no order
	start   key    // stands before the first key
	other   key    // stands for the unknown keys that are not remembered
	scratch []byte
}

// newRowReader returns a reader of those of fields that are also in wanted.
func newRowReader(fields, wanted []table.Field, formats scalar.Formats) *rowReader {
	r := &rowReader{keys: make(map[string]*key, len(fields)), other: key{field: -1, column: -1}}
	places := make(map[string]int, len(wanted)) // from 1
	for i, f := range wanted {
		places[f.Name] = i + 1
	}
	for i, f := range fields {
		r.names, r.places = append(r.names, f.Name), append(r.places, places[f.Name]-1)
		r.values = append(r.values, newValueReader(f.Type, formats))
		r.keys[f.Name] = r.newKey(i)
	}
	return r
}

// readObject gives one value to each of columns, which hold rows values so far.
func (r *rowReader) readObject(doc []byte, pos int, columns []*table.ColumnBuilder, rows int) (_ int, err error) {
	filled, previous := 0, &r.start
	pos, more := enter(doc, pos, '}')
	for more {
		k := previous.next
		if k != nil && k.standsAt(doc, pos) {
			pos = skipSpace(doc, pos+len(k.spelling))
		} else if k, pos, err = r.lookUp(doc, pos, previous); err != nil {
			return pos, err
		}
		previous = k

		if k.column < 0 {
			if pos, err = skipValue(doc, pos, 0); err != nil {
				return pos, err
			}
		} else {
			column := columns[k.column]
			if column.Len() == rows {
				filled++
			} else {
				column.Truncate(rows)
			}
			if pos, err = k.value.read(doc, pos, column); err != nil {
				return pos, inField(r.names[k.field], err)
			}
		}

		if peek(doc, pos) == ',' {
			pos = skipSpace(doc, pos+1)
		} else if pos, more, err = advance(doc, pos, '}'); err != nil {
			return pos, err
		}
	}
	if filled < len(columns) {
		for _, column := range columns {
			if column.Len() == rows {
				column.AppendNull()
			}
		}
	}
	return pos, nil
}

// readArray gives the items to columns in order, and null to those left over.
func (r *rowReader) readArray(doc []byte, pos int, columns []*table.ColumnBuilder) (_ int, err error) {
	pos, more := enter(doc, pos, ']')
	for i, place := range r.places {
		switch {
		case !more && place >= 0:
			columns[place].AppendNull()
			continue
		case !more:
			continue
		case place >= 0:
			pos, err = r.values[i].read(doc, pos, columns[place])
		default:
			pos, err = skipValue(doc, pos, 0)
		}
		if err != nil {
			return pos, inField(r.names[i], err)
		}
		if pos, more, err = advance(doc, pos, ']'); err != nil {
			return pos, err
		}
	}
	if more {
		return pos, diag.BadValue.Errorf("the array has more items than the row's %d fields", len(r.places)).
			Fix("an array is one row, filled by position; declare a field for each item")
	}
	return pos, nil
}

// fieldError says which field of a row, or of rows inside it, has a bad value.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %q: %v", e.path, e.err) }

func (e *fieldError) Unwrap() error { return e.err }

func inField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
