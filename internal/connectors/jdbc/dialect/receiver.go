package dialect

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

// Receiver gathers the rows of a query into batches. For each row, a dialect
// appends one value to each of Columns, or calls Refuse for it, and then EndRow.
type Receiver struct {
	Table   *table.Table
	Columns []*table.ColumnBuilder
	// Replaced is told, for each row, of a value that a stated policy replaced, such as
	// a zero date with null.
	Replaced func(column int, why string)

	builder           *table.Builder
	maxRows, maxBytes int
	bytes             int
	refusals          []refusal // of the current row
	send              func(*table.Batch, []connector.BadRow) error
}

type refusal struct {
	column int
	text   string
	err    error
}

// NewReceiver returns a receiver that passes each full batch to send, and each
// bad row together with the rows before it.
func NewReceiver(t *table.Table, maxRows, maxBytes int, send func(*table.Batch, []connector.BadRow) error) *Receiver {
	b := table.NewBuilder(t)
	return &Receiver{Table: t, Columns: b.Columns, Replaced: func(int, string) {}, builder: b, maxRows: maxRows, maxBytes: maxBytes, send: send}
}

// Refuse takes the place of appending a value that does not fit its column.
// Text is the value as the database spells it; err has a code and quotes it.
func (r *Receiver) Refuse(column int, text string, err error) {
	r.Columns[column].Truncate(r.builder.Rows())
	r.Columns[column].AppendNull()
	r.refusals = append(r.refusals, refusal{column, text, err})
}

// EndRow ends a row that took about size bytes. An error ends the read.
func (r *Receiver) EndRow(size int) error {
	r.builder.EndRow()
	if r.bytes += size; r.refusals == nil && r.bytes < r.maxBytes && r.builder.Rows() < r.maxRows {
		return nil
	}
	return r.Flush()
}

// Flush sends the rows gathered so far. The connector calls it after a read.
func (r *Receiver) Flush() error {
	if r.builder.Rows() == 0 {
		return nil
	}
	batch := r.builder.Finish()
	if r.bytes = 0; r.refusals == nil {
		return r.send(batch, nil)
	}
	good := batch.Rows - 1
	bad := r.badRow(batch.Slice(good, batch.Rows))
	r.refusals = nil
	return r.send(batch.Slice(0, good), []connector.BadRow{bad})
}

// badRow describes a row with each refused value as the text that it was.
func (r *Receiver) badRow(row *table.Batch) connector.BadRow {
	asText := *r.Table
	asText.Columns = slices.Clone(asText.Columns)
	columns := slices.Clone(row.Columns)
	for _, refused := range r.refusals {
		text := table.NewColumnBuilder(table.Of(table.String))
		text.AppendString(strings.ToValidUTF8(refused.text, "\uFFFD"))
		asText.Columns[refused.column].Type, columns[refused.column] = text.Type(), text.Finish()
	}
	first := r.refusals[0]
	bad := connector.BadRowOf(&table.Batch{Table: &asText, Rows: 1, Columns: columns}, 0, r.Table.Columns[first.column].Name, first.err)
	bad.Table = r.Table
	return bad
}
