package transform

import (
	"regexp"
	"slices"
	"sync"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// The rules here only choose, name or describe columns, and so copy no data.

type filter struct {
	include, exclude []string
	options          *option.Set
}

func (f *filter) Declare(s *option.Set) {
	f.options = s
	s.Strings(&f.include, "include_fields", "The columns to keep, in this order.").Alias("fields")
	s.Strings(&f.exclude, "exclude_fields", "The columns to drop. The others keep their order.")
	s.Check(func() {
		switch include, exclude := s.Has("include_fields"), s.Has("exclude_fields"); {
		case include && exclude:
			s.Report("exclude_fields", diag.BadOption.Errorf("Filter has both include_fields and exclude_fields").Fix("keep one of them"))
		case !include && !exclude:
			s.Report("include_fields", diag.MissingOption.Errorf("Filter needs include_fields or exclude_fields").Fix("list the columns to keep, or those to drop"))
		}
	})
}

// Vet refuses a misspelt exclusion. Later, the source is free to drop that column.
func (f *filter) Vet(in *table.Table) error {
	for _, name := range f.exclude {
		if _, err := Find(in, name, f.options.Pos("exclude_fields")); err != nil {
			return err
		}
	}
	return nil
}

func (f *filter) Bind(in *table.Table) (*Binding, error) {
	names, pos := f.include, f.options.Pos("include_fields")
	if f.options.Has("exclude_fields") {
		names = slices.DeleteFunc(in.Names(), func(name string) bool { return slices.Contains(f.exclude, name) })
		pos = f.options.Pos("exclude_fields")
	}
	mapping := make([]option.Entry, len(names))
	for i, name := range names {
		mapping[i] = option.Entry{Key: name, Value: name}
	}
	return mapColumns(in, mapping, pos)
}

// mapColumns binds to the input columns that the keys name, under the names in the values.
func mapColumns(in *table.Table, mapping []option.Entry, pos diag.Pos) (*Binding, error) {
	if len(mapping) == 0 {
		return nil, diag.BadOption.Errorf("no column of %s would be left", in.ID).At(pos).Fix("keep at least one")
	}
	columns, origins := make([]table.Column, len(mapping)), make([]Origin, len(mapping))
	for i, m := range mapping {
		from, err := Find(in, m.Key, pos)
		if err != nil {
			return nil, err
		}
		columns[i], origins[i] = in.Columns[from], Same(from)
		columns[i].Name = m.Value
	}
	b := Project(in, columns, origins)
	return b, distinct(b.Out, pos)
}

type fieldMapper struct {
	mapping []option.Entry
	options *option.Set
}

func (m *fieldMapper) Declare(s *option.Set) {
	m.options = s
	s.Map(&m.mapping, "field_mapper", "Input name = output name, in the order wanted. Other columns are dropped.").Required()
}

func (m *fieldMapper) Bind(in *table.Table) (*Binding, error) {
	return mapColumns(in, m.mapping, m.options.Pos("field_mapper"))
}

type copier struct {
	fields   []option.Entry
	from, to string
	pos      diag.Pos
}

func (c *copier) Declare(s *option.Set) {
	s.Map(&c.fields, "fields", "New name = the column to copy.")
	s.String(&c.from, "src_field", "One column to copy, if there is no `fields`.")
	s.String(&c.to, "dest_field", "The name of its copy.")
	s.Check(func() {
		switch c.pos = s.Pos("fields"); {
		case s.Has("fields"):
		case c.from == "" || c.to == "":
			s.Report("fields", diag.MissingOption.Errorf("Copy needs fields, or both src_field and dest_field").Fix("add fields { new_name = old_name }"))
		default:
			c.fields, c.pos = []option.Entry{{Key: c.to, Value: c.from}}, s.Pos("src_field")
		}
	})
}

func (c *copier) Bind(in *table.Table) (*Binding, error) {
	copies := make([]addition, len(c.fields))
	for i, f := range c.fields {
		from, err := Find(in, f.Value, c.pos)
		if err != nil {
			return nil, err
		}
		copies[i] = addition{in.Columns[from], Same(from)}
		copies[i].Name = f.Key
	}
	b, _, err := extend(in, copies, c.pos)
	return b, err
}

type defineSinkType struct{ columns []*sinkType }

type sinkType struct {
	column, text string
	options      *option.Set
}

func (d *defineSinkType) Declare(s *option.Set) {
	option.Objects(s, &d.columns, "columns", "The columns whose types to set.").Required()
}

// typeText is words, quoted names and bracketed lists: nothing that could end a column's
// definition in the statement that it is put into.
var typeText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*[\pL"](?:[\pL\d_ ."\[\]]|\((?:[\pL\d_ ,+]|-\d|'[^'\\]*')*\))*$`)
})

func (t *sinkType) Declare(s *option.Set) {
	t.options = s
	s.String(&t.column, "column", "The column's name.").Required()
	s.String(&t.text, "type", "Its type, as the sink's database spells it.").Required()
	s.Check(func() {
		if !typeText().MatchString(t.text) {
			s.Report("type", diag.BadOption.Errorf("type: %q is not the name of a type", t.text).Fix("write one such as varchar(20) or numeric(12, 2)"))
		}
	})
}

func (d *defineSinkType) Bind(in *table.Table) (*Binding, error) {
	out := *in
	out.Columns = slices.Clone(in.Columns)
	for _, c := range d.columns {
		i, err := Find(in, c.column, c.options.Pos("column"))
		if err != nil {
			return nil, err
		}
		out.Columns[i].SinkType = c.text
	}
	return Pass(&out), nil
}
