package file

import (
	"bytes"
	"errors"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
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

// sift offers the rows from from up to to of b to take, in order. If take refuses
// them with a [*format.RecordError], which must leave no trace, they are halved
// until the rows at fault stand alone, and those go to reject.
func sift(b *table.Batch, from, to int, take func(*table.Batch) error, reject func(int, *format.RecordError) error) error {
	err := take(b.Slice(from, to))
	bad, refused := errors.AsType[*format.RecordError](err)
	switch {
	case !refused:
		return err
	case to-from == 1:
		return reject(from, bad)
	}
	middle := (from + to) / 2
	if err := sift(b, from, middle, take, reject); err != nil {
		return err
	}
	return sift(b, middle, to, take, reject)
}
