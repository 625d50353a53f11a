package sql_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tableOf makes a table of fields as a job file spells them. Its key is id, if it has one.
func tableOf(fields string) *table.Table {
	t := &table.Table{ID: table.ID{Name: "t"}}
	for _, f := range must(schema.ParseType(must(hocon.ParseObject("{"+fields+"}", diag.Pos{})))).Fields {
		t.Columns = append(t.Columns, table.Column{Name: f.Name, Type: f.Type})
	}
	if t.Index("id") >= 0 {
		t.PrimaryKey = &table.Key{Columns: []table.KeyColumn{{Name: "id"}}, Enforced: true}
	}
	return t
}

// batchOf makes rows of JSON values, which may follow a kind. The string "=" is an unchanged cell.
func batchOf(t *table.Table, rows ...string) *table.Batch {
	b := table.NewBuilder(t)
	for _, row := range rows {
		kind := table.Insert
		for k := range table.Delete + 1 {
			if rest, ok := strings.CutPrefix(row, k.String()+" "); ok {
				kind, row = k, rest
			}
		}
		var cells []json.RawMessage
		must(0, json.Unmarshal([]byte("["+row+"]"), &cells))
		for i, cell := range cells {
			if string(cell) == `"="` {
				b.AppendUnchanged(i)
			} else {
				must(0, jsonl.AppendLiteral(b.Columns[i], cell))
			}
		}
		b.EndRowAs(kind)
	}
	return b.Finish()
}

var plugin = sql.Plugin()

func plan(query string, in *table.Table) (connector.Transform, error) {
	var problems diag.List
	config := plugin.New()
	block := must(hocon.ParseJSON(string(must(json.Marshal(map[string]string{"query": query}))), diag.Pos{}))
	if !option.Decode(block, option.Scope{Owner: "Sql", Problems: &problems}, config) {
		return nil, problems.All()[0]
	}
	return config.Plan([]*table.Table{in})
}

type outcome struct {
	batches []*table.Batch
	bad     []connector.BadRow
}

func pass(transform connector.Transform, batches ...*table.Batch) (out outcome) {
	operator := transform.Open(func(row connector.BadRow) error {
		out.bad = append(out.bad, row)
		return nil
	})
	for _, b := range batches {
		must(0, operator(b, func(e table.Event) error {
			out.batches = append(out.batches, e.(*table.Batch))
			return nil
		}))
	}
	return out
}

func apply(query string, in *table.Batch) outcome { return pass(must(plan(query, in.Table)), in) }

func cellText(b *table.Batch, column, row int) string {
	t := b.Table.Columns[column].Type
	text := string(scalar.AppendText(nil, t, b.Columns[column], row))
	switch {
	case b.IsUnchanged(column, row) && text == "null":
		return `"="`
	case t.Kind == table.String && !table.IsNull(b.Columns[column], row):
		return strconv.Quote(text)
	}
	return text
}

// rows spells the output as batchOf takes it.
func (o outcome) rows() (lines []string) {
	for _, b := range o.batches {
		for row := range b.Rows {
			cells := make([]string, len(b.Columns))
			for i := range cells {
				cells[i] = cellText(b, i, row)
			}
			lines = append(lines, strings.TrimPrefix(fmt.Sprint(b.Kind(row), " ", strings.Join(cells, ", ")), "INSERT "))
		}
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// advised returns an error's message with its fix.
func advised(err error) string { return err.Error() + "; " + diag.From(err, nil).Hint }
