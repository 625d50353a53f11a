package file

import (
	"bytes"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
)

// badRow describes a record of the current file. Its text matters only if it has no fields.
func (g *reading) badRow(where string, bad *format.RecordError, text []byte) connector.BadRow {
	row := connector.BadRow{Table: g.in.output, Where: where, Column: bad.Column, Err: bad.Err}
	if bad.Values == nil {
		row.Row = string(jsonl.AppendMarked(nil, bytes.TrimRight(text, "\r\n")))
		return row
	}
	values := bad.Values
	for i, c := range g.in.partitions {
		values = append(values, jsonl.AppendValue(nil, c.Type, g.values[i], 0))
	}
	arranged := make([][]byte, len(g.in.columns))
	for i, from := range g.in.columns {
		if from >= 0 {
			arranged[i] = values[from]
		}
	}
	row.Row = connector.RowJSON(g.in.output, arranged)
	return row
}
