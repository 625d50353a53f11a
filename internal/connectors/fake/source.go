package fake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

var (
	storedState    = stored.Format[state]{Name: "state", Version: 1}
	storedSpec     = stored.Format[splitSpec]{Name: "split", Version: 1}
	storedPosition = stored.Format[position]{Name: "position", Version: 1}
)

// state is the enumerator's.
type state struct {
	Tables []string `json:"tables"` // those whose splits were added
}

type splitSpec struct {
	Table string `json:"table"`
	Fixed bool   `json:"fixed,omitempty"` // it sends the list in `rows`
	Seed  uint64 `json:"seed,string"`
	First int64  `json:"first"` // the number of its first row in the table
	Rows  int64  `json:"rows"`
	// Now stands for the clock, so that the current year and CURRENT_TIMESTAMP
	// are the same after a restore.
	Now time.Time `json:"now"`
}

type position struct {
	Row int64 `json:"row"` // the next one, from 0 in the split
}

type source struct {
	lanes     int64
	streaming bool
	tables    []*fakeTable
	byID      map[string]*fakeTable
	splits    int64
}

func (s *source) Tables() []*table.Table {
	tables := make([]*table.Table, len(s.tables))
	for i, t := range s.tables {
		tables[i] = t.table
	}
	return tables
}

func (*source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Guarantee: connector.ExactlyOnce}
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	done, err := storedState.Decode(pool.State())
	if err != nil {
		return err
	}
	var splits []connector.Split
	known, now := len(done.Tables), time.Now()
	for _, t := range s.tables {
		id := t.table.ID.String()
		if slices.Contains(done.Tables[:known], id) {
			continue
		}
		splits, done.Tables = append(splits, t.splits(s.lanes, now)...), append(done.Tables, id)
	}
	if len(done.Tables) > known {
		if err := pool.Add(ctx, storedState.Encode(done), splits...); err != nil {
			return err
		}
	}
	if s.streaming {
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

func (t *fakeTable) splits(lanes int64, now time.Time) []connector.Split {
	var splits []connector.Split
	spec := splitSpec{Table: t.table.ID.String(), Fixed: t.fixed(), Seed: rand.Uint64(), Now: now}
	for from := int64(0); from < t.rowCount; from += t.rowsPerSplit() {
		if spec.Rows = min(t.rowsPerSplit(), t.rowCount-from); spec.Fixed {
			spec.Rows = int64(len(t.rows))
		}
		for range lanes {
			splits = append(splits, connector.Split{ID: fmt.Sprintf("%s/%d", spec.Table, len(splits)), Spec: storedSpec.Encode(spec), Size: spec.Rows})
			spec.First += spec.Rows
		}
	}
	return splits
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{tables: s.byID, env: env}, nil
}

type reader struct {
	tables    map[string]*fakeTable
	env       connector.ReaderEnv
	nextSplit time.Time // the earliest that it may start
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	spec, err := storedSpec.Decode(split.Spec)
	if err != nil {
		return err
	}
	at, err := storedPosition.Decode(split.Position)
	if err != nil {
		return err
	}
	if at.Row < 0 || at.Row > spec.Rows {
		return storedPosition.Damaged()
	}
	t, fill, err := r.prepare(spec)
	if err != nil {
		return err
	}
	if err := retry.Sleep(ctx, time.Until(r.nextSplit)); err != nil {
		return err
	}
	r.nextSplit = time.Now().Add(t.interval)
	b := table.NewBuilder(t.table)
	for at.Row < spec.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := at.Row + min(spec.Rows-at.Row, int64(max(1, r.env.BatchRows)))
		at.Row = fill.batch(b, at.Row, end, r.env.BatchBytes)
		if err := send(connector.Chunk{Events: []table.Event{b.Finish()}, Position: storedPosition.Encode(at), Progress: at.Row}); err != nil {
			return err
		}
	}
	return nil
}

// prepare finds the table of a split, which an earlier job file may have made.
func (r *reader) prepare(spec splitSpec) (*fakeTable, filler, error) {
	t := r.tables[spec.Table]
	if t == nil || t.fixed() != spec.Fixed || spec.Fixed && int64(len(t.rows)) != spec.Rows {
		return nil, filler{}, diag.JobChanged.Errorf("%s has not finished the table %q, and the job no longer has it or has another number of fixed rows", name, spec.Table).
			Fix("put the table back as it was, or start a new job")
	}
	var err error
	fill := t.filler(spec, func(_ string, problem *diag.Error) {
		if !problem.Warning {
			err = problem
		}
	})
	return t, fill, err
}

// batch appends the rows from row up to end, or fewer if they reach maxBytes,
// and returns the next row.
func (f filler) batch(into *table.Builder, row, end int64, maxBytes int) int64 {
	for room := maxBytes; ; {
		// Measuring is slow, so add as many rows at a time as are sure to fit.
		for stop := row + min(end-row, int64(max(1, room/f.rowBytes))); row < stop; row++ {
			f.appendRow(into, row)
		}
		if room = maxBytes - into.Size(); room <= 0 || row == end {
			return row
		}
	}
}

func (*reader) Close() error { return nil }
