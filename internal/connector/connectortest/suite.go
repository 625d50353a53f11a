// Package connectortest is the one suite that every connector passes. It runs a
// connector through the real planner, engine and ledger, and checks that
//
//   - values of all types arrive unchanged, at any parallelism;
//   - a reader resumes from any position, and an enumerator from any state;
//   - a crash before or after each step of a checkpoint keeps the guarantee.
//
// [Stored] holds what a connector stores to fixtures.
//
// A connector is held to the guarantee in its traits. A source that is at least once may
// repeat rows when it resumes, and one that is at most once need not resume at all.
package connectortest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// Rows is how many rows each test moves.
const Rows = 240

// Subject is a connector, in one configuration, under test.
type Subject struct {
	// New makes an empty place, such as a folder, for rows of the table.
	New func(t *testing.T, of *table.Table) Fixture
	// Without names the columns of [tabletest.AllTypes] that it cannot hold.
	Without []string
	// Plain and Nanos choose the values, as in [tabletest.Generator].
	Plain, Nanos bool
	// Keyed makes the first column the table's primary key.
	Keyed bool
	// Retyped lets columns come back in other types, which must convert exactly.
	Retyped bool
}

// Fixture is one place and the way to it.
type Fixture struct {
	Registry connector.Registry
	// Sink is a plugin block that writes there, or empty if there is no sink.
	Sink string
	// Source is a block that reads what the sink wrote. With no sink and no Fill, it
	// reads [Rows] rows of its own for each lane.
	Source string
	// Fill, for a source with no sink, puts the rows there by other means.
	Fill func(*table.Batch)
	// Received, for a sink with no source, returns the rows that have reached it, in any order.
	Received func() *table.Batch
	// Count stands in for Received where the rows can only be counted. Both are nil
	// if the sink keeps nothing.
	Count func() int
}

// takesData reports whether the place can be given the suite's own rows.
func (f Fixture) takesData() bool { return f.Sink != "" || f.Fill != nil }

// Schema returns the `schema` block that declares a table.
func Schema(t *table.Table) string {
	var fields strings.Builder
	for _, c := range t.Columns {
		fmt.Fprintf(&fields, "%q = %q\n", c.Name, c.Type)
	}
	return fmt.Sprintf("schema { table = %q, fields {\n%s} }", t.ID, fields.String())
}

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	s := &suite{Subject: subject, data: subject.data()}
	fixture := s.New(t, s.data.Table)
	for _, lanes := range []int{1, 3} {
		parallel(t, fmt.Sprintf("all types arrive with %d lanes", lanes), func(t *testing.T) { s.roundTrip(t, lanes) })
	}
	if fixture.Source != "" {
		parallel(t, "a reader resumes at any position", s.resumeReader)
		parallel(t, "an enumerator resumes from any state", s.resumeEnumerator)
		s.atEachStep(t, "the source survives a crash", []engine.Step{engine.AddSplits, engine.Record}, s.crashSource)
	}
	if fixture.Sink != "" {
		lane := []engine.Step{engine.Initialize, engine.Open, engine.Write, engine.Prepare, engine.Record, engine.Commit, engine.Publish, engine.Settle}
		s.atEachStep(t, "the sink survives a crash", append(lane, engine.Finish), func(t *testing.T, c *crash) {
			s.crashSink(t, c, "checkpoint.interval = 60000")
		})
		s.atEachStep(t, "held work survives a crash", []engine.Step{engine.Record, engine.Settle, engine.Drain, engine.PublishHeld}, func(t *testing.T, c *crash) {
			s.crashSink(t, c, "")
		})
	}
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

type suite struct {
	Subject
	data *table.Batch
}

// data returns seeded rows that their first column, a key, tells apart.
func (s Subject) data() *table.Batch {
	t := tabletest.AllTypes()
	t.Columns = slices.DeleteFunc(t.Columns, func(c table.Column) bool { return slices.Contains(s.Without, c.Name) })
	t.Columns = slices.Insert(t.Columns, 0, table.Column{Name: "id", Type: table.Of(table.BigInt)})
	if s.Keyed {
		t.PrimaryKey = &table.Key{Columns: []table.KeyColumn{{Name: "id"}}, Enforced: true}
	}
	g := tabletest.NewGenerator(1)
	g.Plain, g.Nanos = s.Plain, s.Nanos
	batch, ids := g.Batch(t, Rows), table.NewColumnBuilder(t.Columns[0].Type)
	for id := range int64(Rows) {
		ids.AppendInt64(id)
	}
	batch.Columns[0] = ids.Finish()
	return batch
}

