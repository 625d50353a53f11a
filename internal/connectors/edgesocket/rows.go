package edgesocket

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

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

// validText replaces each malformed sequence with U+FFFD, as SeaTunnel's source does.
func validText(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = unicode.UTF8.NewDecoder().Bytes(text) // replaces, and never fails
	}
	return text
}

// add appends the row of an event, if it has one. The event is valid UTF-8.
func (d *decoder) add(from sender, event []byte) *format.RecordError {
	if d.json == nil {
		d.rows.Columns[0].AppendBytes(event)
		d.rows.EndRow()
	} else {
		if doc := bytes.TrimSpace(event); len(doc) == 0 || string(doc) == "null" {
			return nil
		}
		before := d.rows.Rows()
		if err := d.json.DecodeDocument(joinLines(event), d.rows); err != nil || d.rows.Rows() == before {
			bad, _ := errors.AsType[*format.RecordError](err)
			return bad
		}
	}
	appendName(d.agent, from.agent)
	appendName(d.host, from.host)
	return nil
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
