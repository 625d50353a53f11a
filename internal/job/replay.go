package job

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// replay rebuilds the plan to read the dead-letter sink instead of the sources.
// Each row goes on from where it was set aside: one that a source could not read
// to all that the source feeds, and one that a transform or sink refused to that alone.
func (p *planner) replay(ctx context.Context, at diag.Pos) {
	plan, letters := p.plan, p.plan.DeadLetter
	if letters == nil {
		p.problems.Add(diag.BadReplay.Errorf("the job has no dead-letter sink").At(at).Fix("replay with the job file that set the rows aside"))
		return
	}
	rereader, ok := letters.Impl.(connector.Rereader)
	if !ok {
		p.problems.Add(diag.BadReplay.Errorf("%s cannot be read back", letters).At(letters.Pos).Fix("keep bad rows in LocalFile or Jdbc"))
		return
	}
	impl, _, err := rereader.Reread(ctx)
	if err != nil {
		p.problems.Add(diag.From(err, diag.PluginFailed).At(letters.Pos))
		return
	}

	source := &Source{Vertex: Vertex{Role: SourceRole, Plugin: letters.Plugin, Pos: letters.Pos}, Impl: impl, Lanes: 1}
	source.Out = &Stream{From: source.Vertex, Tables: impl.Tables()}
	known := map[string]bool{}
	open := func(v Vertex, out *Stream) {
		known[v.String()] = true
		unpack := &unpacker{job: strconv.FormatInt(p.Replay, 10), plugin: v.String(), known: known, tables: out.Tables}
		source.Out.Edges = append(source.Out.Edges, Edge{Transform: &Transform{Vertex: v, Impl: unpack, Out: out}})
	}
	plan.Sinks = slices.DeleteFunc(plan.Sinks, func(s *Sink) bool { return s.DeadLetter })
	for _, original := range plan.Sources {
		open(original.Vertex, original.Out)
	}
	for _, t := range plan.Transforms {
		open(t.Vertex, &Stream{Tables: t.Tables, Edges: []Edge{{Transform: t}}})
	}
	for _, sink := range plan.Sinks {
		open(sink.Vertex, &Stream{Tables: sink.Tables, Edges: []Edge{{Sink: sink}}})
	}
	source.Sinks = reach(source.Out)
	plan.Sources, plan.DeadLetter, plan.Amends = []*Source{source}, nil, true
	plan.Env.Mode, plan.Env.BadRowLimit = Batch, 0
	p.assignTransaction(source)
}

// unpacker turns the dead letters of one job and one plugin back into rows.
type unpacker struct {
	job, plugin string
	known       map[string]bool // the plugins of the job
	tables      []*table.Table
}

func (u *unpacker) Tables() []*table.Table { return u.tables }

func (u *unpacker) Uses(connector.Uses) connector.Uses {
	uses := connector.Uses{}
	uses.AddAll(BadRows, connector.Whole)
	return uses
}

func (u *unpacker) Open(func(connector.BadRow) error) connector.Operator {
	return func(e table.Event, emit func(table.Event) error) error {
		letters := e.(*table.Batch)
		for row := range letters.Rows {
			cell := func(column string) string { return textOf(letters, column, row) }
			plugin := cell(pluginColumn)
			if cell(jobColumn) != u.job || plugin != u.plugin && u.known[plugin] {
				continue
			}
			b, err := u.unpack(plugin, cell(tableColumn), cell(kindColumn), cell(rowColumn))
			if err != nil {
				return diag.BadReplay.Errorf("the bad row from %s cannot be replayed: %w", cell(placeColumn), err).
					Fix("mend its %s in the dead-letter sink, or remove it there, and replay again", rowColumn)
			}
			if err := emit(b); err != nil {
				return err
			}
		}
		return nil
	}
}

func (u *unpacker) unpack(plugin, tableID, kindName, row string) (*table.Batch, error) {
	i := slices.IndexFunc(u.tables, func(t *table.Table) bool { return t.ID.String() == tableID })
	if plugin != u.plugin || i < 0 {
		return nil, fmt.Errorf("the job has no table %s at %s", tableID, plugin)
	}
	kinds := []table.RowKind{table.Insert, table.UpdateBefore, table.UpdateAfter, table.Delete}
	k := slices.IndexFunc(kinds, func(kind table.RowKind) bool { return kind.String() == kindName })
	if k < 0 {
		return nil, fmt.Errorf("%q is not a row kind", kindName)
	}
	b := table.NewBuilder(u.tables[i])
	if err := jsonl.NewDecoder(u.tables[i], scalar.Formats{}).DecodeDocument([]byte(row), b); err != nil {
		return nil, err
	}
	if b.Rows() == 0 {
		return nil, fmt.Errorf("its %s is empty", rowColumn)
	}
	batch := b.Finish()
	batch.Kinds = kinds[k : k+1]
	return batch, nil
}

// textOf returns a cell of a string column, and "" if there is no such column.
func textOf(b *table.Batch, column string, row int) string {
	if i := b.Table.Index(column); i >= 0 {
		if texts, ok := b.Columns[i].(*array.String); ok {
			return texts.Value(row)
		}
	}
	return ""
}
