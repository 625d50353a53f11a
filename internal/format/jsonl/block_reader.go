package jsonl

import (
	"encoding/binary"
	"math/bits"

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
	b := &blockReader{rowReader: r, block: scalar.NewBlock(len(wanted.Columns)), stops: marks.NewIndex(marks.Set{'"', '\\', '"', '"'})}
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
	// rowAt returns where the first row from pos on starts, and a limit to its end.
	rowAt(text []byte, pos int) (start, limit int)
	// after returns where reading goes on after a row, or -1 if it must not end there.
	after(text []byte, end, limit int) int
}

// readRows appends rows from used on until into has maxRows, or one is odd.
func (b *blockReader) readRows(rows framing, used int, into *table.Builder, maxRows int) int {
	for {
		b.starts = b.starts[:0]
		for into.Rows()+len(b.starts) < maxRows && !b.block.Full() {
			start, limit := rows.rowAt(b.text, used)
			end, ok := b.scanObject(b.text[:limit], start, into.Columns, into.Rows()+len(b.starts))
			if ok {
				end = rows.after(b.text, end, limit)
			}
			if !ok || end < 0 {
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

// scanObject is [rowReader.readObject] for the next row of the block. Doc is the start of the text.
func (b *blockReader) scanObject(doc []byte, pos int, columns []*table.ColumnBuilder, rows int) (end int, ok bool) {
	if peek(doc, pos) != '{' {
		return pos, false
	}
	cells, previous, text := b.block.Row(), &b.start, b.text
	clear(cells)
	var err error
	pos, more := enter(doc, pos, '}')
	for more {
		k := previous.next
		if k != nil && k.startsAt(text, pos) && (len(k.spelling) <= headSize || hasWord(doc, pos, k.spelling)) {
			pos += len(k.spelling)
		} else if k, pos, err = b.lookUp(doc, pos, previous); err != nil {
			return pos, false
		}
		previous = k

		cell := scalar.Cell{Start: pos}
		switch c := peek(doc, pos); {
		case k.nested:
			if columns[k.column].Len() != rows {
				return pos, false
			}
			pos, err = k.value.read(doc, skipSpace(doc, pos), columns[k.column])
		case c == '"':
			near := b.stops.Near(pos + 1)
			cell = scalar.Cell{Start: pos + 1, End: pos + 1 + bits.TrailingZeros64(near), Quoted: true}
			if pos = cell.End + 1; near != 0 && peek(doc, cell.End) == '"' {
				break
			}
			cell, pos, err = b.scanValue(doc, cell.Start-1)
		case c-'0' <= 9:
			if pos++; c != '0' {
				pos = digitWords(text, pos)
			}
			if peek(doc, pos) == '.' && peek(doc, pos+1)-'0' <= 9 {
				pos = digitWords(text, pos+2)
			}
			if cell.End = pos; peek(doc, pos) != ',' && peek(doc, pos) != '}' {
				cell, pos, err = b.scanValue(doc, cell.Start)
			}
		case hasWord(doc, pos, "null"):
			cell.End = pos
			pos += len("null")
		case hasWord(doc, pos, "false"):
			pos += len("false")
			cell.End = pos
		case hasWord(doc, pos, "true"):
			pos += len("true")
			cell.End = pos
		default:
			cell, pos, err = b.scanValue(doc, pos)
		}
		if err != nil {
			return pos, false
		}
		if uint(k.column) < uint(len(cells)) {
			if cells[k.column].Start != 0 {
				return pos, false // the key is repeated
			}
			cell.Escaped = cell.Escaped || cell.Quoted && k.value.quotesMatter
			cells[k.column] = cell
		}

		if peek(doc, pos) == ',' {
			pos = skipSpace(doc, pos+1)
		} else if peek(doc, pos) == '}' {
			pos, more = pos+1, false
		} else if pos, more, err = advance(doc, pos, '}'); err != nil {
			return pos, false
		}
	}
	for _, column := range b.direct {
		if columns[column].Len() == rows {
			columns[column].AppendNull()
		}
	}
	return pos, true
}

// scanValue returns the cell of any value from pos on, and its end.
func (b *blockReader) scanValue(doc []byte, pos int) (_ scalar.Cell, end int, err error) {
	switch pos = skipSpace(doc, pos); peek(doc, pos) {
	case '"':
	case 'n':
		end, err = scanWord(doc, pos)
		return scalar.Cell{Start: pos, End: pos}, end, err
	default:
		end, err = skipValue(doc, pos, 0)
		return scalar.Cell{Start: pos, End: end, Escaped: peek(doc, pos) == '{' || peek(doc, pos) == '['}, end, err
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

// digitWords is [skipDigits], but does not look at the last few bytes of text.
func digitWords(text []byte, pos int) int {
	for ; pos+8 <= len(text); pos += 8 {
		w := binary.LittleEndian.Uint64(text[pos:pos+8]) ^ '0'*eachByte
		if other := (w | (w + (0x7f-9)*eachByte)) & highBits; other != 0 {
			return pos + bits.TrailingZeros64(other)>>3
		}
	}
	return pos
}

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
