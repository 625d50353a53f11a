package transform

import (
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

const errorTableOption = "row_error_handle_way.error_table"

type dataValidator struct {
	fields     []*fieldRules
	way        errorWay
	errorTable string
}

func (v *dataValidator) Declare(s *option.Set) {
	option.Objects(s, &v.fields, "field_rules", "The rules, by column.").Required()
	option.Enum(s, &v.way, "row_error_handle_way", "Whether a row that breaks a rule fails, is dropped, or goes to the error table.", failWay, skipWay, routeWay).Default(string(failWay))
	s.String(&v.errorTable, errorTableOption, "The id of the error table. A bare name takes the input's database and schema.")
	s.Check(func() {
		if _, sound := table.ParseID(v.errorTable, false); v.way == routeWay && v.errorTable == "" {
			s.Report("row_error_handle_way", diag.MissingOption.Warnf("there is no error table, so rows that break a rule are dropped").Fix("set %s", errorTableOption))
		} else if v.way == routeWay && !sound {
			s.Report(errorTableOption, diag.BadOption.Errorf("%q is not the id of a table", v.errorTable).Fix("write table, database.table or database.schema.table"))
		}
	})
}

// fieldRules has one rule in its own keys, or a list of them.
type fieldRules struct {
	name    string
	own     check
	checks  []*check
	options *option.Set
}

func (f *fieldRules) Declare(s *option.Set) {
	f.options = s
	s.String(&f.name, "field_name", "The column to test.").Required()
	option.Objects(s, &f.checks, "rules", "Several rules for it, each with the options below.")
	if s.Unless("rules", &f.own) {
		s.Check(func() { f.checks = append(f.checks, &f.own) })
	}
}

func (v *dataValidator) Vet(in *table.Table) error {
	for _, f := range v.fields {
		if in.Index(f.name) < 0 {
			f.options.Report("field_name", diag.NoInputColumn.Warnf("the table %s has no column %q, so its rules test nothing", in.ID, f.name).Suggest(f.name, in.Names()))
		}
	}
	return nil
}

// boundCheck is a rule at work on a column, in one lane.
type boundCheck struct {
	*check
	column int
	texts  texter
}

func (v *dataValidator) Bind(in *table.Table) (*Binding, error) {
	b := Pass(in)
	var checks []boundCheck
	for _, f := range v.fields {
		if column := in.Index(f.name); column >= 0 {
			b.Checks = append(b.Checks, column)
			for _, c := range f.checks {
				checks = append(checks, boundCheck{check: c, column: column, texts: texter{of: in.Columns[column].Type}})
			}
		}
	}
	if v.way != failWay {
		b.Decides = b.Checks
	}
	if id, ok := table.ParseID(v.errorTable, false); ok && v.way == routeWay {
		if id.Database == "" {
			id.Database, id.Schema = in.ID.Database, in.ID.Schema
		}
		b.Side = errorTable(id, in.Catalog)
	}
	b.Open = func(reject Reject) Apply {
		return (&validation{way: v.way, side: b.Side, reject: reject, checks: append([]boundCheck(nil), checks...)}).apply
	}
	return b, nil
}

func errorTable(id table.ID, catalog string) *table.Table {
	t := &table.Table{ID: id, Catalog: catalog}
	for _, name := range []string{"source_table_id", "source_table_path", "original_data", "validation_errors"} {
		t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.String)})
	}
	t.Columns = append(t.Columns, table.Column{Name: "create_time", Type: table.Of(table.Timestamp)})
	return t
}

// validation is a validator in one lane.
type validation struct {
	way    errorWay
	side   *table.Table
	reject Reject
	checks []boundCheck
	kept   []int32
	broken []*boundCheck // by the current row
}

func (v *validation) apply(in *table.Batch, emit Emit) error {
	var routed []*table.ColumnBuilder
	v.kept = v.kept[:0]
	for row := range in.Rows {
		column, err := v.test(in, row)
		switch {
		case err != nil:
		case len(v.broken) == 0:
			v.kept = append(v.kept, int32(row))
		case v.way == failWay:
			column, err = in.Table.Columns[v.broken[0].column].Name, v.failure(in, row)
		case v.side != nil:
			routed = v.route(routed, in, row)
		}
		if err != nil {
			if err := v.reject(connector.BadRowOf(in, row, column, err)); err != nil {
				return err
			}
		}
	}
	if err := emit(keep(in, v.kept)); err != nil || routed == nil {
		return err
	}
	out := &table.Batch{Table: v.side, Rows: routed[0].Len()}
	for _, column := range routed {
		out.Columns = append(out.Columns, column.FinishLast())
	}
	return emit(out)
}

// test notes the rules that a row breaks. An unchanged cell breaks none.
func (v *validation) test(in *table.Batch, row int) (column string, _ error) {
	v.broken = v.broken[:0]
	for i := range v.checks {
		c := &v.checks[i]
		if in.IsUnchanged(c.column, row) {
			continue
		}
		holds, err := c.holds(in.Columns[c.column], row, &c.texts)
		if err != nil {
			return in.Table.Columns[c.column].Name, err
		}
		if !holds {
			v.broken = append(v.broken, c)
		}
	}
	return "", nil
}

func (v *validation) failure(in *table.Batch, row int) error {
	var text string
	for i, c := range v.broken {
		column, shown := in.Table.Columns[c.column], "null"
		if values := in.Columns[c.column]; !table.IsNull(values, row) {
			shown = scalar.Quote([]byte(c.texts.text(values, row)))
		}
		if i > 0 {
			text += "; "
		}
		text += column.Name + " is " + shown + ": " + c.message
	}
	return diag.RowInvalid.Errorf("%s", text).Fix("correct the row, or set row_error_handle_way to SKIP or ROUTE_TO_TABLE")
}

// route appends a row of the error table to its columns, which it makes if they are nil.
func (v *validation) route(into []*table.ColumnBuilder, in *table.Batch, row int) []*table.ColumnBuilder {
	for _, c := range v.side.Columns[len(into):] {
		into = append(into, table.NewColumnBuilder(c.Type))
	}
	data := []byte{'{'}
	for i, c := range in.Table.Columns {
		data = append(jsonl.AppendString(data, []byte(c.Name)), ':')
		data = append(jsonl.AppendValue(data, c.Type, in.Columns[i], row), ',')
	}
	failures := []byte{'['}
	for _, c := range v.broken {
		failures = jsonl.AppendString(append(failures, `{"field_name":`...), []byte(in.Table.Columns[c.column].Name))
		failures = append(jsonl.AppendString(append(failures, `,"error_message":`...), []byte(c.message)), "},"...)
	}
	data[len(data)-1], failures[len(failures)-1] = '}', ']'
	now, id := table.DateTimeOf(time.Now().Truncate(time.Millisecond)), in.Table.ID.String()
	into[0].AppendString(id)
	into[1].AppendString(id)
	into[2].AppendBytes(data)
	into[3].AppendBytes(failures)
	into[4].AppendDateTime(table.DateTime{Seconds: now.Seconds + int64(now.Offset), Nanos: now.Nanos})
	return into
}
