package transform

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// tableOf reads "db.t: id* int, name", where a star marks the key and string is the default type.
func tableOf(text string) *table.Table {
	id, columns, _ := strings.Cut(text, ": ")
	t := &table.Table{}
	t.ID, _ = table.ParseID(id, false)
	for column := range strings.SplitSeq(columns, ", ") {
		name, typeName, typed := strings.Cut(column, " ")
		name, isKey := strings.CutSuffix(name, "*")
		c := table.Column{Name: name, Type: table.Of(table.String)}
		if typed {
			c.Type, _ = schema.ParseType(&hocon.Value{Kind: hocon.String, Text: typeName})
		}
		if t.Columns = append(t.Columns, c); isKey {
			t.PrimaryKey = &table.Key{Columns: []table.KeyColumn{{Name: name}}, Enforced: true}
		}
	}
	return t
}

// spell is the reverse of tableOf.
func spell(tables ...*table.Table) string {
	var all []string
	for _, t := range tables {
		columns := t.Names()
		for i, c := range t.Columns {
			if slices.Contains(t.PrimaryKey.Names(), c.Name) {
				columns[i] += "*"
			}
			if c.Type.Kind != table.String {
				columns[i] += " " + strings.ReplaceAll(c.Type.String(), " ", "")
			}
		}
		all = append(all, t.ID.String()+": "+strings.Join(columns, ", "))
	}
	return strings.Join(all, "; ")
}

// batchOf reads rows such as `-D 1|"a"|?`: perhaps a kind, then JSON cells, or ? for an unchanged one.
func batchOf(t *table.Table, rows ...string) *table.Batch {
	b := table.NewBuilder(t)
	for _, row := range rows {
		kind := table.Insert
		if first, rest, _ := strings.Cut(row, " "); slices.Contains(shortKinds, first) {
			kind, row = table.RowKind(slices.Index(shortKinds, first)), rest
		}
		for i, cell := range strings.Split(row, "|") {
			if cell == "?" {
				b.AppendUnchanged(i)
			} else if err := jsonl.AppendLiteral(b.Columns[i], []byte(cell)); err != nil {
				panic(err)
			}
		}
		b.EndRowAs(kind)
	}
	return b.Finish()
}

// rowsOf is the reverse of batchOf.
func rowsOf(b *table.Batch) (rows []string) {
	for row := range b.Rows {
		cells := make([]string, len(b.Columns))
		for i, values := range b.Columns {
			if cells[i] = string(jsonl.AppendValue(nil, b.Table.Columns[i].Type, values, row)); b.IsUnchanged(i, row) && cells[i] == "null" {
				cells[i] = "?"
			}
		}
		rows = append(rows, strings.TrimPrefix(shortKinds[b.Kind(row)]+" ", "+I ")+strings.Join(cells, "|"))
	}
	return rows
}

// tryPlan plans a block such as `Filter { ... }`, and returns its problems as text.
func tryPlan(t testing.TB, block string, input ...*table.Table) (connector.Transform, string) {
	t.Helper()
	problems := &diag.List{}
	doc := hocon.Parse("job.conf", []byte("transform {"+block+"}"), hocon.Options{}, problems)
	if doc.Root == nil {
		t.Fatal(problems.All())
	}
	value := doc.Root.Get("transform").Items[0]
	plugins := Plugins()
	config := plugins[slices.IndexFunc(plugins, func(p connector.TransformPlugin) bool { return p.Name == value.Get("plugin_name").Text })].New()
	var planned connector.Transform
	if option.Decode(value, option.Scope{Owner: "it", Problems: problems}, config, pluginName{}) {
		var err error
		if planned, err = config.Plan(input); err != nil {
			problems.Add(diag.From(err, diag.Internal))
		}
	}
	var text string
	for _, p := range problems.All() {
		text += fmt.Sprintf("%s %s; ", p.Code.ID, p.Message())
	}
	return planned, text
}

type pluginName struct{}

func (pluginName) Declare(s *option.Set) { s.Harmless("plugin_name", "") }

func mustPlan(t testing.TB, block string, input ...*table.Table) connector.Transform {
	t.Helper()
	planned, problems := tryPlan(t, block, input...)
	if problems != "" {
		t.Fatal(problems)
	}
	return planned
}

// pass returns what comes out of one lane. Lines has rows, changes, bad rows and any error.
func pass(tr connector.Transform, events ...table.Event) (out []table.Event, lines []string) {
	apply := tr.Open(func(row connector.BadRow) error {
		lines = append(lines, fmt.Sprintf("!%s %s at %s", diag.From(row.Err, diag.Internal).Code.ID, row.Column, row.Where))
		return nil
	})
	for _, e := range events {
		err := apply(e, func(e table.Event) error {
			if out = append(out, e); isBatch(e) {
				lines = append(lines, rowsOf(e.(*table.Batch))...)
			} else {
				lines = append(lines, fmt.Sprint(e.(*table.Change).Steps))
			}
			return nil
		})
		if err != nil {
			return out, append(lines, diag.From(err, diag.Internal).Code.ID+" "+err.Error())
		}
	}
	return out, lines
}

func isBatch(e table.Event) bool {
	_, ok := e.(*table.Batch)
	return ok
}
