package cdc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/table"
)

// filter tells which changes a table's snapshot already holds.
type filter struct {
	key   []string
	parts []viewedPart
	// runs joins the neighbouring parts that agree on the open transaction.
	runs []run
}

type viewedPart struct {
	upTo []split.Value
	view View
	// since is nil unless what view holds beyond it is echoed.
	since View
}

type run struct {
	upTo []split.Value
	fate fate
}

// fate is what becomes of a change.
type fate uint8

const (
	passOn   fate = iota // the snapshot does not hold it
	echoOnly             // it does, but a sink may have the row from before it
	leaveOut             // it does
)

// newFilter returns nil for a table whose every change is wanted.
func newFilter(db Database, t *followed) (*filter, error) {
	if t.Emptied || len(t.Parts) == 0 {
		return nil, nil
	}
	f := &filter{key: t.Key}
	for i, p := range t.Parts {
		view, err := db.ParseView(p.View)
		if err != nil || i < len(t.Parts)-1 && (len(p.UpTo) != len(t.Key) || len(t.Key) == 0) {
			return nil, storedLog.Damaged()
		}
		next := viewedPart{upTo: p.UpTo, view: view}
		if p.Since != "" {
			if next.since, err = db.ParseView(p.Since); err != nil {
				return nil, storedLog.Damaged()
			}
		}
		f.parts = append(f.parts, next)
	}
	return f, nil
}

// open asks each part about a transaction, and reports whether the log has left all behind.
func (f *filter) open(tx *Tx) (past bool) {
	f.runs, past = f.runs[:0], true
	for _, p := range f.parts {
		verdict, what := p.view.Holds(tx), leaveOut
		switch past = past && verdict == Past; {
		case verdict != Seen:
			what = passOn
		case p.since != nil && p.since.Holds(tx) != Seen:
			what = echoOnly
		}
		if n := len(f.runs); n > 0 && f.runs[n-1].fate == what {
			f.runs[n-1].upTo = p.upTo
		} else {
			f.runs = append(f.runs, run{p.upTo, what})
		}
	}
	return past
}

func (f *filter) seenByAll() bool { return len(f.runs) == 1 && f.runs[0].fate == leaveOut }

// fateOf asks the part that holds a row about the open transaction. Where that part is
// unknown, or only the server could tell and the job allows repeats, the change is passed.
func (f *feed) fateOf(t *Captured, row Image) (fate, error) {
	runs, columns := t.filter.runs, t.Version.Table
	if len(runs) == 1 {
		return runs[0].fate, nil
	}
	key, value := make([]table.Column, len(t.filter.key)), make([]split.Value, len(t.filter.key))
	for i, name := range t.filter.key {
		at := columns.Index(name)
		if at < 0 || !row.Has(at) {
			return passOn, nil
		}
		key[i], value[i] = columns.Columns[at], split.Value(row.AppendText(f.scratch[:0], at))
	}
	local := !slices.ContainsFunc(key, func(c table.Column) bool { return !ordersLocally(columns, c) })
	if !local && !f.exactlyOnce {
		return passOn, nil
	}
	low, high := 0, len(runs)-1
	for low < high {
		middle := (low + high) / 2
		above := local && compareKeys(value, runs[middle].upTo) > 0
		if !local {
			err := f.persist(f.ctx, &f.session, func(conn dialect.Conn) (err error) {
				above, err = f.relation(columns).Above(f.ctx, conn, key, value, runs[middle].upTo)
				return err
			})
			if err != nil {
				return passOn, t.in.blame(err)
			}
		}
		if above {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return runs[low].fate, nil
}

// ordersLocally reports whether compareKeys orders a column's values as the server does.
func ordersLocally(t *table.Table, c table.Column) bool {
	kind := c.Type.Kind
	return kind >= table.TinyInt && kind <= table.BigInt || kind == table.Decimal && c.Type.Scale == 0 || t.Catalog == "Postgres" && c.Native == "uuid"
}

// compareKeys orders whole numbers, and text of one length.
func compareKeys(a, b []split.Value) int {
	return slices.CompareFunc(a, b, func(x, y split.Value) int {
		p, xNegative := strings.CutPrefix(string(x), "-")
		q, yNegative := strings.CutPrefix(string(y), "-")
		size := cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q))
		switch {
		case xNegative && yNegative:
			return -size
		case xNegative:
			return -1
		case yNegative:
			return 1
		}
		return size
	})
}
