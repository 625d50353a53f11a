package verify

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	longestKey     = 256    // bytes; a hash stands for the rest of a longer one
	longestLabel   = 100    // bytes of one value
	labelSeparator = "\x00" // which no JSON holds
)

// reader turns the rows of one table, of one side, into records.
type reader struct {
	*pair
	side  side
	table *table.Table
}

func (p *pair) newReader(side side, t *table.Table) *reader { return &reader{p, side, t} }

// cells is one column of a batch, in the type that it is compared in.
type cells struct {
	raw, values arrow.Array
	foreign     map[int]bool // the rows that do not fit that type
	text        scalar.Formatter
	rawType     table.Type
	normalize   normalizer
}

func (r *reader) cellsOf(b *table.Batch, c column, at int) (*cells, error) {
	if at < 0 { // only another table of the same target has it
		nulls := array.NewNull(b.Rows)
		return &cells{raw: nulls, values: nulls}, nil
	}
	if b.Unchanged != nil && slices.Contains(b.Unchanged[at], true) {
		return nil, diag.CannotVerify.Errorf("an update of %q leaves out the value of the column %q", r.table.ID, c.name).
			Fix("verify a batch job that reads the table itself")
	}
	out := &cells{raw: b.Columns[at], values: b.Columns[at], rawType: r.table.Columns[at].Type, normalize: c.normalize}
	if out.rawType.Equal(c.typ) {
		return out, nil
	}
	convert, never := cast.New(out.rawType, c.typ)
	converted := table.NewColumnBuilder(c.typ)
	out.foreign, out.text = map[int]bool{}, cast.NewFormatter(out.rawType)
	for row := range b.Rows {
		if never != nil || convert(converted, out.raw, row) != nil {
			converted.AppendNull()
			out.foreign[row] = !table.IsNull(out.raw, row)
		}
	}
	out.values = converted.Finish()
	return out, nil
}

func (c *cells) append(dst []byte, row int) []byte {
	switch {
	case len(c.foreign) > 0 && c.foreign[row]:
		// It equals only the same text on the other side: a NaN in two numeric columns, say.
		return appendText(append(dst, foreignTag), string(c.text(nil, c.raw, row)))
	case c.normalize != nil && !table.IsNull(c.values, row):
		return appendText(append(dst, valueTag), string(c.normalize(nil, c.values.(*array.String).Value(row))))
	}
	return appendCell(dst, c.values, row)
}

func (r *reader) read(b *table.Batch, out *tape) (err error) {
	places := make(map[string]int, len(r.table.Columns))
	for i, c := range r.table.Columns {
		places[c.Name] = i + 1
	}
	columns := make([]*cells, len(r.columns))
	for i, c := range r.columns {
		if columns[i], err = r.cellsOf(b, c, places[c.name]-1); err != nil {
			return err
		}
	}
	labels := make([]scalar.Formatter, len(r.key))
	for i, k := range r.key {
		labels[i] = jsonl.NewFormatter(columns[k].rawType)
	}
	rec, values := record{side: r.side}, []byte(nil)
	for row := range b.Rows {
		values = values[:0]
		for _, c := range columns {
			values = c.append(values, row)
		}
		rec.hash, rec.effect = hashOf(values), r.effectOf(b.Kind(row))
		rec.key, rec.label = binary.BigEndian.AppendUint32(rec.key[:0], r.index), rec.label[:0]
		for i, k := range r.key {
			c := columns[k]
			if table.IsNull(c.raw, row) {
				rec.effect = adds // a database takes no null for the equal of another
			}
			if i > 0 {
				rec.label = append(rec.label, labelSeparator...)
			}
			rec.key, rec.label = c.append(rec.key, row), clip(labels[i](rec.label, c.raw, row), len(rec.label)+longestLabel)
		}
		if len(rec.key) > longestKey {
			rest := hashOf(rec.key)
			rec.key = append(rec.key[:longestKey], rest[:]...)
		}
		r.total[r.side].add(&rec)
		if err := out.add(&rec); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) effectOf(kind table.RowKind) effect {
	switch {
	case !r.upserts:
		return adds
	case kind == table.Insert:
		return upserts
	case kind == table.UpdateAfter:
		return replaces
	}
	return removes
}

func hashOf(data []byte) hash {
	sum := sha256.Sum256(data)
	return hash(sum[:len(hash{})])
}

func clip(text []byte, size int) []byte {
	if len(text) <= size {
		return text
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return append(text[:size], "…"...)
}
