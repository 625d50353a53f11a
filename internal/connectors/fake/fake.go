// Package fake is the FakeSource source, which makes random or fixed rows.
//
// A row depends only on the job's options, its split's spec and its number, so a
// split that resumes gives the very rows that it would have given.
package fake

import (
	"context"
	_ "embed"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

const name = "FakeSource"

// Limits, which the notes state.
const (
	maxRows     = 1e12    // of a table in one lane
	maxSplits   = 100_000 // over all tables and lanes
	maxRowBytes = format.MaxRecord
)

//go:embed notes.md
var notes string

// Source returns the FakeSource plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: name, Summary: "Makes random or fixed rows, to try out a job or to test a sink.", Notes: notes},
		New:  func() connector.SourceConfig { return new(config) },
	}
}

type config struct {
	single  tableConfig
	entries []*entry
}

// entry is one table of tables_configs.
type entry struct {
	tableConfig
	output string
}

func (e *entry) Declare(s *option.Set) {
	e.tableConfig.Declare(s)
	s.String(&e.output, "plugin_output", "The table's id, if the schema gives none.").Alias("result_table_name")
}

func (c *config) Declare(s *option.Set) {
	c.single.Declare(s)
	option.Objects(s, &c.entries, "tables_configs", "Several tables, each with its own `schema` and options. An entry inherits nothing from the outer block.")
}

func (c *config) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	src := &source{lanes: int64(max(1, env.Lanes)), streaming: env.Streaming, byID: map[string]*fakeTable{}}
	outer := c.single.set
	if !outer.Has("tables_configs") {
		src.add(&c.single, env.DefaultID)
		return src, nil
	}
	if len(c.entries) == 0 {
		outer.Report("tables_configs", diag.BadOption.Errorf("tables_configs is empty").Fix("add a table, or use schema in its place"))
	}
	for _, spec := range option.Describe(new(tableConfig)) {
		switch {
		case !outer.Has(spec.Name):
		case spec.Name == "schema":
			outer.Report(spec.Name, diag.BadOption.Errorf("%s has both schema and tables_configs", name).Fix("move the schema into an entry"))
		default:
			outer.Report(spec.Name, diag.IgnoredOption.Warnf("%s has no effect beside tables_configs", spec.Name).Fix("move it into each entry"))
		}
	}
	for _, e := range c.entries {
		id, ok := table.ParseID(e.output, false)
		if !ok {
			id = table.DefaultID
		}
		src.add(&e.tableConfig, id)
	}
	return src, nil
}

// fakeTable is one planned table.
type fakeTable struct {
	*tableConfig
	table *table.Table
}

// add plans a table, and reports what is wrong with it.
func (s *source) add(c *tableConfig, defaultID table.ID) {
	t := &fakeTable{tableConfig: c, table: c.schema.Table(defaultID, name)}
	if t.table.Comment == "" {
		t.table.Comment = c.comment
	}
	id := t.table.ID.String()
	switch {
	case len(t.table.Columns) == 0:
		c.set.Report("schema", diag.MissingOption.Errorf("%s needs a schema with at least one column", name).
			Fix("add schema { fields { id = int, name = string } }"))
		return
	case s.byID[id] != nil:
		c.set.Report("schema", diag.BadSchema.Errorf("two tables have the id %q", id).Fix("give each schema its own `table`"))
		return
	}
	s.tables, s.byID[id] = append(s.tables, t), t

	if s.splits += t.splitsPerLane() * s.lanes; s.splits > maxSplits {
		c.set.Report("split.num", diag.BadOption.Errorf("the source would have more than %d splits over all its tables and lanes", maxSplits).
			Fix("lower split.num or parallelism"))
		return
	}
	if t.fixed() && c.rowCount == 0 {
		c.set.Report("row.num", diag.IgnoredOption.Warnf("rows has no effect, because row.num = 0 makes no split").Fix("remove row.num"))
	}
	// Preparing a split that spans the table meets every problem that a real one could.
	t.filler(splitSpec{Rows: c.rowCount * s.lanes, Now: time.Now()}, c.set.Report)
}

func (t *fakeTable) fixed() bool { return t.set.Has("rows") }

func (t *fakeTable) rowsPerSplit() int64 { return max(1, ceilDiv(t.rowCount, int64(t.splitCount))) }

func (t *fakeTable) splitsPerLane() int64 { return ceilDiv(t.rowCount, t.rowsPerSplit()) }

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
