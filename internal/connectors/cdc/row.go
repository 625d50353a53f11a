package cdc

import (
	"bytes"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// rowWriter gathers the changed rows of one version of a table.
type rowWriter struct {
	builder *table.Builder
	// from gives, for each column of the builder, that of the version, or -1.
	from []int
	// key and identity hold places among the version's columns.
	key      []int
	identity []bool
	origins  []origin // one for each row, if anything uses them
	size     int
	filling  bool
	// checked is set once the version is known to have the cells that the job needs.
	checked bool
}

// take makes the table go on in a shape. Its builder must be empty.
func (t *Captured) take(s shape) {
	if s.Out != nil {
		s.Out = t.in.intern(s.Out)
	} else {
		version := *s.Version
		version.Table = t.in.intern(version.Table)
		s.Version = &version
	}
	columns := s.Version.Table
	t.shape, t.Version = s, s.Version
	t.rowWriter = rowWriter{builder: table.NewBuilder(s.out())}
	for _, name := range s.from() {
		t.from = append(t.from, columns.Index(name))
	}
	for _, name := range keyOf(columns) {
		t.key = append(t.key, columns.Index(name))
	}
	for _, c := range columns.Columns {
		t.identity = append(t.identity, s.Version.holdsOld(c.Name))
	}
}

func (s shape) from() []string {
	if s.Out != nil {
		return s.From
	}
	return s.Version.Table.Names()
}

func (f *feed) Row(t *Captured, r *Row) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.write(t, r); err != nil {
		return err
	}
	t.count++
	if f.bytes >= f.lane.BatchBytes || f.rows >= f.lane.BatchRows {
		return f.flush(false)
	}
	return nil
}

func (f *feed) write(t *Captured, r *Row) error {
	if !f.aside && f.skips(r.Op) {
		return nil
	}
	// An update with no old image has its new one for both.
	before, after := r.Before, r.After
	if r.Op == Update && before == nil {
		before = after
	}
	old, now, err := f.fates(t, r)
	if err != nil {
		return err
	}
	if old != now {
		if err := f.writeImages(t, r, before, nil, old); err != nil {
			return err
		}
		before = nil
	}
	return f.writeImages(t, r, before, after, now)
}

func (f *feed) writeImages(t *Captured, r *Row, before, after Image, what fate) error {
	if what == leaveOut {
		return nil
	}
	if echo := what == echoOnly; echo != f.echo {
		if err := f.flush(false); err != nil {
			return err
		}
		f.echo = echo
	}
	if !t.checked {
		if err := f.meets(t.in, t.Version); err != nil {
			return diag.From(err, nil).Fix("%s; then resume the job with --resnapshot %s", f.dialect.FullRows(t.in.id), t.in.name)
		}
		t.checked = true
	}
	if f.strictOrder && len(f.filling) > 0 && f.filling[0] != t {
		f.seal()
	}
	if !t.filling {
		t.filling, f.filling = true, append(f.filling, t)
	}
	// A change of the key is a delete and an insert, unless that would lose a cell.
	if before != nil && after != nil && (r.Before == nil || !f.rekeyed(t, before, after) || !t.whole(after)) {
		f.append(t, r, table.UpdateBefore, before)
		f.append(t, r, table.UpdateAfter, after)
	} else {
		f.append(t, r, table.Delete, before)
		f.append(t, r, table.Insert, after)
	}
	size := t.builder.Size()
	f.bytes, t.size = f.bytes+size-t.size, size
	return nil
}

// fates says what becomes of the two images of a change. They differ only if it takes
// the row to another part of the snapshot.
func (f *feed) fates(t *Captured, r *Row) (old, now fate, err error) {
	switch {
	case t.filter == nil:
		return passOn, passOn, nil
	case r.After == nil:
		old, err = f.fateOf(t, r.Before)
		return old, old, err
	}
	now, err = f.fateOf(t, r.After)
	if old = now; err == nil && r.Before != nil && f.rekeyed(t, r.Before, r.After) {
		old, err = f.fateOf(t, r.Before)
	}
	return old, now, err
}

func (f *feed) rekeyed(t *Captured, before, after Image) bool {
	for _, at := range t.key {
		if before.Has(at) && after.Has(at) {
			f.scratch = before.AppendText(f.scratch[:0], at)
			n := len(f.scratch)
			if f.scratch = after.AppendText(f.scratch, at); !bytes.Equal(f.scratch[:n], f.scratch[n:]) {
				return true
			}
		}
	}
	return false
}

func (t *Captured) whole(row Image) bool {
	for _, at := range t.from {
		if at >= 0 && !row.Has(at) {
			return false
		}
	}
	return true
}

// append adds one image, if there is one, as a row.
func (f *feed) append(t *Captured, r *Row, kind table.RowKind, row Image) {
	if row == nil {
		return
	}
	b, old := t.builder, kind == table.UpdateBefore || kind == table.Delete
	f.rows++
	for i, at := range t.from {
		switch {
		case at < 0:
			b.Columns[i].AppendNull()
		case old && !t.identity[at] || !row.Has(at):
			b.AppendUnchanged(i)
		case row.Append(at, b.Columns[i]) == nil:
		case old && t.key != nil && !slices.Contains(t.key, at):
			// The value was refused when it came, and the row can go without it.
			b.Columns[i].Truncate(b.Rows())
			b.AppendUnchanged(i)
		default:
			f.refuse(t, kind, row)
			return
		}
	}
	b.EndRowAs(kind)
	if f.tracesRows(t.in) {
		t.origins = append(t.origins, origin{time: f.tx.Time.UnixMilli(), op: r.Op, number: f.tx.Number, gtid: f.tx.Gtid, file: r.File, pos: r.Pos, index: r.Index})
	}
}

// refuse sets aside a row with a value that does not fit, and drops the first half of its update.
func (f *feed) refuse(t *Captured, kind table.RowKind, row Image) {
	t.builder.DropRow()
	b := t.builder.Finish()
	if b.Rows > 0 && b.Kind(b.Rows-1) == table.UpdateBefore {
		b = b.Slice(0, b.Rows-1)
	}
	f.queue(t, b)
	into := dialect.NewReceiver(b.Table, 1, 1, func(_ *table.Batch, bad []connector.BadRow) error {
		for _, refused := range bad {
			refused.Kind = kind
			f.ready.Bad, f.bytes = append(f.ready.Bad, refused), f.bytes+len(refused.Row)
		}
		return nil
	})
	for i, at := range t.from {
		if at < 0 || !row.Has(at) {
			into.Columns[i].AppendNull()
		} else if err := row.Append(at, into.Columns[i]); err != nil {
			into.Refuse(i, string(row.AppendText(nil, at)), err)
		}
	}
	_ = into.EndRow(1) // the function above never fails
}
