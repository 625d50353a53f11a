package parquet

import (
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
)

// Unreadable is a row of a sound file with a value that its column cannot hold.
type Unreadable struct {
	Row int64 // in the file, from 1
	*format.RecordError
}

// fault is such a value. A null stands for it until its row is taken out.
type fault struct {
	column int
	text   []byte
	err    error
}

// blame notes that the value being assembled is at fault, unless it is already.
func (r *Reader) blame(text []byte, err error) {
	if r.fault == nil {
		r.fault = &fault{text: text, err: err}
	}
}

// sift takes the rows with faults out of a batch that starts after row first of the file.
func sift(b *table.Batch, first int64, faults map[int][]fault) (*table.Batch, []Unreadable) {
	good := table.NewBuilder(b.Table)
	for row := range b.Rows {
		if faults[row] == nil {
			good.AppendRow(b, row)
		}
	}
	var bad []Unreadable
	for _, row := range slices.Sorted(maps.Keys(faults)) {
		values := make([][]byte, len(b.Columns))
		for i, c := range b.Table.Columns {
			values[i] = jsonl.AppendValue(nil, c.Type, b.Columns[i], row)
		}
		for _, f := range faults[row] {
			values[f.column] = jsonl.AppendString(nil, f.text)
		}
		f := slices.MinFunc(faults[row], func(a, b fault) int { return a.column - b.column })
		bad = append(bad, Unreadable{first + int64(row) + 1, &format.RecordError{Column: b.Table.Columns[f.column].Name, Err: f.err, Values: values}})
	}
	return good.Finish(), bad
}
