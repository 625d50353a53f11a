package transform

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// addition is a column that a rule makes.
type addition struct {
	table.Column
	origin Origin
}

// extend binds to the input with these columns. A new name is appended, and one that
// exists is replaced where it stands. It also returns the place of each.
func extend(in *table.Table, additions []addition, pos diag.Pos) (*Binding, []int, error) {
	columns, origins := slices.Clone(in.Columns), Pass(in).Origins
	var places []int
	for _, a := range additions {
		place := slices.IndexFunc(columns, func(c table.Column) bool { return c.Name == a.Name })
		switch {
		case a.Name == "":
			return nil, nil, diag.BadOption.Errorf("a new column of %s has no name", in.ID).At(pos)
		case slices.Contains(places, place):
			return nil, nil, clash(in, a.Name, pos)
		case place < 0:
			place, columns, origins = len(columns), append(columns, a.Column), append(origins, a.origin)
		default:
			columns[place], origins[place] = a.Column, a.origin
		}
		places = append(places, place)
	}
	return Project(in, columns, origins), places, nil
}

func clash(in *table.Table, name string, pos diag.Pos) error {
	return diag.ColumnClash.Errorf("the table %s would have two columns called %q", in.ID, name).At(pos)
}

// distinct refuses an output that has a name twice, or an empty one.
func distinct(out *table.Table, pos diag.Pos) error {
	seen := map[string]bool{}
	for _, c := range out.Columns {
		if c.Name == "" {
			return diag.BadOption.Errorf("a column of %s would have no name", out.ID).At(pos)
		}
		if seen[c.Name] {
			return clash(out, c.Name, pos)
		}
		seen[c.Name] = true
	}
	return nil
}

// rowFunc appends one value to each new column. If it fails, it names the input column
// at fault, and what it appended is taken back.
type rowFunc func(in *table.Batch, row int, into []*table.ColumnBuilder) (column string, err error)

// errSkipRow is how a [rowFunc] drops a row without rejecting it.
var errSkipRow = errors.New("the row is skipped")

// computeRows makes b fill the columns at places row by row. Open is called for each lane.
func (b *Binding) computeRows(places []int, open func() rowFunc) {
	b.Open = func(reject Reject) Apply {
		compute, builders := open(), make([]*table.ColumnBuilder, len(places))
		for i, place := range places {
			builders[i] = table.NewColumnBuilder(b.Out.Columns[place].Type)
		}
		var kept []int32
		return func(in *table.Batch, emit Emit) error {
			kept = kept[:0]
			for row := range in.Rows {
				column, err := compute(in, row, builders)
				if err == nil {
					kept = append(kept, int32(row))
					continue
				}
				for _, builder := range builders {
					builder.Truncate(len(kept))
				}
				if errors.Is(err, errSkipRow) {
					continue
				}
				if err := reject(connector.BadRowOf(in, row, column, err)); err != nil {
					return err
				}
			}
			computed := make([]arrow.Array, len(b.Origins))
			for i, place := range places {
				computed[place] = builders[i].Finish()
			}
			return emit(b.Assemble(keep(in, kept), computed))
		}
	}
}

// keep returns the rows of a batch that an ascending list names.
func keep(in *table.Batch, rows []int32) *table.Batch {
	if len(rows) == in.Rows {
		return in
	}
	return in.Take(rows)
}

// texter gives the text form of the cells of one column.
type texter struct {
	of      table.Type
	scratch []byte
}

// text returns that of a cell that is not null. It is valid until the next call.
func (t *texter) text(a arrow.Array, row int) string {
	if texts, ok := a.(*array.String); ok {
		return texts.Value(row)
	}
	t.scratch = scalar.AppendText(t.scratch[:0], t.of, a, row)
	return unsafe.String(unsafe.SliceData(t.scratch), len(t.scratch))
}
