package edgesocket

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// sender is where an event came from.
type sender struct {
	agent string // empty for a classic client
	host  string
}

func (s sender) String() string {
	if s.agent == "" {
		return "the client at " + s.host
	}
	return fmt.Sprintf("the agent %s on %s", s.agent, s.host)
}

// decoder turns events into rows. It is large, so connections share a few.
type decoder struct {
	reader      *reader
	json        *jsonl.Decoder // nil if events are plain text
	rows        *table.Builder
	agent, host *table.ColumnBuilder // nil unless asked for
	bad         []connector.BadRow
	unpacker    wire.Unpacker
	inflated    []byte
}

func newDecoder(r *reader) *decoder {
	d := &decoder{
		reader: r, rows: table.NewBuilder(r.events),
		unpacker: wire.Unpacker{Key: r.key, RequireEncrypted: r.requireEncryption, Limit: r.maxInflated},
	}
	if !r.plain {
		d.json = jsonl.NewDecoder(r.events, scalar.Formats{})
	}
	if r.agentColumn != "" {
		d.agent = table.NewColumnBuilder(table.Of(table.String))
	}
	if r.hostColumn != "" {
		d.host = table.NewColumnBuilder(table.Of(table.String))
	}
	return d
}

// add appends the row of an event, if it has one. The event is valid UTF-8.
func (d *decoder) add(from sender, event []byte) *format.RecordError {
	before := d.rows.Rows()
	how, bad := d.fill(event)
	if how != "" && bad == nil {
		d.reader.warn(&d.reader.mended, codeEdgeEventMended.Warnf("an event from %s: %s", from, how))
	}
	if d.rows.Rows() > before {
		appendName(d.agent, from.agent)
		appendName(d.host, from.host)
	}
	return bad
}

// try returns what add would, to a decoder that is empty and stays so.
func (d *decoder) try(event []byte) *format.RecordError {
	defer d.finish()
	_, bad := d.fill(event)
	return bad
}

// fill appends an event's own columns. A job with a dead-letter sink keeps an odd event
// there as it came. Any other mends what it can, and says how.
func (d *decoder) fill(event []byte) (how change, bad *format.RecordError) {
	sinks := d.reader.env.Downstream
	if sinks.RefusesNUL && !sinks.SetsAside {
		var changed bool
		if event, changed = withoutNUL(event, d.json != nil); changed {
			how = nulReplaced
		}
	}
	if d.json == nil {
		d.rows.Columns[0].AppendBytes(event)
		d.rows.EndRow()
		return how, nil
	}
	if bad = d.fillJSON(event); bad != nil && !sinks.SetsAside {
		if event, how = firstValue(event); how != "" {
			bad = d.fillJSON(event)
		}
	}
	return how, bad
}

func (d *decoder) fillJSON(event []byte) *format.RecordError {
	if doc := bytes.TrimSpace(event); len(doc) == 0 || string(doc) == "null" {
		return nil
	}
	bad, _ := errors.AsType[*format.RecordError](d.json.DecodeDocument(joinLines(event), d.rows))
	return bad
}

func appendName(column *table.ColumnBuilder, name string) {
	switch {
	case column == nil:
	case name == "":
		column.AppendNull()
	default:
		column.AppendString(name)
	}
}

// setAside notes an event that add has failed on, for the dead-letter sink.
func (d *decoder) setAside(from sender, where string, event []byte, bad *format.RecordError) {
	row := connector.BadRow{Table: d.reader.table, Where: where + " from " + from.String(), Column: bad.Column, Err: bad.Err, Row: string(event)}
	if values := bad.Values; values != nil {
		if d.agent != nil {
			values = append(values, nameJSON(from.agent))
		}
		if d.host != nil {
			values = append(values, nameJSON(from.host))
		}
		row.Row = connector.RowJSON(row.Table, values)
	}
	d.bad = append(d.bad, row)
}

func nameJSON(name string) []byte {
	if name == "" {
		return nil
	}
	return jsonl.AppendString(nil, []byte(name))
}

// finish returns all that was added and set aside, and leaves the decoder empty.
func (d *decoder) finish() connector.Chunk {
	chunk := connector.Chunk{Bad: d.bad}
	if d.bad = nil; d.rows.Rows() == 0 {
		return chunk
	}
	if d.json != nil && d.json.Doubt() != nil {
		d.reader.doubted.Do(func() { diag.Log(d.reader.env.Log, d.json.Doubt()) })
	}
	batch := d.rows.Finish()
	batch.Table = d.reader.table
	for _, column := range []*table.ColumnBuilder{d.agent, d.host} {
		if column != nil {
			batch.Columns = append(batch.Columns, column.Finish())
		}
	}
	chunk.Events = []table.Event{batch}
	return chunk
}

// explain says why an event does not fit, for its sender and the log.
func explain(bad *format.RecordError) error {
	if bad.Column == "" {
		return fmt.Errorf("it does not fit the schema: %s", diag.From(bad.Err, diag.BadRecord).Message())
	}
	return fmt.Errorf("it does not fit the column %q: %s", bad.Column, diag.From(bad.Err, diag.BadValue).Message())
}
