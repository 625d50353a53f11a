package delimited

import (
	"bytes"
	"errors"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Decoder is the [format.Decoder] of csv and text.
//
// An unquoted empty field is null. With a null format only that is, and an empty
// field is an empty string, bytes, array or map; for other types it stays null.
// Blank lines are skipped, unless records have one field: then they are that field.
type Decoder struct {
	splitter
	targets []target // one for each field
	absent  []int    // the columns that no field fills
	block   *scalar.Block
	pending []progress // before each row of the block
	tally
	scratch []byte
}

type tally struct{ ragged, emptyRows int64 }

// progress is what a decoder goes back to when a row proves bad.
type progress struct {
	used int
	tally
}

// target is the column that a field goes to.
type target struct {
	column   int // -1 if the field is skipped
	parse    scalar.Parser
	verbatim bool // blanks are part of the value
	hasEmpty bool // empty text can be a value
}

// NewDecoder returns a decoder that fills builders of t. Field i of a record goes
// to column columns[i], or is skipped if that is negative; columns that no field
// goes to are null. Nil means that the fields are t's columns in order.
func NewDecoder(d *Dialect, t *table.Table, columns []int) (*Decoder, error) {
	if columns == nil {
		for i := range t.Columns {
			columns = append(columns, i)
		}
	}
	width := max(1, len(columns))
	dec := &Decoder{splitter: newSplitter(d, width), targets: make([]target, len(columns)), block: scalar.NewBlock(width)}
	filled := make([]bool, len(t.Columns))
	for i, index := range columns {
		if dec.targets[i].column = index; index < 0 {
			continue
		}
		c := t.Columns[index]
		if filled[index] {
			return nil, diag.BadRecord.Errorf("two fields have the name of column %q", c.Name).Fix("give each field a name of its own")
		}
		if _, err := separatorsOf(c); err != nil {
			return nil, err
		}
		filled[index] = true
		dec.targets[i] = target{index, newParser(c.Type, 0, d.options.Formats), verbatim(c.Type.Kind), hasEmpty(c.Type.Kind)}
		dec.block.Bind(i, index, scalar.NewRun(c.Type, d.options.Formats), dec.cellParser(c.Name, &dec.targets[i]))
	}
	for index, ok := range filled {
		if !ok {
			dec.absent = append(dec.absent, index)
		}
	}
	return dec, nil
}

// Ragged counts the rows so far whose records had too few fields, which became
// null, or too many, which were ignored.
func (d *Decoder) Ragged() int64 { return d.ragged }

// Decode implements [format.Decoder].
func (d *Decoder) Decode(data []byte, final bool, into *table.Builder, maxRows int) (used int, err error) {
	d.reset(data, final)
	for more := true; more && into.Rows() < maxRows; {
		used, err = d.fillBlock(used, maxRows-into.Rows())
		more = err == nil && d.block.Full()
		for _, index := range d.absent {
			for range d.block.Rows() {
				into.Columns[index].AppendNull()
			}
		}
		if rows, unread := d.block.Convert(into, data); unread != nil {
			return d.badRow(d.pending[rows], into.Table, unread)
		}
	}
	return used, err
}

// fillBlock splits up to most records from used on, and returns where it stops.
func (d *Decoder) fillBlock(used, most int) (int, error) {
	data := d.data
	d.pending = d.pending[:0]
	for used < len(data) && len(d.pending) < most && !d.block.Full() {
		before := progress{used, d.tally}
		d.slots = d.block.Row()
		next, result := d.split(used)
		if result != terminated || d.junk >= 0 || next-used > format.MaxRecord {
			if err := d.malformed(used, next, result); err != nil || result == needsMore {
				return used, err
			}
		}
		if first := &d.slots[0]; (first.Start == first.End || data[first.Start] <= ' ') && d.skips(data[used:next], result) {
			used = next
			continue
		}
		if d.count == 1 && len(d.targets) > 1 {
			if err := d.otherDelimiter(data[d.slots[0].Start:d.slots[0].End]); err != nil {
				return used, &format.RecordError{Err: err}
			}
		}
		if d.hasNull {
			d.spotNulls()
		}
		if d.count != len(d.targets) {
			d.ragged++
			clear(d.slots[len(d.fields()):])
		}
		d.block.EndRow()
		d.pending, used = append(d.pending, before), next
	}
	return used, nil
}

// spotNulls turns the fields of a dialect with a null format into those of one without.
func (d *Decoder) spotNulls() {
	for i := range d.fields() {
		if f := &d.slots[i]; !f.Quoted && string(d.data[f.Start:f.End]) == d.null {
			*f = field{}
		} else if f.Start == f.End {
			f.Quoted = true
		}
	}
}

// badRow goes back to a record that has a bad value, and completes its error.
func (d *Decoder) badRow(at progress, t *table.Table, err error) (used int, _ error) {
	d.tally = at.tally
	if bad, ok := errors.AsType[*format.RecordError](err); ok {
		next, _ := d.split(at.used)
		bad.Length, bad.Values = next-at.used, d.salvage(t)
	}
	return at.used, err
}

// Empty counts the rows so far whose records held nothing but delimiters and blanks.
func (d *Decoder) Empty() int64 { return d.emptyRows }

// skips reports whether the record just split gives no row.
func (d *Decoder) skips(record []byte, result outcome) bool {
	switch {
	case d.count == 1 && d.skipsLine(result):
		return true
	case !d.empty(record):
		return false
	case !d.options.SkipEmpty:
		d.emptyRows++
	}
	return d.options.SkipEmpty
}

// skipsLine reports whether a record of one field is a blank line.
func (d *Decoder) skipsLine(result outcome) bool {
	if f := d.slots[0]; len(d.targets) == 1 {
		return result == lastRecord && !f.Quoted && f.Start == f.End
	}
	return d.blank()
}

// empty reports whether a record has only delimiters, blanks and empty quotes.
func (s *splitter) empty(record []byte) bool {
	for _, f := range s.fields() {
		if !scalar.Blank(s.data[f.Start:f.End]) {
			return false
		}
	}
	return s.count <= len(s.slots) || len(bytes.Trim(record, s.field+s.row+" \t\r\"")) == 0
}

func (s *splitter) blank() bool {
	f := s.slots[0]
	return s.count == 1 && !f.Quoted && scalar.Blank(s.data[f.Start:f.End])
}

// cellParser returns what reads the fields that are not in the usual spelling of their type.
//
//go:noinline
func (d *Decoder) cellParser(name string, t *target) scalar.CellParser {
	return func(column *table.ColumnBuilder, data []byte, f *field) error {
		text, rows := data[f.Start:f.End], column.Len()
		if (len(text) == 0 || text[0] <= ' ') && d.isNull(text, f.Quoted, t) {
			column.AppendNull()
			return nil
		}
		if f.Escaped {
			d.scratch = d.appendText(d.scratch[:0], *f)
			text = d.scratch
		}
		if err := t.parse(column, text); err != nil {
			if !d.disguisedNull(text) {
				return valueError(name, text, err)
			}
			column.Truncate(rows)
			column.AppendNull()
		}
		return nil
	}
}

// salvage returns [format.RecordError.Values] for the record just split.
func (d *Decoder) salvage(t *table.Table) [][]byte {
	values := make([][]byte, len(t.Columns))
	for i, f := range d.slots[:min(d.count, len(d.targets))] {
		target := &d.targets[i]
		if target.column < 0 || d.isNull(d.data[f.Start:f.End], f.Quoted, target) {
			continue
		}
		text, cell := d.appendText(nil, f), table.NewColumnBuilder(t.Columns[target.column].Type)
		if target.parse(cell, text) == nil {
			values[target.column] = jsonl.AppendValue(nil, cell.Type(), cell.Finish(), 0)
		} else if !d.disguisedNull(text) {
			values[target.column] = jsonl.AppendString(nil, text)
		}
	}
	return values
}

// disguisedNull reports whether text is the null marker in quotes or blanks,
// which is null where it is no value of its type.
func (d *Decoder) disguisedNull(text []byte) bool {
	return d.hasNull && string(bytes.TrimSpace(text)) == d.null
}

func (d *Decoder) isNull(text []byte, quoted bool, t *target) bool {
	if !quoted && string(text) == d.null {
		return true
	}
	return len(text) == 0 && !t.hasEmpty || !t.verbatim && scalar.Blank(text)
}
