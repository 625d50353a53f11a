package connector

import (
	"bytes"
	"errors"
	"strings"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
)

// BadRow is a row that a plugin could not read or write, through a fault of that
// row alone. It fails the job, or goes to the dead-letter sink.
type BadRow struct {
	Table *table.Table
	Kind  table.RowKind
	// Where tells people which row it is: "orders.csv:501", or "id = 700".
	Where  string
	Column string // empty if no one column is at fault
	// Row is what a replay reads: a JSON object by column name, with each value that
	// could not be read as a string. If a record has no fields, it is its own text.
	Row string
	// Err has a code, quotes the value and gives the fix. It leaves out the above.
	Err error
}

// RowJSON makes a [BadRow.Row] of the JSON of each column. An empty one is null.
func RowJSON(t *table.Table, values [][]byte) string {
	object := []byte{'{'}
	for i, c := range t.Columns {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(jsonl.AppendString(object, []byte(c.Name)), ':')
		if object = append(object, values[i]...); len(values[i]) == 0 {
			object = append(object, "null"...)
		}
	}
	return string(append(object, '}'))
}

// BadRowOf describes a row of a batch. Where is its key, or else its first values that are not null.
func BadRowOf(b *table.Batch, row int, column string, err error) BadRow {
	const shownColumns, shownRunes = 3, 40
	t := b.Table
	shown := t.PrimaryKey.Names()
	if shown == nil {
		// A column that nothing uses is null, and would mislead.
		for i, c := range t.Columns {
			if len(shown) < shownColumns && !table.IsNull(b.Columns[i], row) {
				shown = append(shown, c.Name)
			}
		}
	}
	if shown == nil {
		shown = t.Names()[:min(len(t.Columns), shownColumns)]
	}
	values := make([][]byte, len(t.Columns))
	for i, c := range t.Columns {
		values[i] = jsonl.AppendValue(nil, c.Type, b.Columns[i], row)
	}
	for i, name := range shown {
		var value []rune
		if at := t.Index(name); at >= 0 {
			value = bytes.Runes(values[at])
		}
		if len(value) > shownRunes {
			value = append(value[:shownRunes], '…')
		}
		shown[i] = name + " = " + string(value)
	}
	return BadRow{Table: t, Kind: b.Kind(row), Where: strings.Join(shown, ", "), Column: column, Row: RowJSON(t, values), Err: err}
}

// BadRecord describes a record or message of t that a decoder refused with err.
func BadRecord(t *table.Table, where string, record []byte, err error) BadRow {
	row := BadRow{Table: t, Where: where, Err: err}
	if bad, ok := errors.AsType[*format.RecordError](err); ok {
		row.Kind, row.Column, row.Err = bad.Kind, bad.Column, bad.Err
		if bad.Values != nil {
			row.Row = RowJSON(t, bad.Values)
			return row
		}
	}
	row.Row = string(jsonl.AppendMarked(nil, record[:min(len(record), format.MaxRecord)]))
	return row
}

// Unwritable describes a row of a batch that an encoder refused with err.
func Unwritable(b *table.Batch, row int, err error) BadRow {
	if bad, ok := errors.AsType[*format.RecordError](err); ok {
		return BadRowOf(b, row, bad.Column, bad.Err)
	}
	return BadRowOf(b, row, "", err)
}
