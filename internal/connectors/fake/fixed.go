package fake

import (
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// fixedRow is one entry of `rows`.
type fixedRow struct {
	kind       string
	positional []*hocon.Value
	named      *hocon.Value
}

var rowKinds = []string{table.Insert.String(), table.UpdateBefore.String(), table.UpdateAfter.String(), table.Delete.String()}

func (r *fixedRow) Declare(s *option.Set) {
	option.Enum(s, &r.kind, "kind", "What the row does to its table.", rowKinds...).Required()
	s.Func("fields", "list or map", "The values, in column order or by name. Missing ones are null.", func(v *hocon.Value) (err error) {
		if v.Kind == hocon.Object {
			r.named = v
			return nil
		}
		r.positional, err = option.Items(v)
		return err
	}).Required()
}

// value returns what the row gives for a column, or nil.
func (r *fixedRow) value(i int, name string) *hocon.Value {
	if i < len(r.positional) {
		return r.positional[i]
	}
	return r.named.Get(name)
}

// warnOfSurplus reports the values that no column takes.
func (r *fixedRow) warnOfSurplus(t *table.Table, report reporter) {
	if n := len(t.Columns); len(r.positional) > n {
		report("rows", diag.IgnoredOption.Warnf("the row has %d values for %d columns, so the rest have no effect", len(r.positional), n).
			At(r.positional[n].Pos).Fix("remove them, or add their columns to the schema"))
	}
	if r.named == nil {
		return
	}
	for _, f := range r.named.Fields {
		if t.Index(f.Key) < 0 {
			report("rows", diag.IgnoredOption.Warnf("the schema has no column %q, so its value has no effect", f.Key).At(f.Pos).Suggest(f.Key, t.Names()))
		}
	}
}

// fixedFiller copies the rows of the `rows` option.
func (t *fakeTable) fixedFiller(now time.Time, report reporter) filler {
	b := table.NewBuilder(t.table)
	for _, row := range t.rows {
		row.warnOfSurplus(t.table, report)
		for i, column := range t.table.Columns {
			if problem := appendGiven(b.Columns[i], column.Name, row.value(i, column.Name), now); problem != nil {
				report("rows", problem)
			}
		}
		b.EndRowAs(table.RowKind(slices.Index(rowKinds, row.kind)))
	}
	rows := b.Finish()
	return filler{rowBytes: maxRowBytes, appendRow: func(into *table.Builder, row int64) { into.AppendRow(rows, int(row)) }}
}

var (
	clockWords   = []string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"}
	clockLayouts = map[table.Kind]string{
		table.Date:        time.DateOnly,
		table.Time:        "15:04:05.000000",
		table.Timestamp:   "2006-01-02T15:04:05.000000",
		table.TimestampTZ: "2006-01-02T15:04:05.000000Z07:00",
	}
)

// appendGiven appends a fixed or default value, or null if there is none or it
// does not convert.
func appendGiven(into *table.ColumnBuilder, column string, v *hocon.Value, now time.Time) *diag.Error {
	if v == nil {
		into.AppendNull()
		return nil
	}
	if layout := clockLayouts[into.Type().Kind]; layout != "" && slices.Contains(clockWords, strings.ToUpper(v.Text)) {
		v = &hocon.Value{Kind: hocon.String, Text: now.Format(layout), Pos: v.Pos}
	}
	problem := schema.AppendLiteral(into, v)
	if problem == nil {
		return nil
	}
	into.AppendNull()
	return problem.Code.Errorf("column %q: %s", column, problem.Message()).At(problem.Pos).Fix("%s", problem.Hint)
}
