package connectortest

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

func (b *bench) enumerate(pool Pool) Pool {
	b.Helper()
	if err := b.source().Enumerate(b.Context(), &pool); err != nil {
		b.Fatal(err)
	}
	return pool
}

// stop is a position, and how many of its split's rows come before it.
type stop struct {
	position []byte
	rows     int
}

// read reads a split with a new reader, and checks the shape of what it sends.
// If enough is set, it ends the read once that says so of the rows so far.
func (b *bench) read(source connector.Source, split connector.Split, batchRows int, enough func(rows []string) bool) (rows []string, stops []stop) {
	b.Helper()
	var progress int64
	err := b.readWith(source, split, batchRows, func(c connector.Chunk) error {
		for _, e := range c.Events {
			if batch, ok := e.(*table.Batch); ok {
				spelled, err := b.collected.spell(batch)
				if err != nil {
					return err
				}
				if rows = append(rows, spelled...); batch.Rows > batchRows {
					b.Errorf("a batch has %d rows, where %d were asked for", batch.Rows, batchRows)
				}
			}
		}
		if len(c.Position) > 0 {
			if c.Progress < progress || split.Size > 0 && c.Progress > split.Size {
				b.Errorf("progress went from %d to %d, of %d", progress, c.Progress, split.Size)
			}
			stops, progress = append(stops, stop{c.Position, len(rows)}), c.Progress
		}
		if enough != nil && enough(rows) {
			return errEnded
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnded) {
		b.Fatal(err)
	}
	return rows, stops
}

var errEnded = errors.New("the lane has ended")

// readAll enumerates from a pool's state, and reads every split, with no job around them.
func (b *bench) readAll(from Pool) (rows []string) {
	b.Helper()
	source := b.source()
	for _, split := range b.enumerate(from).Splits {
		part, _ := b.read(source, split, Rows, nil)
		rows = append(rows, part...)
	}
	return rows
}

func (b *bench) readWith(source connector.Source, split connector.Split, batchRows int, send connector.Send) error {
	reader, err := source.Open(b.Context(), connector.ReaderEnv{BatchRows: batchRows, BatchBytes: table.BatchSize, Log: b.log, Report: func(connector.Report) {}})
	if err != nil {
		return err
	}
	return errors.Join(reader.Read(b.Context(), split, send), reader.Close())
}

// A reader is resumed at every position, and must give the rows that come next. From every
// twelfth it must give all that are left.
const nextRows, wholeEvery = 4, 12

func (s *suite) resumeReader(t *testing.T) {
	b := s.filled(t, 1)
	source := b.source()
	guarantee := source.Traits().Guarantee
	for _, split := range b.enumerate(Pool{}).Splits {
		ended := b.readWith(source, split, 1, func(connector.Chunk) error { return errEnded })
		whole, stops := b.read(source, split, 1, nil)
		if (len(whole) > 0 || ended != nil) && !errors.Is(ended, errEnded) {
			t.Errorf("a reader whose chunk was refused returned %v", ended)
		}
		if guarantee == connector.AtMostOnce {
			continue
		}
		place := map[string]int{} // the last, of each row
		for i, row := range whole {
			place[row] = i
		}
		for i, at := range stops {
			// fresh leaves out the repeats that the guarantee allows.
			fresh := func(rows []string) []string {
				return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
					last, known := place[row]
					return guarantee < connector.ExactlyOnce && known && last < at.rows
				})
			}
			resumed, want := split, whole[at.rows:]
			resumed.Position = at.position
			var rest []string
			if i%wholeEvery == 0 || len(want) <= nextRows {
				rest, _ = b.read(source, resumed, 1+i%50, nil)
			} else {
				rest, _ = b.read(source, resumed, 1+i%nextRows, func(rows []string) bool { return len(fresh(rows)) >= nextRows })
				want = want[:min(len(want), max(nextRows, len(fresh(rest))))]
			}
			if rest = fresh(rest); !slices.Equal(want, rest) {
				t.Fatalf("split %s resumed after row %d (-want +got):\n%.3000s", split.ID, at.rows, cmp.Diff(want, rest))
			}
		}
	}
}

func (s *suite) resumeEnumerator(t *testing.T) {
	b := s.filled(t, 3)
	for i, before := range b.enumerate(Pool{}).History {
		if rows := b.readAll(before); b.takesData() {
			b.requireRows(rows, b.source().Traits().Guarantee)
		} else if len(rows) != Rows {
			t.Errorf("resumed after add %d, the splits hold %d rows, want %d", i, len(rows), Rows)
		}
	}
}
