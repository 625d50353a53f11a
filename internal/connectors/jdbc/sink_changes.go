package jdbc

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// apply writes rows in the fewest statements that leave what writing them one
// after another would. If hopeful, it takes the keys of inserts to be new.
func (l *load) apply(ctx context.Context, rows []int, hopeful bool) error {
	conn, b := l.session.conn, l.converted
	switch {
	case len(rows) == 0:
		return nil
	case l.method == executing:
		return conn.Each(ctx, l.statement.sql, pick(b, rows))
	case l.method == appending, b.Kinds == nil && (hopeful || l.bare || l.method == updating || l.method == inserting):
		return conn.Insert(ctx, pick(b, rows))
	}
	for first := true; len(rows) > 0; first = false {
		if l.startsMove(rows) {
			if err := l.move(ctx, rows[0], rows[1]); err != nil {
				return err
			}
			rows = rows[1:]
		}
		var net changes
		net, rows = l.fold(rows, hopeful, first)
		for _, step := range []struct {
			rows  []int
			write func(context.Context, *table.Batch) error
		}{{net.deletes, l.delete}, {net.upserts, conn.Upsert}, {net.inserts, conn.Insert}, {net.updates, l.update}} {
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
type changes struct{ deletes, upserts, inserts, updates []int }

// outcome is what a run of changes leaves of one key. Rows are -1 if there is none.
type outcome struct {
	whole   int  // the last row that removes it or gives all its cells
	partial int  // an update after that, with unchanged cells
	fresh   bool // the run began with its insert
}

// fold takes as many rows as can be written together, and returns the rest. Upserts
// keep the last row of each key. Plain INSERTs and UPDATEs each count, and so does
// every change of a linked table, so they stop at a key that comes again.
func (l *load) fold(rows []int, hopeful, first bool) (net changes, rest []int) {
	b, keys := l.converted, l.rowKeys()
	size := len(rows)
	if l.linked || !l.method.repeatable() || !first { // the run may be short
		size = min(size, 64)
	}
	places, outcomes := make(map[string]int, size), make([]outcome, 0, size)
	for i, row := range rows {
		at, again := places[keys[row]]
		partial := l.partial(row)
		if i > 0 && (l.startsMove(rows[i:]) || l.linked && b.Kind(row) != b.Kind(rows[0])) ||
			again && (l.linked || !l.method.repeatable() || partial && !l.covers(row, outcomes[at].partial)) {
			rest = rows[i:]
			break
		}
		if !again {
			at, outcomes = len(outcomes), append(outcomes, outcome{whole: -1, fresh: b.Kind(row) == table.Insert})
			places[keys[row]] = at
		}
		if o := &outcomes[at]; partial {
			o.partial = row
		} else {
			o.whole, o.partial = row, -1
		}
	}
	for _, o := range outcomes {
		if o.partial >= 0 {
			net.updates = append(net.updates, o.partial)
		}
		switch row := o.whole; {
		case row < 0:
		case removes(b.Kind(row)):
			net.deletes = append(net.deletes, row)
		case l.method == replacing || l.bare:
			net.deletes, net.inserts = append(net.deletes, row), append(net.inserts, row)
		case l.method == upserting && (!hopeful || !o.fresh):
			net.upserts = append(net.upserts, row)
		case l.method == updating && b.Kind(row) == table.UpdateAfter && (!l.changesKey(row) || l.movesRow(row)):
			net.updates = append(net.updates, row)
		default:
			net.inserts = append(net.inserts, row)
		}
	}
	return net, rest
}

// rowKeys spells the key of each row. All share one allocation.
func (l *load) rowKeys() []string {
	if l.keys != nil {
		return l.keys
	}
	b := l.converted
	formats := make([]scalar.Formatter, len(l.binding.keys))
	for n, i := range l.binding.keys {
		formats[n] = cast.NewFormatter(b.Table.Columns[i].Type)
	}
	text, ends := make([]byte, 0, 16*b.Rows), make([]int, b.Rows+1)
	for row := range b.Rows {
		for n, i := range l.binding.keys {
			if !table.IsNull(b.Columns[i], row) {
				text = formats[n](text, b.Columns[i], row)
			}
			text = binary.BigEndian.AppendUint32(text, uint32(len(text)-ends[row]))
		}
		ends[row+1] = len(text)
	}
	all := string(text)
	l.keys = make([]string, b.Rows)
	for row := range l.keys {
		l.keys[row] = all[ends[row]:ends[row+1]]
	}
	return l.keys
}

// partial reports whether a row keeps some of the cells that the target has.
func (l *load) partial(row int) bool {
	b := l.converted
	return !removes(b.Kind(row)) && slices.ContainsFunc(b.Unchanged, func(marks []bool) bool { return marks != nil && marks[row] })
}

// covers reports whether a row gives every cell that an earlier one does, if there is one.
func (l *load) covers(row, earlier int) bool {
	return earlier < 0 || !slices.ContainsFunc(l.converted.Unchanged, func(marks []bool) bool { return marks != nil && marks[row] && !marks[earlier] })
}

// endsPair reports whether a row is the second half of an update, and follows the first.
func (l *load) endsPair(row int) bool {
	b := l.converted
	return l.key != nil && 0 < row && row < b.Rows && b.Kind(row) == table.UpdateAfter && b.Kind(row-1) == table.UpdateBefore
}

// changesKey reports whether a row is the second half of an update to another key.
func (l *load) changesKey(row int) bool {
	return l.endsPair(row) && l.rowKeys()[row-1] != l.rowKeys()[row]
}

// movesRow reports whether that update must keep the target's row, for its unchanged
// cells or for what refers to it. Otherwise it is a delete and an insert.
func (l *load) movesRow(row int) bool {
	return l.changesKey(row) && l.method.mirrors() && (l.linked || l.partial(row))
}

func (l *load) startsMove(rows []int) bool {
	return len(rows) > 1 && rows[1] == rows[0]+1 && l.movesRow(rows[1])
}

// superseded reports whether a row is the first half of an update that keeps its key.
// Were it a delete, refusing the second half would lose the row.
func (l *load) superseded(row int) bool {
	return l.endsPair(row+1) && (!l.changesKey(row+1) || l.refused[row+1] && l.movesRow(row+1))
}

// overwritten reports whether a later row leaves nothing of a change. A log that is
// replayed over newer rows passes through states that their constraints may refuse.
func (l *load) overwritten(row int) bool {
	if !l.evolves || !l.method.repeatable() {
		return false
	}
	keys := l.rowKeys()
	for later := row + 1; later < len(keys); later++ {
		if keys[later] == keys[row] && !l.refused[later] && !l.superseded(later) {
			return !l.partial(later) && !l.movesRow(later+1)
		}
	}
	return false
}
