package cdc

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
)

// patchBytes is the most that a chunk may hold if it may have to be patched.
const patchBytes = 512 << 20

// always is a view with one answer.
type always Verdict

func (v always) Holds(*Tx) Verdict { return Verdict(v) }

// patch applies a part of the log to the rows that are held, so that they are exactly
// those at its end.
func (c *chunkReader) patch(ctx context.Context, version *Version, doubt Range) error {
	again := diag.Transient(diag.DatabaseBusy.Errorf("it changed while a chunk was read, in a way that only reading again can settle"))
	key := keyOf(c.spec.Table)
	var changes []*table.Batch
	var bad []connector.BadRow
	f := c.newFeed(ctx, logPosition{At: doubt.From}, func(chunk connector.Chunk) error {
		for _, e := range chunk.Events {
			b, ok := e.(*table.Batch)
			switch {
			case !ok || len(b.Columns) != len(c.spec.Table.Columns):
				return again
			case key == nil:
				return diag.CaptureNotReady.Errorf("it has no key and is being written to, so exactly_once cannot tell which changes its snapshot holds").
					Fix("give it a primary key, or name one in table-names-config")
			}
			changes = append(changes, b)
		}
		bad = append(bad, chunk.Bad...)
		return nil
	})
	defer f.session.Close()
	f.aside = true
	own := *version
	own.Table = c.spec.Table
	// To the feed, the rows on both sides of the chunk have seen everything.
	within := &filter{key: c.spec.Range.Key}
	if after := c.spec.Range.After; after != nil {
		within.parts = append(within.parts, viewedPart{upTo: after, view: always(Seen)})
	}
	if within.parts = append(within.parts, viewedPart{upTo: c.spec.Range.UpTo, view: always(Unseen)}); c.spec.Range.UpTo != nil {
		within.parts = append(within.parts, viewedPart{view: always(Seen)})
	}
	f.capture(c.in, shape{Version: &own}, within)
	doubt.Aside, doubt.Lane = true, c.lane.Lane
	if err := c.db.Follow(ctx, doubt, f); err != nil {
		return err
	}
	if err := f.finish(); err != nil || len(changes)+len(bad) == 0 {
		return err
	}
	if slices.ContainsFunc(changes, func(b *table.Batch) bool { return b.Unchanged != nil }) {
		return again
	}
	c.held = append(patched(c.held, changes, key), connector.Chunk{Bad: bad})
	return nil
}

// patched replaces each row that was changed with its last state.
func patched(held []connector.Chunk, changes []*table.Batch, key []string) []connector.Chunk {
	var text []byte
	keyAt := func(b *table.Batch, row int) []byte {
		text = text[:0]
		for _, name := range key {
			at := b.Table.Index(name)
			text = append(jsonl.AppendValue(text, b.Table.Columns[at].Type, b.Columns[at], row), ',')
		}
		return text
	}
	type place struct {
		batch *table.Batch
		row   int
	}
	last := map[string]place{}
	for _, b := range changes {
		for row := range b.Rows {
			last[string(keyAt(b, row))] = place{b, row}
		}
	}
	survivors := func(b *table.Batch) []table.Event {
		var rows []int32
		for row := range b.Rows {
			at, changed := last[string(keyAt(b, row))]
			if kind := b.Kind(row); !changed || at == (place{b, row}) && (kind == table.Insert || kind == table.UpdateAfter) {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) == 0 {
			return nil
		}
		if len(rows) < b.Rows || b.Kinds != nil {
			b = b.Take(rows)
			b.Kinds = nil
		}
		return []table.Event{b}
	}
	for i, chunk := range held {
		if len(chunk.Events) > 0 {
			held[i].Events = survivors(chunk.Events[0].(*table.Batch))
		}
	}
	for _, b := range changes {
		held = append(held, connector.Chunk{Events: survivors(b)})
	}
	return held
}
