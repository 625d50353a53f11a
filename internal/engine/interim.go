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
		adrift: map[*ledger.Split]bool{}, gauge: g,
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

func (o *interim) allFinished() bool {
	for _, p := range o.positions {
		if !p.Finished {
			return false
		}
	}
	return true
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

func (o *interim) count(side ledger.Side, vertex int, b *table.Batch) {
	o.gauge.add(countKey{side, vertex, b.Table.ID}, int64(b.Rows), int64(b.Size()))
}

// cut puts all of it into a record, and returns the splits at their new positions.
// The counts stay in the gauge until the record settles.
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
	into.Counts = o.gauge.open()
	clear(o.moved)
	return splits
}
