package jdbc

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// apply writes rows in the fewest statements that leave what writing them one
// after another would.
func (l *load) apply(ctx context.Context, rows []int) error {
	conn, b := l.session.conn, l.converted
	switch {
	case l.method == executing:
		return conn.Each(ctx, l.statement.sql, pick(b, rows))
	case l.method == appending, b.Kinds == nil && (l.bare || l.method == updating || l.method == inserting):
		return conn.Insert(ctx, pick(b, rows))
	}
	for len(rows) > 0 {
		var net changes
		net, rows = l.fold(rows)
		for _, step := range []struct {
			rows  []int
			write func(context.Context, *table.Batch) error
		}{{net.deletes, l.delete}, {net.updates, l.update}, {net.inserts, conn.Insert}, {net.upserts, conn.Upsert}} {
			if len(step.rows) == 0 {
				continue
			}
			slices.Sort(step.rows)
			if err := step.write(ctx, pick(b, step.rows)); err != nil {
				return err
			}
		}
	}
	return nil
}

// changes are rows by what is to be done with them, in this order.
type changes struct{ deletes, updates, inserts, upserts []int }

// fold takes as many rows as can be written together, and returns the rest.
// Upserts keep the last row of each key. Plain INSERTs and UPDATEs each count,
// so they stop at a key that comes again.
func (l *load) fold(rows []int) (net changes, rest []int) {
	keyOf, last := l.keyer(), make(map[string]int, len(rows))
	for i, row := range rows {
		key := keyOf(row)
		if _, again := last[string(key)]; again && !l.method.repeatable() {
			rest = rows[i:]
			break
		}
		last[string(key)] = row
	}
	for _, row := range last {
		switch kind := l.converted.Kind(row); {
		case removes(kind):
			net.deletes = append(net.deletes, row)
		case l.method == replacing || l.bare:
			net.deletes, net.inserts = append(net.deletes, row), append(net.inserts, row)
		case l.method == upserting:
			net.upserts = append(net.upserts, row)
		case l.method == updating && kind == table.UpdateAfter && !l.movesKey(row):
			net.updates = append(net.updates, row)
		default:
			net.inserts = append(net.inserts, row)
		}
	}
	return net, rest
}

// keyer returns a function that spells a row's key. Its result lasts until the next call.
func (l *load) keyer() func(row int) []byte {
	var key []byte
	b := l.converted
	return func(row int) []byte {
		key = key[:0]
		for _, i := range l.binding.keys {
			key = scalar.AppendText(key, b.Table.Columns[i].Type, b.Columns[i], row)
			key = binary.BigEndian.AppendUint32(key, uint32(len(key)))
		}
		return key
	}
}

// movesKey reports whether a row is the second half of an update to another key.
func (l *load) movesKey(row int) bool {
	b := l.converted
	return row > 0 && b.Kind(row-1) == table.UpdateBefore && b.Kind(row) == table.UpdateAfter && !bytes.Equal(l.keyer()(row-1), l.keyer()(row))
}

// supersededRows tells which rows need not be written: the first half of an update
// that keeps its key. Were it a delete, refusing the second half would lose the row.
func (l *load) supersededRows() func(row int) bool {
	b := l.converted
	if l.key == nil || b.Kinds == nil {
		return func(int) bool { return false }
	}
	return func(row int) bool {
		return b.Kinds[row] == table.UpdateBefore && row+1 < b.Rows && b.Kinds[row+1] == table.UpdateAfter && !l.movesKey(row+1)
	}
}

func (l *load) delete(ctx context.Context, b *table.Batch) error {
	return l.session.conn.Delete(ctx, b.Select(b.Table.Select(l.binding.keys), l.binding.keys))
}

func (l *load) update(ctx context.Context, b *table.Batch) error {
	var order []int
	var set, where []string
	syntax := l.writer.server
	equal := func(i int) string {
		order = append(order, i)
		return syntax.Quote(b.Table.Columns[i].Name) + " = " + syntax.Param(len(order))
	}
	for i := range b.Columns {
		if !slices.Contains(l.binding.keys, i) {
			set = append(set, equal(i))
		}
	}
	for _, i := range l.binding.keys {
		where = append(where, equal(i))
	}
	if set == nil {
		return nil
	}
	sql := "UPDATE " + syntax.Table(b.Table.ID) + " SET " + strings.Join(set, ", ") + " WHERE " + strings.Join(where, " AND ")
	return l.session.conn.Each(ctx, sql, b.Select(b.Table.Select(order), order))
}
