package jsonl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Unknown keys are remembered too, within these limits, so that they do not
// break the chain of predictions.
const (
	maxUnknownKeys = 2048
	maxUnknownKey  = 128 // bytes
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
	start   key // stands before the first key
	other   key // stands for the unknown keys that are not remembered
	scratch []byte
}

// key is a name that objects have.
type key struct {
	spelling string // with its quotes and colon, as it was first met
	field    int    // -1 if the row has no such field
	column   int    // -1 if its value is skipped
	value    *valueReader
	next     *key
	// The first 16 bytes of spelling, and which of those it has.
	head, mask [2]uint64
}

func (k *key) spell(spelling []byte) {
	var head, mask [16]byte
	for i := range copy(head[:], spelling) {
		mask[i] = 0xff
	}
	k.spelling = string(spelling)
	k.head[0], k.head[1] = words(&head)
	k.mask[0], k.mask[1] = words(&mask)
}

func words(b *[16]byte) (uint64, uint64) {
	return binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint64(b[8:])
}

func (k *key) standsAt(doc []byte, pos int) bool {
	if len(k.spelling) > 16 || len(doc)-pos < 16 {
		return hasWord(doc, pos, k.spelling)
	}
	first, second := words((*[16]byte)(doc[pos:]))
	return first&k.mask[0] == k.head[0] && second&k.mask[1] == k.head[1]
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
		r.keys[f.Name] = &key{field: i, column: r.places[i], value: r.values[i]}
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

// lookUp reads a key that was not predicted, and predicts it after previous from now on.
func (r *rowReader) lookUp(doc []byte, pos int, previous *key) (*key, int, error) {
	name, escaped, next, err := scanKey(doc, pos)
	if err != nil {
		return nil, pos, err
	}
	if escaped {
		if r.scratch, err = appendUnescaped(r.scratch[:0], name); err != nil {
			return nil, pos, err
		}
		name = r.scratch
	}
	k := r.keys[string(name)]
	if k == nil {
		// In another encoding a column's name would pass for an unknown one.
		if !utf8.Valid(name) {
			return nil, pos, scalar.EncodingError(name)
		}
		if len(r.keys) >= len(r.names)+maxUnknownKeys || next-pos > maxUnknownKey {
			return &r.other, next, nil
		}
		k = &key{field: -1, column: -1}
		r.keys[string(name)] = k
	}
	if k.spelling == "" {
		k.spell(doc[pos:next])
	}
	previous.next = k
	return k, next, nil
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
