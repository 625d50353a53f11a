package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
)

// Screen finds the values that a [Writer] would refuse, which it can only do at
// the cost of its file. It looks at no column whose values all fit.
type Screen struct {
	columns []screened
}

type screened struct {
	column int
	check  check
}

// check tries the cells from from up to to.
type check func(ws *workspace, a arrow.Array, from, to int) error

// NewScreen returns the screen for files of t that have these options.
func NewScreen(t *table.Table, opts Options) *Screen {
	s := &Screen{}
	for i, c := range t.Columns {
		if check := checkOf(c.Type, styleOf(c, opts)); check != nil {
			s.columns = append(s.columns, screened{i, check})
		}
	}
	return s
}

// Check returns a [*format.RecordError] if a row of b cannot be written.
func (s *Screen) Check(b *table.Batch) error {
	ws := workspaces.Get().(*workspace)
	defer workspaces.Put(ws)
	for _, c := range s.columns {
		if err := c.check(ws, b.Columns[c.column], 0, b.Rows); err != nil {
			return &format.RecordError{Column: b.Table.Columns[c.column].Name, Err: err}
		}
	}
	return nil
}

// checkOf returns nil if every value of t can be written.
func checkOf(t table.Type, st style) check {
	switch {
	case t.Kind.Nested():
		return checkParts(t, st)
	case t.Kind != table.Time && t.Kind != table.Timestamp && t.Kind != table.TimestampTZ && !st.int96:
		return nil
	}
	encode := formOf(t, st).encode
	return func(ws *workspace, a arrow.Array, from, to int) (err error) {
		for ; from < to && err == nil; from += stepRows {
			n := min(stepRows, to-from)
			if in := ws.slots[0].present(a, slots{defs: ws.zeros[:n], cells: ws.cells(from, from+n)}, 1); len(in.cells) > 0 {
				ws.page, err = encode(ws.page[:0], a, in.cells)
			}
		}
		return err
	}
}

func checkParts(t table.Type, st style) check {
	var parts []screened
	for i, p := range partsOf(t) {
		if check := checkOf(p.Type, st); check != nil {
			parts = append(parts, screened{i, check})
		}
	}
	if parts == nil {
		return nil
	}
	return func(ws *workspace, a arrow.Array, from, to int) error {
		if list, ok := a.(array.ListLike); ok && from < to {
			first, _ := list.ValueOffsets(from)
			_, end := list.ValueOffsets(to - 1)
			from, to = int(first), int(end)
		}
		for _, p := range parts {
			if err := p.check(ws, table.Part(a, p.column), from, to); err != nil {
				return err
			}
		}
		return nil
	}
}
