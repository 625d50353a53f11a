package jdbc

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// hopefulRows is the size from which a batch of upserts is first tried as inserts.
const hopefulRows = 500

// load is one table's part of a writer: its binding, and the rows that wait.
type load struct {
	*target
	writer  *writer
	session *session
	binding *binding // nil until the first write, and for the user's statement
	// bare is set while the table's key is still to be built. A row that is written
	// twice then stands twice, until completing the table removes one.
	bare bool
	// hopeful is set until inserting meets a key that is there already.
	hopeful bool
	warned  bool

	batches   []*table.Batch
	arrived   *table.Batch // the batches as one
	converted *table.Batch
	refused   map[int]bool // rows, so that a second try does not set them aside again
}

func (l *load) reset() { l.batches, l.arrived, l.converted, l.refused = nil, nil, nil, nil }

// write writes the rows that wait, inside the session's transaction.
func (l *load) write(ctx context.Context) error {
	if l.arrived == nil {
		if err := l.convert(ctx); err != nil {
			return err
		}
	}
	rows := make([]int, 0, l.arrived.Rows)
	superseded := l.supersededRows()
	for row := range l.arrived.Rows {
		if !l.refused[row] && !superseded(row) {
			rows = append(rows, row)
		}
	}
	if l.hopeful && l.arrived.Kinds == nil && len(rows) >= hopefulRows {
		refusal, err := l.try(ctx, func() error { return l.session.conn.Insert(ctx, pick(l.converted, rows)) })
		if l.hopeful = refusal == nil; l.hopeful {
			return err
		}
	}
	return l.isolate(ctx, rows)
}

func (l *load) convert(ctx context.Context) error {
	if l.binding == nil && l.method != executing {
		if err := l.bind(ctx); err != nil {
			return err
		}
	}
	l.arrived, l.refused = join(l.batches), map[int]bool{}
	if l.method == executing {
		l.converted = l.arrived.Select(l.arrived.Table.Select(l.statement.columns), l.statement.columns)
		return nil
	}
	if l.method == appending && l.arrived.Kinds != nil && !l.warned {
		l.warned = true
		diag.Log(l.writer.log, diag.ChangesAppended.Warnf("updates and deletes of %s are appended to %s", l.from.ID, l.name()).Fix("set primary_keys to apply them"))
	}
	var faults map[int]fault
	l.converted, faults = l.binding.convert(l.arrived)
	for _, row := range slices.Sorted(maps.Keys(faults)) {
		if err := l.refuse(row, faults[row]); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) bind(ctx context.Context) error {
	name := l.loadName(l.writer.lane.Job)
	existing, err := l.writer.describe(ctx, l.session.conn, name)
	if err != nil {
		return err
	}
	if l.method == upserting && !l.constrained(existing.Table) {
		l.bare, err = l.session.markers.owes(ctx, keysDebt(name))
		if err == nil && !l.bare {
			err = diag.TableMismatch.Errorf("%s has no unique constraint on the key", name).Fix("add it, or resume the job to write without one")
		}
		if err != nil {
			return err
		}
	}
	l.hopeful = l.method == upserting && existing.Atomic && !l.bare
	l.binding, err = bind(l.target, existing, l.session.conn)
	return err
}

func (l *load) refuse(row int, f fault) error {
	l.refused[row] = true
	// Named by the key that it is written by, which the arriving table may lack.
	b, keyed := *l.arrived, *l.arrived.Table
	if b.Table = &keyed; l.key != nil {
		keyed.PrimaryKey = &table.Key{}
		for _, i := range l.key {
			keyed.PrimaryKey.Columns = append(keyed.PrimaryKey.Columns, table.KeyColumn{Name: keyed.Columns[i].Name})
		}
	}
	return l.writer.lane.Reject(connector.BadRowOf(&b, row, f.column, f.err))
}

// isolate writes rows, and if the database refuses one, finds it by halving.
func (l *load) isolate(ctx context.Context, rows []int) error {
	if len(rows) == 0 {
		return nil
	}
	refusal, err := l.try(ctx, func() error { return l.apply(ctx, rows) })
	switch {
	case refusal == nil:
		return err
	case l.binding != nil && !l.binding.atomic:
		return diag.RowRefused.Errorf("%s refused a row, and cannot roll back to find it: %w", l.name(), refusal)
	case len(rows) == 1:
		return l.refuse(rows[0], l.explain(refusal))
	}
	if err := l.isolate(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return l.isolate(ctx, rows[len(rows)/2:])
}

// explain names the column as it arrives.
func (l *load) explain(refusal *dialect.RowError) fault {
	if l.binding != nil {
		if i := matchName(refusal.Column, l.binding.into.Names()); i >= 0 {
			return fault{l.from.Columns[l.binding.columns[i].from].Name, refusal.Err}
		}
	}
	return fault{refusal.Column, refusal.Err}
}

// try writes under a savepoint. If a row is refused, it takes all of it back.
func (l *load) try(ctx context.Context, write func() error) (*dialect.RowError, error) {
	se := l.session
	if err := se.exec(ctx, "SAVEPOINT culvert_rows"); err != nil {
		return nil, err
	}
	err := write()
	refusal, refused := errors.AsType[*dialect.RowError](err)
	if refused {
		if err = se.exec(ctx, "ROLLBACK TO SAVEPOINT culvert_rows"); err != nil {
			return nil, errors.Join(err, refusal.Err)
		}
	}
	if err == nil {
		err = se.exec(ctx, "RELEASE SAVEPOINT culvert_rows")
	}
	if err != nil {
		return nil, err
	}
	return refusal, nil
}

// join returns the rows of batches of one table as one batch.
func join(batches []*table.Batch) *table.Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	all := table.NewBuilder(batches[0].Table)
	for _, b := range batches {
		for row := range b.Rows {
			all.AppendRow(b, row)
		}
	}
	return all.Finish()
}

// pick returns the given rows, which ascend, and copies them only if it must.
func pick(b *table.Batch, rows []int) *table.Batch {
	if first, last := rows[0], rows[len(rows)-1]; last-first == len(rows)-1 {
		return b.Slice(first, last+1)
	}
	picked := table.NewBuilder(b.Table)
	for _, row := range rows {
		picked.AppendRow(b, row)
	}
	return picked.Finish()
}
