package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// interim is what a lane has done since its last checkpoint.
type interim struct {
	// moved holds the splits that have a new position or have finished.
	moved map[*ledger.Split]bool
	// positions holds the newest position of each split that is being read.
	positions map[*ledger.Split]*ledger.Position
	// adrift holds the splits that have sent rows since their last position.
	adrift map[*ledger.Split]bool
	counts map[countKey]*ledger.Count
	gauge  *gauge
}

type countKey struct {
	side   ledger.Side
	vertex int
	table  table.ID
}

func newInterim(g *gauge) interim {
	return interim{
		moved: map[*ledger.Split]bool{}, positions: map[*ledger.Split]*ledger.Position{},
		adrift: map[*ledger.Split]bool{}, counts: map[countKey]*ledger.Count{}, gauge: g,
	}
}

// resumable reports whether the positions cover every row that was passed on.
func (o *interim) resumable() bool { return len(o.adrift) == 0 }

func (o *interim) anyFinished() bool {
	for split := range o.moved {
		if o.positions[split].Finished {
			return true
		}
	}
	return false
}

func (o *interim) advance(split *ledger.Split, c connector.Chunk) {
	if len(c.Position) > 0 {
		o.move(split, c.Progress).At = c.Position
	} else if len(c.Events)+len(c.Bad) > 0 {
		o.adrift[split] = true
	}
}

func (o *interim) finish(split *ledger.Split) { o.move(split, split.Size).Finished = true }

func (o *interim) move(split *ledger.Split, progress int64) *ledger.Position {
	p := o.positions[split]
	if p == nil {
		p = &ledger.Position{Split: split.ID, At: split.Position, Progress: split.Progress}
		o.positions[split] = p
	}
	o.gauge.progress.Add(progress - p.Progress)
	p.Progress, o.moved[split] = progress, true
	delete(o.adrift, split)
	return p
}

func (o *interim) tally(side ledger.Side, vertex int, id table.ID) *ledger.Count {
	key := countKey{side, vertex, id}
	if o.counts[key] == nil {
		o.counts[key] = &ledger.Count{Side: side, Vertex: vertex, Table: id.String()}
	}
	return o.counts[key]
}

func (o *interim) count(side ledger.Side, vertex int, b *table.Batch) {
	c := o.tally(side, vertex, b.Table.ID)
	c.Rows += int64(b.Rows)
	c.Bytes += int64(b.Size())
	if side == ledger.Read {
		o.gauge.rows.Add(int64(b.Rows))
	}
}

// cut moves all of it into a record, and returns the splits at their new positions.
func (o *interim) cut(into *ledger.Record) []connector.Split {
	var splits []connector.Split
	for _, split := range slices.SortedFunc(maps.Keys(o.moved), func(a, b *ledger.Split) int { return cmp.Compare(a.ID, b.ID) }) {
		p, at := o.positions[split], split.Split
		at.Position = p.At
		into.Positions, splits = append(into.Positions, *p), append(splits, at)
		if p.Finished {
			delete(o.positions, split)
		}
	}
	for _, c := range o.counts {
		into.Counts = append(into.Counts, *c)
	}
	// One order everywhere, so that lanes lock the ledger's rows alike.
	slices.SortFunc(into.Counts, func(a, b ledger.Count) int {
		return cmp.Or(cmp.Compare(a.Side, b.Side), cmp.Compare(a.Vertex, b.Vertex), cmp.Compare(a.Table, b.Table))
	})
	clear(o.moved)
	clear(o.counts)
	return splits
}
