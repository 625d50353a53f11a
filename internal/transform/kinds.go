package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// The names of the row kinds, by kind.
var (
	shortKinds = []string{"+I", "-U", "+U", "-D"}
	longKinds  = []string{table.Insert.String(), table.UpdateBefore.String(), table.UpdateAfter.String(), table.Delete.String()}
)

type filterRowKind struct{ include, exclude []table.RowKind }

func (f *filterRowKind) Declare(s *option.Set) {
	declareKinds(s, &f.include, "include_kinds", "The kinds to keep: `INSERT`, `UPDATE_BEFORE`, `UPDATE_AFTER`, `DELETE`.")
	declareKinds(s, &f.exclude, "exclude_kinds", "The kinds to drop, if there is no `include_kinds`.")
	s.Check(func() {
		if f.include == nil && f.exclude == nil {
			s.Report("include_kinds", diag.MissingOption.Errorf("FilterRowKind needs a kind in include_kinds or exclude_kinds").
				Fix("list some of %s", strings.Join(longKinds, ", ")))
		}
	})
}

func declareKinds(s *option.Set, into *[]table.RowKind, name, help string) {
	s.Func(name, "list", help, func(v *hocon.Value) error {
		items, err := option.Items(v)
		for _, item := range items {
			kind := slices.Index(longKinds, strings.ToUpper(item.Text))
			if kind < 0 {
				return diag.BadOption.Errorf("%q is not a row kind", option.Text(item)).At(item.Pos).
					Fix("use %s", strings.Join(longKinds, ", ")).Suggest(item.Text, longKinds)
			}
			*into = append(*into, table.RowKind(kind))
		}
		return err
	})
}

func (f *filterRowKind) passes(kind table.RowKind) bool {
	if f.include != nil {
		return slices.Contains(f.include, kind)
	}
	return !slices.Contains(f.exclude, kind)
}

func (f *filterRowKind) Bind(in *table.Table) (*Binding, error) {
	b := Pass(in)
	b.KeepsRows = !f.passes(table.Delete)
	b.Inserts = b.KeepsRows && !f.passes(table.UpdateBefore) && !f.passes(table.UpdateAfter)
	if b.KeepsRows && !f.passes(table.UpdateBefore) {
		b.Spares |= connector.Old
	}
	if !f.passes(table.UpdateAfter) {
		b.Spares |= connector.New
	}
	b.Open = func(Reject) Apply {
		var kept []int32
		return func(in *table.Batch, emit Emit) error {
			kept = kept[:0]
			for row := range in.Rows {
				if f.passes(in.Kind(row)) {
					kept = append(kept, int32(row))
				}
			}
			return emit(keep(in, kept))
		}
	}
	return b, nil
}

type kindForm string

const (
	shortForm kindForm = "SHORT"
	fullForm  kindForm = "FULL"
)

type rowKindExtractor struct {
	name    string
	form    kindForm
	options *option.Set
}

func (r *rowKindExtractor) Declare(s *option.Set) {
	r.options = s
	s.String(&r.name, "custom_field_name", "The name of the new column.").Default("row_kind")
	option.Enum(s, &r.form, "transform_type", "Whether it holds `+I`, `-U`, `+U` and `-D`, or the long names.", shortForm, fullForm).Default(string(shortForm))
}

func (r *rowKindExtractor) Bind(in *table.Table) (*Binding, error) {
	column := table.Column{Name: r.name, Type: table.Of(table.String), NotNull: true, Length: int64(len(table.UpdateBefore.String()))}
	b, err := appendColumns(unenforced(in), []table.Column{column}, r.options.Pos("custom_field_name"))
	if err != nil {
		return nil, err
	}
	names := shortKinds
	if r.form == fullForm {
		names = longKinds
	}
	b.Adds, b.KeepsRows, b.Inserts = connector.Whole, true, true
	b.Open = func(Reject) Apply {
		return func(in *table.Batch, emit Emit) error {
			out := b.Assemble(in, append(slices.Clip(in.Columns), kindNames(in, names)))
			out.Kinds = nil
			return emit(out)
		}
	}
	return b, nil
}

// appendColumns binds to the input followed by columns that are made of none of its own.
func appendColumns(in *table.Table, columns []table.Column, pos diag.Pos) (*Binding, error) {
	additions := make([]addition, len(columns))
	for i, c := range columns {
		if in.Index(c.Name) >= 0 {
			return nil, clash(in, c.Name, pos)
		}
		additions[i] = addition{c, Origin{Total: true}}
	}
	b, _, err := extend(in, additions, pos)
	return b, err
}

func kindNames(in *table.Batch, names []string) arrow.Array {
	b := table.NewColumnBuilder(table.Of(table.String))
	for row := range in.Rows {
		b.AppendString(names[in.Kind(row)])
	}
	return b.FinishLast()
}