// spell returns rows that were read, as text to compare with those that were sent.
func (s *suite) spell(read *table.Batch) ([]string, error) {
	sent := s.data.Table
	if !s.Retyped || len(read.Columns) != len(sent.Columns) {
		return tabletest.Rows(read), nil
	}
	back := &table.Batch{Table: sent, Rows: read.Rows}
	for i, c := range sent.Columns {
		convert, err := cast.New(read.Table.Columns[i].Type, c.Type)
		values := table.NewColumnBuilder(c.Type)
		for row := 0; row < read.Rows && err == nil; row++ {
			err = convert(values, read.Columns[i], row)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		back.Columns = append(back.Columns, values.Finish())
	}
	return tabletest.Rows(back), nil
}

// filled returns a bench whose place holds the data, if it takes any.
func (s *suite) filled(t *testing.T, lanes int) *bench {
	b := s.newBench(t)
	if b.Sink != "" {
		b.finish(1, b.writing(fmt.Sprint("parallelism = ", lanes)))
	} else if b.Fill != nil {
		b.Fill(s.data)
	}
	return b
}

func (s *suite) roundTrip(t *testing.T, lanes int) {
	b := s.filled(t, lanes)
	if !b.takesData() {
		if rows := b.readBack(lanes); len(rows) != lanes*Rows {
			t.Errorf("read %d rows, want %d", len(rows), lanes*Rows)
		}
		return
	}
	if b.Source != "" {
		b.requireRows(b.readBack(lanes), connector.ExactlyOnce)
	} else {
		b.requireWritten(connector.ExactlyOnce)
	}
}

// atEachStep runs a test with no crash, and then with one on each side of every step that it took.
func (s *suite) atEachStep(t *testing.T, name string, steps []engine.Step, test func(*testing.T, *crash)) {
	parallel(t, name, func(t *testing.T) {
		none := new(crash)
		if test(t, none); !none.taken[engine.Record] {
			t.Fatal("the job took no checkpoint")
		}
		for _, step := range steps {
			if none.taken[step] {
				parallel(t, fmt.Sprint("before ", step), func(t *testing.T) { test(t, &crash{step: step}) })
				parallel(t, fmt.Sprint("after ", step), func(t *testing.T) { test(t, &crash{step: step, after: true}) })
			}
		}
	})
}

func (s *suite) crashSink(t *testing.T, c *crash, env string) {
	b := s.newBench(t)
	first, second := b.writing("parallelism = 2\n"+env), b.writing("parallelism = 3\n"+env)
	result := b.crashAndResume(1, c, first, second)
	b.requireWritten(b.plan(second).Sinks[0].Guarantee)
	for _, count := range result.Counts {
		if count.Side == ledger.Staged || count.Rows != Rows {
			t.Errorf("the job counts %+v", count)
		}
	}
}

func (s *suite) crashSource(t *testing.T, c *crash) {
	b := s.filled(t, 2)
	// The limit makes batches small and slow enough for checkpoints between them.
	slow := b.reading(fmt.Sprint("checkpoint.interval = 10, read_limit.rows_per_second = ", 4*Rows))
	resume := b.reading("checkpoint.interval = 10")
	b.crashAndResume(2, c, slow, resume)
	if b.takesData() {
		b.requireRows(b.collected.rows(), b.plan(resume).Sinks[0].Guarantee)
	} else if rows := b.collected.rows(); len(rows) != Rows {
		t.Errorf("read %d rows, want %d", len(rows), Rows)
	}
}

// requireWritten checks what the sink wrote, as well as the fixture lets us.
func (b *bench) requireWritten(guarantee connector.Guarantee) {
	b.Helper()
	switch {
	case b.Source != "":
		b.requireRows(b.readAll(Pool{}), guarantee)
	case b.Received != nil:
		rows, err := b.collected.spell(b.Received())
		if err != nil {
			b.Fatal(err)
		}
		b.requireRows(rows, guarantee)
	case b.Count != nil:
		if n := b.Count(); n < Rows && guarantee > connector.AtMostOnce || n > Rows && guarantee > connector.AtLeastOnce {
			b.Errorf("%d rows reached a sink that is %s, want %d", n, guarantee, Rows)
		}
	}
}

func (b *bench) requireRows(got []string, guarantee connector.Guarantee) {
	b.Helper()
	if slices.Sort(got); guarantee <= connector.AtLeastOnce {
		got = slices.Compact(got)
	}
	sent := slices.Sorted(slices.Values(tabletest.Rows(b.data)))
	if guarantee == connector.AtMostOnce {
		sent = slices.DeleteFunc(sent, func(row string) bool { return !slices.Contains(got, row) })
	}
	if !slices.Equal(sent, got) {
		b.Errorf("the rows differ, under the guarantee %q (-sent +read):\n%.3000s", guarantee, cmp.Diff(sent, got))
	}
}
