package jdbc

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// hopefulRows is the size from which the inserts among upserts are first tried as such.
	hopefulRows = 500
	// waryWrites is how many writes of a log pass before that is tried again. Its rows
	// are there already only while it overlaps a snapshot.
	waryWrites = 16
)

// load is one version of a table in a writer: its binding, and the rows that wait.
type load struct {
	*target
	writer  *writer
	session *session
	binding *binding // nil until the first write, and for the user's statement
	// bare is set while the table's key is still to be built. A row that is written
	// twice then stands twice, until completing the table removes one.
	bare bool
	// linked is set if a foreign key or a trigger can tell in what order changes come.
	linked bool
	// wary counts the writes to come that do not try plain inserts, since those have
	// met a key that is there already.
	wary int
	// warned and missed are set once it has told of appended changes, and of an update of no row.
	warned, missed bool

	batches   []*table.Batch
	arrived   *table.Batch // the batches as one
	converted *table.Batch
	keys      []string     // each row's, once they are needed
	refused   map[int]bool // rows, so that a second try does not set them aside again
}

func (l *load) reset() {
	l.batches, l.arrived, l.converted, l.keys, l.refused = nil, nil, nil, nil, nil
}

// write writes the rows that wait, inside the session's transaction. Loads of a few
// rows each share a savepoint, unless a row is refused.
func (se *session) write(ctx context.Context, loads []*load) error {
	if err := se.bind(ctx, loads); err != nil {
		return err
	}
	together := len(loads) > 1
	for _, l := range loads {
		if l.arrived == nil {
			if err := l.convert(); err != nil {
				return err
			}
		}
		together = together && l.arrived.Rows < hopefulRows && l.binding != nil && l.binding.atomic
	}
	if together {
		refusal, err := se.try(ctx, func() error {
			for _, l := range loads {
				if err := l.apply(ctx, l.rows(), false); err != nil {
					return err
				}
			}
			return nil
		})
		if refusal == nil {
			return err
		}
	}
	for _, l := range loads {
		if err := l.write(ctx); err != nil {
			return err
		}
	}
	return nil
}

// rows returns those that are to be written.
func (l *load) rows() []int {
	rows := make([]int, 0, l.arrived.Rows)
	for row := range l.arrived.Rows {
		if !l.refused[row] && !l.superseded(row) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (l *load) write(ctx context.Context) error {
	rows := l.rows()
	switch {
	case l.wary > 0:
		l.wary--
	case l.method == upserting && l.binding.atomic && !l.bare && len(rows) >= hopefulRows:
		refusal, err := l.session.try(ctx, func() error { return l.apply(ctx, rows, true) })
		if refusal == nil {
			return err
		}
		if l.wary = math.MaxInt; l.evolves {
			l.wary = waryWrites
		}
	}
	return l.isolate(ctx, rows)
}

func (l *load) convert() error {
	l.arrived, l.refused = table.Join(l.batches), map[int]bool{}
	if l.arrived.Unchanged != nil && !l.method.mirrors() && l.lacksCells() {
		return diag.NotSupported.Errorf("changes of %s lack some of their values, so they can only be applied by key", l.from.ID).
			Fix("give the table REPLICA IDENTITY FULL, or let the sink upsert")
	}
	if l.method == executing {
		l.converted = l.arrived.Select(l.arrived.Table.Select(l.statement.columns), l.statement.columns)
		return nil
	}
	if l.needsKey() && slices.ContainsFunc(l.arrived.Kinds, func(kind table.RowKind) bool { return kind != table.Insert }) {
		return diag.ChangesNeedKey.Errorf("a row of %s was updated or deleted, and there is no key to find it by in %s", l.from.ID, l.name()).
			Fix("%s; then resume the job", keyRemedies)
	}
	if l.method == appending && l.arrived.Kinds != nil && l.changes == connector.OnlyInserts && !l.warned {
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

// lacksCells reports whether a row that is written whole has an unchanged cell.
func (l *load) lacksCells() bool {
	for _, marks := range l.arrived.Unchanged {
		for row, unchanged := range marks {
			if unchanged && (l.key == nil || !removes(l.arrived.Kind(row))) {
				return true
			}
		}
	}
	return false
}

// bind looks at the tables of the loads that have not written yet.
func (se *session) bind(ctx context.Context, loads []*load) error {
	loads = slices.DeleteFunc(slices.Clone(loads), func(l *load) bool { return l.binding != nil || l.method == executing })
	names := make([]table.ID, len(loads))
	for i, l := range loads {
		names[i] = l.loadName(l.writer.lane.Job)
	}
	all, err := dialect.DescribeAll(ctx, se.conn, names)
	if err != nil {
		return err
	}
	var unconstrained []table.ID
	for i, l := range loads {
		if all[i] == nil {
			return l.writer.absent(names[i])
		}
		if l.bare = l.method == upserting && !l.constrained(all[i].Table); l.bare {
			unconstrained = append(unconstrained, names[i])
		}
	}
	// Only these are asked about, since a lack of rights would end the transaction.
	owed, err := se.markers.owed(ctx, keysDebt, unconstrained...)
	if err != nil {
		return err
	}
	for i, l := range loads {
		if l.bare && !owed[names[i]] {
			return diag.TableMismatch.Errorf("%s has no unique constraint on the key", names[i]).Fix("add it, or resume the job to write without one")
		}
		if l.binding, err = bind(l.target, all[i], se.conn); err != nil {
			return err
		}
	}
	return nil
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
	refusal, err := l.session.try(ctx, func() error { return l.apply(ctx, rows, false) })
	switch {
	case refusal == nil:
		return err
	case l.binding != nil && !l.binding.atomic:
		return diag.RowRefused.Errorf("%s refused a row, and cannot roll back to find it: %w", l.name(), refusal)
	case len(rows) == 1 && l.overwritten(rows[0]):
		return nil
	case len(rows) == 1:
		return l.refuse(rows[0], l.explain(refusal))
	}
	half := len(rows) / 2
	if l.movesRow(rows[half]) && rows[half-1] == rows[half]-1 {
		if len(rows) == 2 {
			return l.refuse(rows[1], l.explain(refusal))
		}
		half++
	}
	if half == len(rows) {
		half -= 2
	}
	if err := l.isolate(ctx, rows[:half]); err != nil {
		return err
	}
	return l.isolate(ctx, rows[half:])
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

// pick returns the given rows, which ascend, and copies them only if it must.
func pick(b *table.Batch, rows []int) *table.Batch {
	if first, last := rows[0], rows[len(rows)-1]; last-first == len(rows)-1 {
		return b.Slice(first, last+1)
	}
	return b.Take(narrow(rows))
}

func narrow(rows []int) []int32 {
	out := make([]int32, len(rows))
	for i, row := range rows {
		out[i] = int32(row)
	}
	return out
}
