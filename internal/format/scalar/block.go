package scalar

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/table"
)

// Cell is where a value lies in a text, without its quotes. An empty one without quotes is null.
type Cell struct {
	Start, End int
	Quoted     bool
	Escaped    bool // the value is not the text as it stands
}

func (c *Cell) null() bool { return c.Start == c.End && !c.Quoted }

// CellParser is a format's own way to append a cell that is not null.
type CellParser func(into *table.ColumnBuilder, text []byte, cell *Cell) error

// Block holds the cells of some rows of a text, and converts them a column at a time,
// which is several times faster than a row at a time. It is used by one goroutine.
type Block struct {
	columns []blockColumn
	width   int
	cells   []Cell // row after row
	rows    int
	rest    cells // of the column that is being converted
	// The rows after a bad one are read again, so limit starts anew from 1 after each.
	limit, most int
}

type blockColumn struct {
	field, column int
	quick         Run
	parse         CellParser
}

// NewBlock returns a block of rows that have width cells.
func NewBlock(width int) *Block {
	const (
		cached  = 2048    // cells that stay in a near cache, with their text
		few     = 32      // rows that make up for the cost of starting on a column
		largest = 1 << 16 // cells
	)
	each := max(1, width)
	return &Block{width: width, limit: 1, most: max(1, min(max(few, cached/each), largest/each))}
}

// Bind has a column filled from a field. Parse is given the cells that quick leaves,
// or all if that is nil. Of two bad cells in a row, that of the field bound first is reported.
func (b *Block) Bind(field, column int, quick Run, parse CellParser) {
	b.columns = append(b.columns, blockColumn{field, column, quick, parse})
}

// Rows counts those that wait to be converted.
func (b *Block) Rows() int { return b.rows }

// Full reports whether it is time to convert.
func (b *Block) Full() bool { return b.rows >= b.limit }

// Row returns the place for the cells of the next row, which may hold old ones.
func (b *Block) Row() []Cell {
	end := (b.rows + 1) * b.width
	if end > cap(b.cells) {
		b.cells = slices.Grow(b.cells[:end-b.width], b.width)
	}
	return b.cells[end-b.width : end]
}

// EndRow keeps the cells of [Block.Row].
func (b *Block) EndRow() { b.rows++ }

// Convert appends the rows before the first bad one, says how many those are, and leaves the
// block empty. The columns that are not bound must already have their values for all rows.
func (b *Block) Convert(into *table.Builder, text []byte) (rows int, err error) {
	if rows = b.rows; rows == 0 {
		return 0, nil
	}
	for i := range b.columns {
		c := &b.columns[i]
		if good, bad := c.fill(into.Columns[c.column], b.column(c.field, text, rows)); bad != nil {
			rows, err = good, bad
		}
	}
	if into.EndRows(rows); err != nil {
		into.DropRow()
		b.limit = 1
	} else if b.Full() {
		b.limit = min(2*b.limit, b.most)
	}
	b.rows = 0
	return rows, err
}

// cells is the rows of one column that are not yet converted.
type cells struct {
	text         []byte
	all          []Cell // row i is at i*stride
	stride, rows int
}

func (b *Block) column(field int, text []byte, rows int) *cells {
	c := &b.rest
	c.text, c.all, c.stride, c.rows = text, b.cells[field:b.rows*b.width], b.width, rows
	return c
}

func (c *cells) drop(rows int) {
	c.all, c.rows = c.all[min(rows*c.stride, len(c.all)):], c.rows-rows
}

// fill returns how many rows it has appended.
func (c *blockColumn) fill(into *table.ColumnBuilder, of *cells) (int, error) {
	const shortest = 4 // a run of fewer cells does not pay
	rows := of.rows
	// Where runs end at once, they are tried ever more seldom.
	for pause := 1; of.rows > 0; pause *= 2 {
		if c.quick != nil && of.rows >= shortest {
			taken := c.quick(into, of)
			if of.drop(taken); taken >= shortest {
				pause = 1
			}
		}
		slow := min(pause, of.rows)
		for i := range slow {
			if cell := &of.all[i*of.stride]; cell.null() {
				into.AppendNull()
			} else if err := c.parse(into, of.text, cell); err != nil {
				return rows - of.rows + i, err
			}
		}
		of.drop(slow)
	}
	return rows, nil
}
