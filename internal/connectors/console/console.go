// Package console is the Console sink, which prints rows.
package console

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed notes.md
var notes string

// Sink returns the Console plugin. All its sinks and lanes print to out, one at
// a time and only whole lines.
func Sink(out io.Writer) connector.SinkPlugin {
	shared := &output{to: out}
	return connector.SinkPlugin{
		Info:    connector.Info{Name: "Console", Summary: "Prints each row on standard output.", Notes: notes},
		Options: func() option.Declarer { return new(config) },
		Plan: func(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
			s := &sink{out: shared}
			env.Decode(nil, &s.config) // no option depends on the table
			return s, nil
		},
	}
}

type config struct {
	printRows bool
	delay     time.Duration
}

func (c *config) Declare(s *option.Set) {
	s.Bool(&c.printRows, "log.print.data", "Print the rows. If false, only each table's columns are printed.").Default("true")
	s.Duration(&c.delay, time.Millisecond, "log.print.delay.ms", "How long to wait after each row, printed or not.").Default("0").Min(0)
}

type output struct {
	mu sync.Mutex
	to io.Writer
}

func (o *output) print(lines []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.to.Write(lines); err != nil {
		return diag.PrintFailed.Errorf("print rows: %w", err)
	}
	return nil
}

type sink struct {
	config
	out *output
}

func (*sink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.AtLeastOnce}
}

func (s *sink) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	return &writer{sink: s, lane: lane.Index, seen: map[table.ID]*seenTable{}}, nil
}

// printAt is the size in bytes at which gathered lines are printed.
const printAt = 64 << 10

type writer struct {
	*sink
	lane  int
	seen  map[table.ID]*seenTable
	line  []byte // before it is escaped
	lines []byte // not printed yet
}

type seenTable struct {
	table *table.Table
	rows  int64
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	seen := w.introduce(b.Table)
	if !w.printRows && w.delay == 0 {
		return w.flush(ctx)
	}
	form := newRowForm(w.lane, b.Table)
	for row := range b.Rows {
		if seen.rows++; w.printRows {
			w.line = form.appendRow(w.line[:0], seen.rows, b, row)
			w.lines = appendLine(w.lines, w.line)
		}
		if len(w.lines) >= printAt || w.delay > 0 {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		if w.delay > 0 {
			if err := retry.Sleep(ctx, w.delay); err != nil {
				return err
			}
		}
	}
	return w.flush(ctx)
}

func (w *writer) Change(ctx context.Context, c *table.Change) error {
	if len(c.Steps) > 0 {
		w.lines = appendLine(w.lines, fmt.Appendf(nil, "tableId=%s changed: %s", c.After.ID, c))
	}
	w.introduce(c.After)
	return w.flush(ctx)
}

// introduce adds a line with the table's columns, unless they are those last printed for it.
func (w *writer) introduce(t *table.Table) *seenTable {
	seen := w.seen[t.ID]
	if seen == nil {
		seen = new(seenTable)
		w.seen[t.ID] = seen
	}
	if seen.table != t && (seen.table == nil || !seen.table.RowType().Equal(t.RowType())) {
		w.lines = appendLine(w.lines, fmt.Appendf(nil, "output rowType: %s", columnsText(t)))
	}
	seen.table = t
	return seen
}

func (w *writer) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || len(w.lines) == 0 {
		return err
	}
	lines := w.lines
	w.lines = w.lines[:0]
	return w.out.print(lines)
}

// Prepare has nothing to do, since Write returns only once it has printed.
func (*writer) Prepare(context.Context, int64) (connector.Token, error) { return nil, nil }

func (*writer) Close() error { return nil }
