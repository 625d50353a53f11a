package message

import (
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/avro"
	"github.com/culvert-sync/culvert/internal/format/change"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Encoder writes a message for each row of one table. It is used by one goroutine.
type Encoder struct {
	append appendRow
	// verbatim is the column that is the message, or -1.
	verbatim int
}

type appendRow func(dst []byte, b *table.Batch, row int) ([]byte, error)

// NewEncoder returns an encoder of batches of t that writes the given columns, or
// all if that is nil. It fails if the options or the table do not suit the format, so
// call it once while planning too.
func (o *Options) NewEncoder(t *table.Table, columns []int) (*Encoder, error) {
	return o.newEncoder(t, columns, false)
}

// NewJSONEncoder is [Options.NewEncoder] for a connector that always writes whole rows as JSON.
func NewJSONEncoder(t *table.Table) (*Encoder, error) {
	return (&Options{Format: JSON}).NewEncoder(t, nil)
}

// NewKeyEncoder is [Options.NewEncoder] for a message's key. Equal columns give equal
// bytes, whatever the row's kind and time. [CompatibleDebeziumJSON] ignores columns.
func (o *Options) NewKeyEncoder(t *table.Table, columns []int) (*Encoder, error) {
	return o.newEncoder(t, columns, true)
}

func (o *Options) newEncoder(t *table.Table, columns []int, key bool) (*Encoder, error) {
	if columns == nil {
		columns = allColumns(t)
	}
	e := &Encoder{verbatim: -1}
	var err error
	switch o.Format {
	case JSON:
		object := newObject(t, columns)
		e.append = func(dst []byte, b *table.Batch, row int) ([]byte, error) { return object.append(dst, b, row), nil }
	case Text:
		e.append, err = newTextEncoder(o, t, columns)
	case Avro:
		e.append = avro.NewEncoder(t, columns, o.AvroUnit).Append
	case CanalJSON, DebeziumJSON, MaxwellJSON, OggJSON:
		e.append = newEventEncoder(change.NewEncoder(change.Dialect(o.Format), t.ID), newObject(t, columns), key)
	case CompatibleDebeziumJSON:
		err = e.passOn(t, key)
	default:
		err = diag.BadOption.Errorf("messages cannot be written as %s", o.Format).Fix("choose another format")
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// newEventEncoder writes the old row of an update as a delete, and the new one as an insert.
func newEventEncoder(events change.Encoder, columns object, key bool) appendRow {
	var text []byte
	return func(dst []byte, b *table.Batch, row int) ([]byte, error) {
		switch text = columns.append(text[:0], b, row); {
		case key:
			return events.Append(dst, nil, text, change.NoTime), nil
		case b.Kind(row) == table.Delete || b.Kind(row) == table.UpdateBefore:
			return events.Append(dst, text, nil, change.TimeOf(b, row)), nil
		}
		return events.Append(dst, nil, text, change.TimeOf(b, row)), nil
	}
}

func allColumns(t *table.Table) []int {
	columns := make([]int, len(t.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func (e *Encoder) passOn(t *table.Table, key bool) error {
	name := "value"
	if key {
		name = "key"
	}
	if e.verbatim = t.Index(name); e.verbatim < 0 || t.Columns[e.verbatim].Type.Kind != table.String {
		return diag.BadOption.Errorf("format %s needs a string column %q, which table %s lacks", CompatibleDebeziumJSON, name, t.ID).
			Fix("give the CDC source the same format, or write %s", DebeziumJSON)
	}
	write := scalar.NewFormatter(table.Of(table.String), scalar.Style{})
	e.append = func(dst []byte, b *table.Batch, row int) ([]byte, error) {
		if e.IsNull(b, row) {
			return dst, nil
		}
		return write(dst, b.Columns[e.verbatim], row), nil
	}
	return nil
}

// Append appends the message of one row, and allocates nothing for it. A row that the
// format cannot hold gives a *format.RecordError, and dst as it was.
func (e *Encoder) Append(dst []byte, b *table.Batch, row int) ([]byte, error) {
	return e.append(dst, b, row)
}

// IsNull reports whether a row's message is null, not merely empty. Only
// [CompatibleDebeziumJSON] has such: the key of a table without one.
func (e *Encoder) IsNull(b *table.Batch, row int) bool {
	return e.verbatim >= 0 && table.IsNull(b.Columns[e.verbatim], row)
}

// object writes some columns of a row as a JSON object.
type object []member

type member struct {
	prefix string // the comma, the key and the colon
	column int
	write  scalar.Formatter
}

func newObject(t *table.Table, columns []int) object {
	members := make(object, len(columns))
	for i, column := range columns {
		c, prefix := t.Columns[column], []byte(",")
		members[i] = member{string(jsonl.AppendString(prefix[:min(i, 1)], []byte(c.Name))) + ":", column, jsonl.NewFormatter(c.Type)}
	}
	return members
}

func (o object) append(dst []byte, b *table.Batch, row int) []byte {
	dst = append(dst, '{')
	for i := range o {
		m := &o[i]
		dst = m.write(append(dst, m.prefix...), b.Columns[m.column], row)
	}
	return append(dst, '}')
}
