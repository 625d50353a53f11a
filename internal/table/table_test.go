package table_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestCopiedRowsEqualTheirOriginals(t *testing.T) {
	all := tabletest.AllTypes()
	whole := tabletest.NewGenerator(1).Batch(all, 300)
	builder := table.NewBuilder(all)
	for _, span := range [][2]int{{0, 300}, {13, 200}, {299, 300}, {5, 5}} {
		part := whole.Slice(span[0], span[1])
		for row := range part.Rows {
			builder.AppendRow(part, row)
		}
		got := builder.Finish()
		if diff := cmp.Diff(tabletest.Rows(whole)[span[0]:span[1]], append([]string{}, tabletest.Rows(got)...)); diff != "" {
			t.Fatalf("rows %v:\n%s", span, diff)
		}
		if got.Size() != part.Size() {
			t.Errorf("rows %v: a slice has size %d, its copy %d", span, part.Size(), got.Size())
		}
		for i, c := range got.Columns {
			if !arrow.TypeEqual(c.DataType(), all.Columns[i].Type.Arrow()) {
				t.Errorf("%s has the type %s", all.Columns[i].Name, c.DataType())
			}
		}
	}
}

func TestDroppedRowLeavesNoTrace(t *testing.T) {
	all := tabletest.AllTypes()
	g := tabletest.NewGenerator(2)
	want, junk := g.Batch(all, 100), g.Batch(all, 100)
	builder := table.NewBuilder(all)
	for row := range want.Rows {
		for i := range g.Rand.IntN(len(all.Columns) + 1) {
			builder.Columns[i].AppendFrom(junk.Columns[i], row)
		}
		builder.Columns[all.Index("c_array")].Child(0).AppendInt32(7) // an array left open
		builder.AppendUnchanged(1)
		builder.DropRow()
		builder.AppendRow(want, row)
	}
	got := builder.Finish()
	if diff := cmp.Diff(tabletest.Rows(want), tabletest.Rows(got)); diff != "" || got.Unchanged != nil {
		t.Fatalf("unchanged cells: %v\n%s", got.Unchanged, diff)
	}
}

func TestKindsAndUnchangedCellsFollowTheirRows(t *testing.T) {
	notes := &table.Table{Columns: []table.Column{{Name: "id", Type: table.Of(table.Int)}, {Name: "body", Type: table.Of(table.String)}}}
	builder := table.NewBuilder(notes)
	for i, kind := range []table.RowKind{table.Insert, table.Delete, table.UpdateAfter, table.Insert} {
		builder.Columns[0].AppendInt32(int32(i))
		if kind == table.UpdateAfter {
			builder.AppendUnchanged(1)
		} else {
			builder.Columns[1].AppendNull()
		}
		builder.EndRowAs(kind)
	}
	got := builder.Finish().Slice(1, 4).Select(notes.Select([]int{1}), []int{1})
	if want := []table.RowKind{table.Delete, table.UpdateAfter, table.Insert}; !slices.Equal(got.Kinds, want) {
		t.Errorf("kinds are %v, want %v", got.Kinds, want)
	}
	if want := []bool{false, true, false}; !slices.Equal(got.Unchanged[0], want) {
		t.Errorf("unchanged marks are %v, want %v", got.Unchanged[0], want)
	}
}

func TestSelectDropsAKeyThatLosesAColumn(t *testing.T) {
	key := table.Key{Kind: table.UniqueKey, Columns: []table.KeyColumn{{Name: "a"}, {Name: "b"}}}
	full := &table.Table{Columns: []table.Column{{Name: "a"}, {Name: "b"}, {Name: "c"}}, PrimaryKey: &key, Constraints: []table.Key{key}}
	if kept := full.Select([]int{1, 0}); kept.PrimaryKey == nil || kept.FirstUniqueKey() == nil {
		t.Error("a whole key was dropped")
	}
	if cut := full.Select([]int{0, 2}); cut.PrimaryKey != nil || cut.FirstUniqueKey() != nil {
		t.Error("a key outlived one of its columns")
	}
}

func TestTableIDsHaveUpToThreeParts(t *testing.T) {
	for _, c := range []struct {
		text        string
		schemaFirst bool
		want        table.ID
	}{
		{"t", false, table.ID{Name: "t"}},
		{"d.t", false, table.ID{Database: "d", Name: "t"}},
		{"s.t", true, table.ID{Schema: "s", Name: "t"}},
		{"d.s.t", true, table.ID{Database: "d", Schema: "s", Name: "t"}},
		{"a.b.c.d", false, table.ID{}},
		{"a..c", false, table.ID{}},
	} {
		got, ok := table.ParseID(c.text, c.schemaFirst)
		if got != c.want || ok != (got.String() == c.text) {
			t.Errorf("%s: got %+v, %t", c.text, got, ok)
		}
	}
}
