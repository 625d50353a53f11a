package redis

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// spelling appends some text of a row.
type spelling func(dst []byte, b *table.Batch, row int) ([]byte, error)

// layout turns the rows of one version of a table into commands.
type layout struct {
	*target
	key, field, value spelling
	columns           []hashColumn // of a hash with a field for each column
	seconds           []byte       // nil without an expiry

	this, next place
	text       []byte
}

type hashColumn struct {
	name  []byte
	write scalar.Formatter
}

// place is where a row is stored: a key, and in it a field or a member.
type place struct{ key, inner []byte }

func (t *target) bind(to *table.Table) (_ *layout, err error) {
	l := &layout{target: t}
	if t.expire > 0 {
		l.seconds = strconv.AppendInt(nil, t.expire, 10)
	}
	if l.key, err = spell(to, len(t.keyPieces) == 1, t.keyPieces...); err != nil {
		return nil, err
	}
	if t.field != nil {
		if l.field, err = spell(to, true, *t.field); err != nil {
			return nil, err
		}
	}
	switch {
	case t.stored != nil:
		l.value, err = spell(to, false, *t.stored)
	case t.kind == hashType && t.field == nil:
		for _, c := range to.Columns {
			l.columns = append(l.columns, hashColumn{[]byte(c.Name), fieldFormatter(c.Type)})
		}
	default:
		rows, err := t.message.NewEncoder(to, nil)
		if err != nil {
			return nil, err
		}
		l.value = rows.Append
	}
	return l, err
}

// spell joins pieces. A null is refused if it is needed, and is otherwise empty.
func spell(t *table.Table, needed bool, pieces ...piece) (spelling, error) {
	columns, writers := make([]int, len(pieces)), make([]scalar.Formatter, len(pieces))
	for i, p := range pieces {
		if p.column == "" {
			continue
		}
		if columns[i] = t.Index(p.column); columns[i] < 0 {
			return nil, diag.SchemaChangeRefused.Errorf("%s has lost the column %q, which the sink's options name", t.ID, p.column).
				Fix("run the job afresh with other options")
		}
		writers[i] = plainFormatter(t.Columns[columns[i]].Type)
	}
	return func(dst []byte, b *table.Batch, row int) ([]byte, error) {
		for i, p := range pieces {
			switch {
			case writers[i] == nil:
				dst = append(dst, p.text...)
			case !table.IsNull(b.Columns[columns[i]], row):
				dst = writers[i](dst, b.Columns[columns[i]], row)
			case needed:
				return dst, &format.RecordError{Column: p.column, Err: diag.RowRefused.Errorf("a key or a field's name cannot be null").
					Fix("filter such rows out, or give the column a value with COALESCE")}
			}
		}
		return dst, nil
	}, nil
}

// plainFormatter writes a value as SeaTunnel spells it in a string, but bytes as they are
// and nested values as JSON, which can be read back.
func plainFormatter(t table.Type) scalar.Formatter {
	switch {
	case t.Kind.Nested():
		return jsonl.NewFormatter(t)
	case t.Kind == table.String || t.Kind == table.Bytes || t.Kind >= table.TinyInt && t.Kind <= table.BigInt:
		return scalar.NewFormatter(t, scalar.Style{})
	}
	return func(dst []byte, a arrow.Array, i int) []byte { return scalar.AppendText(dst, t, a, i) }
}

// fieldFormatter writes a value as in JSON, without quotes or escapes around it.
func fieldFormatter(t table.Type) scalar.Formatter {
	if t.Kind == table.String {
		return plainFormatter(t)
	}
	write := jsonl.NewFormatter(t)
	return func(dst []byte, a arrow.Array, i int) []byte {
		start := len(dst)
		if dst = write(dst, a, i); dst[start] == '"' {
			return append(dst[:start], dst[start+1:len(dst)-1]...)
		}
		return dst
	}
}

func (l *layout) locate(p *place, b *table.Batch, row int) (err error) {
	if p.key, err = l.key(p.key[:0], b, row); err != nil {
		return err
	}
	switch {
	case l.field != nil:
		p.inner, err = l.field(p.inner[:0], b, row)
	case l.kind != stringType && l.kind != hashType:
		p.inner, err = l.value(p.inner[:0], b, row)
	}
	return err
}

// overwritten reports whether the row is the first half of an update that stays in its
// place. Removing it first would let readers find nothing there.
func (l *layout) overwritten(b *table.Batch, row int) bool {
	return l.kind != listType && b.Kind(row) == table.UpdateBefore && row+1 < b.Rows && b.Kind(row+1) == table.UpdateAfter &&
		l.locate(&l.next, b, row+1) == nil && bytes.Equal(l.this.key, l.next.key) && bytes.Equal(l.this.inner, l.next.inner)
}

func removes(kind table.RowKind) bool { return kind == table.Delete || kind == table.UpdateBefore }

// add appends the commands of a row, or none if it fails.
func (l *layout) add(p *pipeline, b *table.Batch, row int) (err error) {
	if err := l.locate(&l.this, b, row); err != nil {
		return err
	}
	if removes(b.Kind(row)) {
		if !l.overwritten(b, row) {
			l.remove(p, row)
		}
		return nil
	}
	if l.kind == stringType || l.field != nil {
		if l.text, err = l.value(l.text[:0], b, row); err != nil {
			return err
		}
	}
	l.store(p, b, row)
	return nil
}

func (l *layout) store(p *pipeline, b *table.Batch, row int) {
	switch key, inner := l.this.key, l.this.inner; {
	case l.kind == stringType && l.seconds != nil:
		p.add(row, setVerb, key, l.text, []byte("EX"), l.seconds)
	case l.kind == stringType:
		p.add(row, setVerb, key, l.text)
	case l.kind == listType:
		p.add(row, lpushVerb, key, inner)
	case l.kind == setType:
		p.add(row, saddVerb, key, inner)
	case l.kind == zsetType:
		p.add(row, zaddVerb, key, []byte("1"), inner)
	case l.field != nil:
		p.add(row, hsetVerb, key, inner, l.text)
	default:
		for i, c := range l.columns {
			if !table.IsNull(b.Columns[i], row) {
				l.text = c.write(l.text[:0], b.Columns[i], row)
				p.add(row, hsetVerb, key, c.name, l.text)
			}
		}
		// Redis has no null, and an older value must not show through.
		for i, c := range l.columns {
			if table.IsNull(b.Columns[i], row) {
				p.add(row, hdelVerb, key, c.name)
			}
		}
	}
}

func (l *layout) remove(p *pipeline, row int) {
	switch key, inner := l.this.key, l.this.inner; {
	case l.kind == stringType:
		p.add(row, delVerb, key)
	case l.kind == listType:
		p.add(row, lremVerb, key, []byte("1"), inner)
	case l.kind == setType:
		p.add(row, sremVerb, key, inner)
	case l.kind == zsetType:
		p.add(row, zremVerb, key, inner)
	case l.field != nil:
		p.add(row, hdelVerb, key, inner)
	default:
		for _, c := range l.columns {
			p.add(row, hdelVerb, key, c.name)
		}
	}
}
