package parquet

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/table"
)

// nullSize is a guess: a null takes the room of a value, and a note that it is null.
const nullSize = 12

// Reader reads one row group. It is used by one goroutine, holds about one page
// of each stored column, and needs no closing.
type Reader struct {
	table        *table.Table
	columns      []readColumn
	flat, nested []int // in columns
	base         int64 // rows in the file before this group
	row, end     int64
	size         int    // of the batch so far
	rowStart     int    // size when the current row began
	fault        *fault // of the value being assembled
	err          error
}

type readColumn struct {
	*assembler
	builder *table.ColumnBuilder
	convert cast.Func // nil if the builder has the declared type
}

// NewReader reads the columns of t from a row group, starting at a row in it.
//
// Columns, and the fields of rows, are found by name: the exact one, or else the
// only one that differs just in case. A declared type that is not the file's is
// accepted if values can convert exactly, and then each value must.
func (f *File) NewReader(group int, from int64, t *table.Table) (_ *Reader, err error) {
	defer recoverDamage(&err)
	groups := f.meta.RowGroups
	if group < 0 || group >= len(groups) || from < 0 || from > groups[group].NumRows {
		return nil, diag.BadParquet.Errorf("the file has no row %d in row group %d, so it has changed since it was listed", from+1, group+1).
			Fix("run the job again from the start")
	}
	fields, err := bindMembers(f.fields, t.RowType().Fields, "")
	if err != nil {
		return nil, err
	}
	r := &Reader{table: t, row: from, end: groups[group].NumRows}
	for _, g := range groups[:group] {
		r.base += g.NumRows
	}
	if r.row == r.end {
		return r, nil
	}
	for i, field := range fields {
		a, err := f.openAssembler(group, from, field)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", t.Columns[i].Name, err)
		}
		c := readColumn{assembler: a, builder: table.NewColumnBuilder(field.typ)}
		if declared := t.Columns[i].Type; !field.typ.Equal(declared) {
			if c.convert, err = cast.New(field.typ, declared); err != nil {
				return nil, err
			}
		}
		if r.columns = append(r.columns, c); a.parts == nil {
			r.flat = append(r.flat, i)
		} else {
			r.nested = append(r.nested, i)
		}
	}
	return r, nil
}

// Next takes at least one row and at most maxRows, ending the batch once it has
// about maxBytes. Those that cannot be read are left out of the batch and listed.
// After the last row it returns [io.EOF]. Errors are final.
func (r *Reader) Next(maxRows, maxBytes int) (*table.Batch, []Unreadable, error) {
	if r.err != nil {
		return nil, nil, r.err
	}
	first, faults := r.base+r.row, map[int][]fault{}
	b, err := r.next(maxRows, maxBytes, faults)
	if r.err = err; err != nil || len(faults) == 0 {
		return b, nil, err
	}
	b, bad := sift(b, first, faults)
	return b, bad, nil
}

func (r *Reader) next(maxRows, maxBytes int, faults map[int][]fault) (_ *table.Batch, err error) {
	defer recoverDamage(&err)
	if r.row == r.end {
		return nil, io.EOF
	}
	rows := 0
	for r.size = 0; r.row < r.end && (rows == 0 || rows < maxRows && r.size < maxBytes); {
		n, err := r.round(rows, int(min(r.end-r.row, int64(max(1, maxRows-rows)))), max(1, maxBytes), faults)
		if err != nil {
			return nil, err
		}
		rows, r.row = rows+n, r.row+int64(n)
	}
	b := &table.Batch{Table: r.table, Rows: rows, Columns: make([]arrow.Array, len(r.columns))}
	for i, c := range r.columns {
		if r.row == r.end {
			if err := c.checkEnded(); err != nil {
				return nil, r.at(r.row-1, i, err)
			}
		}
		if b.Columns[i] = c.builder.Finish(); c.convert == nil {
			continue
		}
		declared := table.NewColumnBuilder(r.table.Columns[i].Type)
		for row := range rows {
			if err := c.convert(declared, b.Columns[i], row); err != nil {
				declared.AppendNull()
				faults[row] = append(faults[row], fault{i, cast.NewFormatter(c.builder.Type())(nil, b.Columns[i], row), err})
			}
		}
		b.Columns[i] = declared.Finish()
	}
	return b, nil
}

