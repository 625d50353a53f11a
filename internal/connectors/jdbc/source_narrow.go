package jdbc

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

// Narrow implements [connector.Narrower]. A query is run as it was written.
func (s *source) Narrow(uses connector.Uses) error {
	for _, in := range s.inputs {
		var used []int
		for i, c := range in.out.Columns {
			if uses[in.out.ID].Columns[c.Name] != 0 {
				used = append(used, i)
			}
		}
		if used == nil {
			used = []int{0} // the rows still count, and a statement must select something
		}
		if in.query == "" && len(used) < len(in.columns) {
			in.used = used
		}
	}
	return nil
}

// selected returns the table of the columns that are read.
func (in *sourceInput) selected() *table.Table {
	if in.used == nil {
		return in.out
	}
	return in.out.Select(in.used)
}

// widen turns a batch of the selected table into one of the output, whose other columns are null.
func (in *sourceInput) widen(b *table.Batch) *table.Batch {
	if in.used == nil {
		return b
	}
	places := slices.Repeat([]int{-1}, len(in.columns))
	for place, column := range in.used {
		places[column] = place
	}
	return table.Arrange(in.out, b.Rows, b.Columns, places)
}
