package parquet

import (
	"fmt"
	"slices"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const noFieldID = -1

// layout is how a table is stored.
type layout struct {
	paging
	groupSize int
	schema    *schema.Schema
	columns   []*shredder // one for each column of the table
	chunks    []*chunk    // one for each stored column
}

// paging is what the chunks of a file share.
type paging struct {
	codec    compress.Compression
	pageSize int
	shelf    shelf
}

// style is what the options make of one column.
type style struct {
	clock clock
	int96 bool
}

func newLayout(t *table.Table, opts Options) (*layout, error) {
	codec, ok := codecs[opts.Codec]
	if !ok {
		return nil, diag.NotSupported.Errorf("Parquet cannot be written with the codec %q", opts.Codec).
			Fix("set compress_codec to none, snappy, gzip, zstd, lz4 or brotli")
	}
	if _, ok := clocks[opts.Unit]; !ok && opts.Unit != "" {
		return nil, diag.BadOption.Errorf("%q is not a unit of time", opts.Unit).
			Fix("set parquet_timestamp_unit to millis, micros or nanos")
	}
	if len(t.Columns) == 0 {
		return nil, diag.UnwritableValue.Errorf("a Parquet file needs at least one column").
			Fix("keep a column in sink_columns, or set is_partition_field_write_in_file = true")
	}
	l := &layout{paging: paging{codec: codec}}
	var nodes schema.FieldList
	for _, c := range t.Columns {
		if err := checkType(c.Type, 0); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		node, s, err := l.add(table.Field{Name: c.Name, Type: c.Type}, styleOf(c, opts), level{}, true)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		nodes, l.columns = append(nodes, node), append(l.columns, s)
	}
	root, err := schema.NewGroupNode("schema", pq.Repetitions.Required, nodes, noFieldID)
	if err != nil {
		return nil, err
	}
	l.schema = schema.NewSchema(root)
	l.pageSize = min(max(pagesSize/len(l.chunks), smallestPage), largestPage)
	l.groupSize = min(smallestGroup+len(l.chunks)*smallestPage, largestGroup)
	for i, c := range l.chunks {
		c.path = l.schema.Column(i).ColumnPath()
	}
	return l, nil
}

func styleOf(c table.Column, opts Options) style {
	s := style{clock: clocks[Micros]}
	if opts.Unit != "" {
		s.clock = clocks[opts.Unit]
	} else if c.Scale != nil && *c.Scale > s.clock.digits {
		s.clock = clocks[Nanos]
	}
	switch c.Type.Kind {
	case table.Timestamp, table.TimestampTZ:
		s.int96 = opts.TimestampsAsInt96
	case table.Bytes:
		s.int96 = slices.ContainsFunc(opts.Int96Columns, func(name string) bool { return strings.EqualFold(name, c.Name) })
	}
	return s
}

// add lays out a value inside the groups that at counts.
func (l *layout) add(f table.Field, st style, at level, optional bool) (schema.Node, *shredder, error) {
	repetition := pq.Repetitions.Required
	if optional {
		repetition = pq.Repetitions.Optional
		at.def++
	}
	kind := f.Type.Kind
	s := &shredder{at: at, optional: optional}
	if !kind.Nested() {
		form := formOf(f.Type, st)
		s.chunk = &chunk{form: form, at: at, paging: &l.paging}
		l.chunks = append(l.chunks, s.chunk)
		node, err := schema.NewPrimitiveNodeLogical(f.Name, repetition, form.logical, form.physical, form.width, noFieldID)
		return node, s, err
	}
	if kind != table.Row {
		at = at.repeated()
	}
	var nodes schema.FieldList
	for i, p := range partsOf(f.Type) {
		node, part, err := l.add(p, st, at, kind != table.Map || i > 0)
		if err != nil {
			return nil, nil, err
		}
		nodes, s.parts = append(nodes, node), append(s.parts, part)
	}
	node, err := group(f, repetition, nodes)
	return node, s, err
}

func group(f table.Field, repetition pq.Repetition, parts schema.FieldList) (schema.Node, error) {
	if len(parts) == 0 {
		return nil, diag.UnwritableValue.Errorf("Parquet cannot hold a row type that has no fields").
			Fix("leave the column out with sink_columns")
	}
	if f.Type.Kind == table.Row {
		return schema.NewGroupNode(f.Name, repetition, parts, noFieldID)
	}
	name, logical := "list", schema.NewListLogicalType()
	if f.Type.Kind == table.Map {
		name, logical = "key_value", schema.MapLogicalType{}
	}
	items, err := schema.NewGroupNode(name, pq.Repetitions.Repeated, parts, noFieldID)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNodeLogical(f.Name, repetition, schema.FieldList{items}, logical, noFieldID)
}