func (r *Reader) at(row int64, column int, err error) error {
	return fmt.Errorf("row %d, column %q: %w", r.base+row+1, r.table.Columns[column].Name, err)
}

// assembler holds the cursors that one value is put together from.
type assembler struct {
	kind    table.Kind
	at      level
	parts   []*assembler
	cursors []*cursor // of all the leaves below; the first tells the value's shape
}

func (f *File) openAssembler(group int, from int64, field *field) (*assembler, error) {
	a := &assembler{kind: field.typ.Kind, at: field.at}
	if field.leaf != nil {
		c, err := f.openCursor(group, field)
		if err != nil {
			return nil, err
		}
		a.cursors = []*cursor{c}
		return a, c.skipRows(from)
	}
	for _, p := range field.parts {
		part, err := f.openAssembler(group, from, p)
		if err != nil {
			return nil, err
		}
		a.parts, a.cursors = append(a.parts, part), append(a.cursors, part.cursors...)
	}
	return a, nil
}

// assemble appends the next value, whose first slots have repetition level rep.
func (r *Reader) assemble(a *assembler, b *table.ColumnBuilder, rep int16) error {
	c := a.cursors[0]
	if !c.more() {
		return c.missing()
	}
	switch def := c.defs[c.slot]; {
	case def < a.at.def:
		b.AppendNull()
		return r.pass(a, level{def, rep})
	case a.parts == nil:
		if def != c.maxDef || c.reps[c.slot] != rep {
			return errLevels()
		}
		size, err := c.put(b, c.value)
		if err != nil {
			r.blame(c.text(c.value), err)
		}
		c.slot++
		c.value++
		r.size += size
		return nil
	case a.kind == table.Row:
		if err := r.assembleParts(a, b, rep); err != nil {
			return err
		}
	case def == a.at.def: // no items
		b.EndNested()
		return r.pass(a, level{def, rep})
	default:
		if err := r.assembleItems(a, b, rep); err != nil {
			return err
		}
	}
	b.EndNested()
	return nil
}

func (r *Reader) assembleParts(a *assembler, b *table.ColumnBuilder, rep int16) error {
	for i, part := range a.parts {
		if err := r.assemble(part, b.Child(i), rep); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) assembleItems(a *assembler, b *table.ColumnBuilder, rep int16) error {
	c, items := a.cursors[0], a.at.repeated()
	for {
		if a.kind == table.Map && (c.defs[c.slot] < a.parts[0].at.def || a.parts[0].kind == table.Null) {
			r.blame([]byte("a map with a null key"), diag.BadValue.Errorf("a map has a null key").
				Fix("write the file without null keys, or leave the column out with read_columns"))
		}
		if err := r.assembleParts(a, b, rep); err != nil {
			return err
		}
		if r.size-r.rowStart > format.MaxRecord {
			return diag.RecordTooLarge.Errorf("the row is larger than %d MiB", format.MaxRecord>>20).
				Fix("leave the column out with read_columns")
		}
		if !c.more() || c.reps[c.slot] != items.rep {
			return c.err
		}
		rep = items.rep
	}
}

// pass steps over something null or empty, which is one like slot in each leaf.
func (r *Reader) pass(a *assembler, at level) error {
	for _, c := range a.cursors {
		if !c.more() {
			return c.missing()
		}
		if at.def < 0 || c.defs[c.slot] != at.def || c.reps[c.slot] != at.rep {
			return errLevels()
		}
		c.slot++
		r.size += nullSize
	}
	return nil
}

func (a *assembler) checkEnded() error {
	for _, c := range a.cursors {
		if c.more() {
			return damaged("the column has more rows than its row group")
		}
		if c.err != nil {
			return c.err
		}
	}
	return nil
}

func errLevels() error { return damaged("the nesting of the column's values does not add up") }
