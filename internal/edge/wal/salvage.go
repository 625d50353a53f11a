package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
)

// remains are the intact rows of a damaged file.
type remains struct {
	file      pageFile
	state     *State // nil if it is lost
	batches   map[int64]cell
	positions map[string]tail.Position
}

func (r row) batch() (b Batch, ok bool) {
	if len(r.values) != 8 {
		return b, false
	}
	v := r.values
	b = Batch{Number: r.id, checksum: v[1].number, FirstEvent: v[2].number, Events: v[3].number, Refusals: v[4].number,
		Created: time.UnixMilli(v[5].number), Blob: v[7].bytes}
	return b, b.check() == nil
}

func search(ctx context.Context, file pageFile) (*remains, error) {
	found := &remains{file: file, batches: map[int64]cell{}, positions: map[string]tail.Position{}}
	for at := range file.cells(ctx) {
		switch row := file.row(at); len(row.values) {
		case 2:
			state, err := decodeState(row.values[0].number, row.values[1].bytes)
			if err == nil {
				found.state = &state
			} else if !errors.Is(err, ErrDamaged) {
				return nil, err
			}
		case 3:
			if p := (tail.Position{Key: string(row.values[1].bytes), Value: row.values[2].bytes}); positionSum(p) == row.values[0].number {
				found.positions[p.Key] = p
			}
		default:
			if b, ok := row.batch(); ok {
				found.batches[b.Number] = at
			}
		}
	}
	return found, ctx.Err()
}

// restore fills a new WAL, and returns what is missing from it.
func (r *remains) restore(ctx context.Context, c *change) (losses []string, _ error) {
	old := *cmp.Or(r.state, &State{})
	if r.state != nil {
		c.State = old
		c.Live, c.Dead, c.Positions = Tally{}, Tally{}, 0
	}
	for _, number := range slices.Sorted(maps.Keys(r.batches)) {
		if b, ok := r.file.row(r.batches[number]).batch(); ok {
			if err := cmp.Or(ctx.Err(), c.put(b)); err != nil {
				return nil, err
			}
		}
	}
	if err := c.place(slices.Collect(maps.Values(r.positions))); err != nil {
		return nil, err
	}
	c.Repairs++
	if r.state == nil {
		c.Reread = true
		return []string{"its state, so the number of lost events is unknown, and some events may be sent twice"}, nil
	}
	gone := old.Live
	gone.Add(old.Dead, 1)
	gone.Add(c.Live, -1)
	if gone.Add(c.Dead, -1); gone.Batches > 0 {
		c.Lost += gone.Events
		losses = append(losses, fmt.Sprintf("%d events in %d batches", gone.Events, gone.Batches))
	}
	if gone := old.Positions - c.Positions; gone > 0 {
		c.Reread = true
		losses = append(losses, fmt.Sprintf("%d file positions, whose files are read again from their start", gone))
	}
	return losses, nil
}

// salvage replaces a damaged WAL with one of its intact rows, and reports what was lost.
func salvage(ctx context.Context, path string, damage error, log *slog.Logger) error {
	// To be unable to write is no damage, although SQLite's error is the same.
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // only read
	info, err := f.Stat()
	if err != nil {
		return err
	}
	found, err := search(ctx, newPageFile(f, info.Size()))
	if err != nil {
		return err
	}
	var losses []string
	var kept int64
	err = build(path, func(c *change) (err error) {
		losses, err = found.restore(ctx, c)
		kept = c.Live.Events + c.Dead.Events
		return err
	}, func() error {
		if err := f.Close(); err != nil || len(losses) == 0 {
			return err
		}
		return keepAs(path, path+damagedSuffix)
	})
	if err != nil {
		return fmt.Errorf("repair it: %w", err)
	}
	problem := diag.WALDamaged.Warnf("%s: %v; repaired it, kept %d events, and lost %s", path, damage, kept, cmp.Or(strings.Join(losses, " and "), "nothing"))
	if len(losses) > 0 {
		problem.Fix("check the disk; the damaged file is kept as %s, and may be deleted", path+damagedSuffix)
	}
	diag.Log(log, problem)
	return nil
}
