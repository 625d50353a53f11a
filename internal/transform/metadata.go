package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// The keys that every row has, beside those that a source may give it.
const (
	databaseKey = "Database"
	tableKey    = "Table"
	rowKindKey  = "RowKind"
)

type metadata struct {
	fields  []option.Entry
	options *option.Set
}

func (m *metadata) Declare(s *option.Set) {
	m.options = s
	keys := []string{databaseKey, tableKey, rowKindKey}
	for _, key := range table.MetaKeys {
		keys = append(keys, string(key))
	}
	s.Map(&m.fields, "metadata_fields", "Key = the name of a new column. The keys are `"+strings.Join(keys, "`, `")+"`.").Required()
	s.Check(func() {
		for _, f := range m.fields {
			if !slices.Contains(keys, f.Key) {
				s.Report("metadata_fields", diag.BadOption.Errorf("metadata_fields: there is no metadata called %q", f.Key).
					Fix("use one of %s", strings.Join(keys, ", ")).Suggest(f.Key, keys))
			}
		}
	})
}

func (m *metadata) Bind(in *table.Table) (*Binding, error) {
	var read []table.MetaKey
	columns := make([]table.Column, len(m.fields))
	for i, f := range m.fields {
		columns[i] = table.Column{Name: f.Value, Type: table.Of(table.String)}
		if key := table.MetaKey(f.Key); slices.Contains(table.MetaKeys, key) {
			columns[i].Type, read = key.Type(), append(read, key)
		}
	}
	b, err := appendColumns(in, columns, m.options.Pos("metadata_fields"))
	if err != nil {
		return nil, err
	}
	b.Meta, b.Labels = read, slices.ContainsFunc(m.fields, func(f option.Entry) bool { return f.Key == rowKindKey })
	b.Open = func(Reject) Apply {
		return func(in *table.Batch, emit Emit) error {
			computed := slices.Clip(in.Columns)
			for _, f := range m.fields {
				computed = append(computed, metadataOf(in, f.Key))
			}
			return emit(b.Assemble(in, computed))
		}
	}
	return b, nil
}

func metadataOf(in *table.Batch, name string) arrow.Array {
	switch name {
	case databaseKey:
		return repeated(in.Table.ID.Database, in.Rows)
	case tableKey:
		return repeated(in.Table.ID.Name, in.Rows)
	case rowKindKey:
		return kindNames(in, shortKinds)
	}
	key := table.MetaKey(name)
	if values := in.Meta[key]; values != nil {
		return values
	}
	return table.Nulls(key.Type(), in.Rows)
}

// repeated returns a column of one text, or of nulls if that is empty.
func repeated(text string, rows int) arrow.Array {
	if text == "" {
		return table.Nulls(table.Of(table.String), rows)
	}
	b := table.NewColumnBuilder(table.Of(table.String))
	for range rows {
		b.AppendString(text)
	}
	return b.FinishLast()
}
