// Package transform holds the transforms, and the core that each is built on.
//
// A transform is written as a [Rule]: its options for one table. Binding a rule to
// a table gives a [Binding], which says where each output column comes from. From
// that the core derives the rest: which rule each table of a stream gets, what is
// needed of the input, and what becomes of unchanged cells and schema changes.
package transform

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Rule is a transform's options for one table.
type Rule interface {
	option.Declarer
	// Bind fits the rule to a table. It is called while planning, and again by any
	// lane that meets another version of the table, so it must not change the rule.
	// Problems are returned, with their place, and not reported through the options.
	Bind(in *table.Table) (*Binding, error)
}

// Vetter is a [Rule] that asks more of a planned table than of its later versions.
type Vetter interface {
	Vet(in *table.Table) error
}

// Binding is a rule fitted to one version of one table. Lanes share it.
type Binding struct {
	// Out is the table that comes out, or nil if it vanishes with its rows.
	Out *table.Table
	// Origins has an entry for each column of Out.
	Origins []Origin
	// Side is another table that rows may be sent to. Each is made of a whole input row.
	Side *table.Table
	// Decides lists the input columns that decide which rows come out, or how many.
	Decides []int
	// Checks lists input columns that are looked at only to fail a row.
	Checks []int
	// Meta lists the metadata that is read.
	Meta []table.MetaKey
	// Adds and Spares amend the need of each used column, for a rule that changes or
	// drops row kinds.
	Adds, Spares connector.Need
	// KeepsRows is set if the rule lets no row be deleted, so that a truncate vanishes too.
	KeepsRows bool
	// Inserts is set if only inserts come out, and Labels if a column tells each row's kind.
	Inserts, Labels bool
	// Open returns the function that one lane passes its batches through. It is nil if
	// every row passes and every origin is [Same].
	Open func(reject Reject) Apply
}

// Reject takes an input row that a rule fails on. If it returns nil, the rule goes on
// without the row.
type Reject = func(connector.BadRow) error

// Apply passes on what becomes of one batch: none, one or several.
type Apply func(in *table.Batch, emit Emit) error

// Emit takes a batch of [Binding.Out] or [Binding.Side]. It may have no rows.
type Emit func(*table.Batch) error

// Origin says where an output column comes from.
type Origin struct {
	// From lists the input columns that it is made of, each once.
	From []int
	// Same is set if it is the one input column, untouched.
	Same bool
	// Total is set if computing it never fails, so that its inputs are needed only if it is.
	Total bool
}

// Same is the origin of a column that passes through.
func Same(column int) Origin { return Origin{From: []int{column}, Same: true, Total: true} }

// Pass returns a binding that changes nothing, for a rule to amend.
func Pass(in *table.Table) *Binding {
	origins := make([]Origin, len(in.Columns))
	for i := range origins {
		origins[i] = Same(i)
	}
	return &Binding{Out: in, Origins: origins}
}

// Project returns a binding to a table of these columns. A key survives only if all
// its names do, and is no longer known to be unique if one holds other values.
func Project(in *table.Table, columns []table.Column, origins []Origin) *Binding {
	out := *in
	out.Columns, out.PrimaryKey, out.Constraints = columns, nil, nil
	carry := func(key table.Key) (table.Key, bool) {
		for _, name := range key.Names() {
			i := out.Index(name)
			if i < 0 {
				return key, false
			}
			key.Enforced = key.Enforced && origins[i].Same && in.Columns[origins[i].From[0]].Name == name
		}
		return key, true
	}
	if in.PrimaryKey != nil {
		if key, ok := carry(*in.PrimaryKey); ok {
			out.PrimaryKey = &key
		}
	}
	for _, key := range in.Constraints {
		if key, ok := carry(key); ok {
			out.Constraints = append(out.Constraints, key)
		}
	}
	return &Binding{Out: &out, Origins: origins}
}

// Assemble returns the batch of Out that has a row for each row of in. Computed holds,
// at its place in Out, each column that is not [Same]. Row kinds and metadata carry
// over, and a cell that is made of an unchanged cell is itself unchanged.
func (b *Binding) Assemble(in *table.Batch, computed []arrow.Array) *table.Batch {
	out := &table.Batch{Table: b.Out, Rows: in.Rows, Kinds: in.Kinds, Meta: in.Meta, Columns: make([]arrow.Array, len(b.Origins))}
	for i, origin := range b.Origins {
		marks := Unchanged(in, origin.From)
		switch {
		case origin.Same:
			out.Columns[i] = in.Columns[origin.From[0]]
		case marks == nil:
			out.Columns[i] = computed[i]
		default:
			out.Columns[i] = blank(b.Out.Columns[i].Type, computed[i], marks)
		}
		if marks != nil {
			if out.Unchanged == nil {
				out.Unchanged = make([][]bool, len(b.Origins))
			}
			out.Unchanged[i] = marks
		}
	}
	return out
}

// Unchanged marks the rows in which any of these columns is unchanged, or returns nil.
func Unchanged(b *table.Batch, columns []int) []bool {
	if b.Unchanged == nil {
		return nil
	}
	var all []bool
	for _, c := range columns {
		switch marks := b.Unchanged[c]; {
		case all == nil:
			all = marks
		case marks != nil:
			all = slices.Clone(all)
			for row, marked := range marks {
				all[row] = all[row] || marked
			}
		}
	}
	return all
}

// blank returns the column with its marked cells null.
func blank(t table.Type, values arrow.Array, marks []bool) arrow.Array {
	out := table.NewColumnBuilder(t)
	for row, marked := range marks {
		if marked {
			out.AppendNull()
		} else {
			out.AppendFrom(values, row)
		}
	}
	return out.FinishLast()
}

// Find returns the place of a column that the job file names at pos.
func Find(in *table.Table, name string, pos diag.Pos) (int, error) {
	if i := in.Index(name); i >= 0 {
		return i, nil
	}
	return 0, diag.NoInputColumn.Errorf("the table %s has no column %q", in.ID, name).At(pos).
		Fix("its columns are %q", in.Names()).Suggest(name, in.Names())
}
