package connector

import (
	"strings"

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
	values, object := map[string]string{}, make([]string, len(t.Columns))
	names := table.NewColumnBuilder(table.Of(table.String))
	for _, c := range t.Columns {
		names.AppendString(c.Name)
	}
	keys := names.Finish()
	for i, c := range t.Columns {
		values[c.Name] = string(jsonl.AppendValue(nil, c.Type, b.Columns[i], row))
		object[i] = string(jsonl.AppendValue(nil, table.Of(table.String), keys, i)) + ":" + values[c.Name]
	}
	for i, name := range shown {
		value := []rune(values[name])
		if len(value) > shownRunes {
			value = append(value[:shownRunes], '…')
		}
		shown[i] = name + " = " + string(value)
	}
	return BadRow{Table: t, Kind: b.Kind(row), Where: strings.Join(shown, ", "), Column: column, Row: "{" + strings.Join(object, ",") + "}", Err: err}
}
