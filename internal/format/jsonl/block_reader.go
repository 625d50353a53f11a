package jsonl

import (
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/marks"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// blockReader is the quick path through many objects. It notes where their values are, and
// has a [scalar.Block] convert those a column at a time. An object that is odd in any way
// it leaves to the [rowReader], which alone says what is wrong.
type blockReader struct {
	*rowReader
	block  *scalar.Block
	direct []int        // the nested columns, which are filled as their values are met
	stops  *marks.Index // the bytes at which a string may end
	text   []byte
	starts []int // where reading stood before each row of the block
}

func newBlockReader(r *rowReader, wanted *table.Table, formats scalar.Formats) *blockReader {
	b := &blockReader{rowReader: r, block: scalar.NewBlock(len(wanted.Columns)), stops: marks.NewIndex(marks.SetOf('"', '\\'))}
	for field, column := range r.places {
		switch value := r.values[field]; {
		case column < 0:
		case value.parse == nil:
			b.direct = append(b.direct, column)
		default:
			t := wanted.Columns[column].Type
			quick := scalar.NewRun(t, formats.Plain())
			value.quotesMatter = quick != nil && scalar.NewRun(t, formats) == nil
			b.block.Bind(column, column, quick, value.readCell)
		}
	}
	return b
}

func (b *blockReader) reset(text []byte) {
	b.text = text
	b.stops.Reset(text)
}

// framing finds the rows of a text.
type framing interface {
	// rowAt returns where the first row from pos on starts, or the end of text.
	rowAt(text []byte, pos int) int
	// bounded returns text up to where the row that pos is in must end.
	bounded(text []byte, pos int) []byte
	// after returns where reading goes on after a row, or -1 if it must not end there.
	after(text []byte, end int) int
}

// readRows appends rows from used on until into has maxRows, or one is odd.
func (b *blockReader) readRows(rows framing, used int, into *table.Builder, maxRows int) int {
	for {
		b.starts = b.starts[:0]
		for into.Rows()+len(b.starts) < maxRows && !b.block.Full() {
			end, ok := b.scanObject(rows, rows.rowAt(b.text, used), into.Columns, into.Rows()+len(b.starts))
			if ok {
				end = rows.after(b.text, end)
			}
			if !ok || end < 0 || end-used > format.MaxRecord {
				for _, column := range b.direct {
					into.Columns[column].Truncate(into.Rows() + len(b.starts))
				}
				break
			}
			b.block.EndRow()
			b.starts, used = append(b.starts, used), end
		}
		full := b.block.Full()
		if good, err := b.block.Convert(into, b.text); err != nil {
			return b.starts[good]
		} else if !full {
			return used
		}
	}
}

// scanObject is [rowReader.readObject] for the next row of the block.
func (b *blockReader) scanObject(rows framing, pos int, columns []*table.ColumnBuilder, row int) (end int, ok bool) {
	if peek(b.text, pos) != '{' {
		return pos, false
	}
	cells := b.block.Row()
	clear(cells)
	pos, previous := plainMembers(b.text, pos+1, &b.start, cells)
	if previous != nil {
		if pos, ok = b.scanMembers(rows.bounded(b.text, pos), pos, previous, cells, columns, row); !ok {
			return pos, false
		}
	}
	for _, column := range b.direct {
		if columns[column].Len() == row {
			columns[column].AppendNull()
		}
	}
	return pos, true
}

// scanMembers reads the rest of an object, from a member that is not plain.
func (b *blockReader) scanMembers(doc []byte, pos int, previous *key, cells []scalar.Cell, columns []*table.ColumnBuilder, row int) (end int, ok bool) {
	if pos = skipSpace(doc, pos); previous == &b.start && peek(doc, pos) == '}' {
		return pos + 1, true
	}
	for more := true; more; {
		predicted := previous.next
		k, start, err := b.keyAt(doc, skipSpace(doc, pos), previous)
		switch {
		case err != nil:
		case !k.nested:
			var cell scalar.Cell
			if cell, pos, err = b.scanValue(doc, start); err == nil && !k.note(cells, cell) {
				return pos, false
			}
		case columns[k.column].Len() == row:
			pos, err = k.value.read(doc, start, columns[k.column])
		default:
			return pos, false
		}
		if err == nil {
			pos, more, err = advance(doc, pos, '}')
		}
		if err != nil {
			return pos, false
		}
		// Where the keys come in no order, the next is not worth a try.
		if previous = k; more && pos < len(doc) && k == predicted && k.next != nil && !k.next.nested {
			pos, previous = plainMembers(b.text, pos, previous, cells)
			more = previous != nil
		}
	}
	return pos, true
}

// scanValue returns the cell of the value at pos, and its end.
func (b *blockReader) scanValue(doc []byte, pos int) (_ scalar.Cell, end int, err error) {
	switch peek(doc, pos) {
	case '"':
	case 'n':
		end, err = scanWord(doc, pos)
		return scalar.Cell{Start: pos, End: pos}, end, err
	case '{', '[':
		end, err = skipValue(doc, pos, 0)
		return scalar.Cell{Start: pos, End: end, Escaped: true}, end, err
	default:
		end, err = scanBare(doc, pos)
		return scalar.Cell{Start: pos, End: end}, end, err
	}
	cell := scalar.Cell{Start: pos + 1, End: b.stops.Next(pos + 1), Quoted: true}
	for peek(doc, cell.End) == '\\' {
		size := escapeSize(doc, cell.End)
		if size == 0 {
			break
		}
		cell.Escaped = true
		if cell.End += size; peek(doc, cell.End) != '\\' {
			cell.End = b.stops.Next(cell.End)
		}
	}
	if peek(doc, cell.End) != '"' {
		return cell, cell.End, errOdd
	}
	return cell, cell.End + 1, nil
}

var errOdd = &syntaxError{want: "a string"}

// readCell is the [scalar.CellParser] of a value that is not nested.
func (r *valueReader) readCell(into *table.ColumnBuilder, text []byte, cell *scalar.Cell) (err error) {
	switch {
	case !cell.Quoted && (cell.Escaped || r.kind == table.Bytes):
		_, err = r.read(text[:cell.End], cell.Start, into)
		return err
	case !cell.Quoted:
		return r.bare(into, text[cell.Start:cell.End])
	case !cell.Escaped:
		return r.parse(into, text[cell.Start:cell.End])
	}
	var rest int
	r.scratch, rest = appendUnquoted(r.scratch[:0], text[:cell.End], cell.Start)
	if r.scratch, err = appendUnescaped(r.scratch, text[rest:cell.End]); err != nil {
		return err
	}
	return r.parse(into, r.scratch)
}
