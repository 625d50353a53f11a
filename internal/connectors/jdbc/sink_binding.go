package jdbc

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// binding joins the columns that arrive to those of a table as it exists.
type binding struct {
	*target
	into    *table.Table // the columns that are written, and the key
	columns []boundColumn
	places  []int // of those columns in the existing table
	keys    []int // the key's places in into
	atomic  bool
}

type boundColumn struct {
	from     int
	cast     cast.Func // nil if the types are the same
	required bool
	isKey    bool
	tests    []cellTest
}

// cellTest refuses a value that is not null.
type cellTest struct {
	test func(a arrow.Array, i int) error
	// screen, if set, is quicker, and holds only if all values of an array would pass.
	screen func(a arrow.Array) bool
}

func bind(t *target, existing *dialect.Description, conn dialect.Conn) (*binding, error) {
	b := &binding{target: t, into: &table.Table{ID: existing.ID, Catalog: existing.Catalog}, atomic: existing.Atomic}
	names := existing.Names()
	for i, c := range t.shape.Columns {
		place := matchName(c.Name, names)
		if place < 0 || slices.Contains(b.places, place) {
			return nil, diag.TableMismatch.Errorf("%s has no column for %q", t.name(), c.Name).
				Fix("add the column, or leave it out at the source").Suggest(c.Name, slices.DeleteFunc(names, func(n string) bool { return t.shape.Index(n) >= 0 }))
		}
		to := existing.Columns[place]
		if adapter, ok := conn.(dialect.Adapter); ok {
			to = adapter.Adapt(to, c)
		}
		bound := boundColumn{from: i, isKey: slices.Contains(t.key, i), tests: testsOf(to, conn)}
		if slices.Contains(existing.Generated, to.Name) && !bound.isKey {
			continue
		}
		bound.required = bound.isKey || to.NotNull && !slices.Contains(existing.Filled, to.Name)
		if !c.Type.Equal(to.Type) {
			var err error
			if bound.cast, err = cast.New(c.Type, to.Type); err != nil {
				return nil, diag.TableMismatch.Errorf("the column %q of %s is %s, and cannot hold %s", to.Name, t.name(), to.Native, c.Type).
					Fix("alter the column, or cast it at the source")
			}
		}
		if c.Nominal != nil && c.Nominal.Kind == table.Boolean && to.Type.Kind == table.Boolean {
			bound.cast = narrowing(bound.cast)
		}
		b.columns, b.places, b.into.Columns = append(b.columns, bound), append(b.places, place), append(b.into.Columns, to)
	}
	for _, from := range t.key {
		i := slices.IndexFunc(b.columns, func(c boundColumn) bool { return c.from == from })
		if b.keys = append(b.keys, i); b.into.PrimaryKey == nil {
			b.into.PrimaryKey = &table.Key{}
		}
		b.into.PrimaryKey.Columns = append(b.into.PrimaryKey.Columns, table.KeyColumn{Name: b.into.Columns[i].Name})
	}
	return b, nil
}

// narrowing gives the remedy when a number that is nominally a boolean is not one.
func narrowing(toBoolean cast.Func) cast.Func {
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		if err := toBoolean(into, a, i); err != nil {
			return diag.BadValue.Errorf("%w", err).Fix("set int_type_narrowing = false at the source, and make the column a number")
		}
		return nil
	}
}

// testsOf returns the tests that keep a database from cutting or rounding a value.
func testsOf(c table.Column, conn dialect.Conn) (tests []cellTest) {
	refuse := func(a arrow.Array, i int, format string, limit int64) error {
		value := scalar.Quote(scalar.AppendText(nil, c.Type, a, i))
		return diag.RowRefused.Errorf(format, value, limit, c.Native).Fix("widen the column, or mend the value")
	}
	switch kind := c.Type.Kind; {
	case kind == table.String && c.Length > 0:
		tests = append(tests, cellTest{test: func(a arrow.Array, i int) error {
			if v := a.(*array.String).Value(i); int64(len(v)) > c.Length && int64(utf8.RuneCountInString(v)) > c.Length {
				return refuse(a, i, "%s is longer than the %d characters of %s", c.Length)
			}
			return nil
		}})
	case kind == table.Bytes && c.Length > 0:
		tests = append(tests, cellTest{test: func(a arrow.Array, i int) error {
			if int64(a.(*array.Binary).ValueLen(i)) > c.Length {
				return refuse(a, i, "%s is longer than the %d bytes of %s", c.Length)
			}
			return nil
		}})
	case (kind == table.Time || kind == table.Timestamp || kind == table.TimestampTZ) && c.Scale != nil && *c.Scale < 9:
		step := int64(math.Pow10(9 - *c.Scale))
		tests = append(tests, cellTest{
			test: func(a arrow.Array, i int) error {
				if nanosOf(a, i)%step != 0 {
					return refuse(a, i, "%s has more than the %d fraction digits of %s", int64(*c.Scale))
				}
				return nil
			},
			screen: func(a arrow.Array) bool {
				return kind != table.Time && !slices.ContainsFunc(table.DateTimes(a), func(v table.DateTime) bool { return v.Nanos%int32(step) != 0 })
			},
		})
	}
	if guard := (cellTest{test: conn.Guard(c)}); guard.test != nil {
		if screener, ok := conn.(dialect.Screener); ok {
			guard.screen = screener.Screen(c)
		}
		tests = append(tests, guard)
	}
	return tests
}

func nanosOf(a arrow.Array, i int) int64 {
	if times, ok := a.(*array.Time64); ok {
		return int64(times.Value(i))
	}
	return int64(table.DateTimes(a)[i].Nanos)
}

// fault is why a row cannot be written.
type fault struct {
	column string
	err    error
}

// convert returns the rows in the target's types, and the first fault of each row
// that the target could not hold exactly. Columns that need no cast are shared.
func (b *binding) convert(in *table.Batch) (*table.Batch, map[int]fault) {
	out, faults := &table.Batch{Table: b.into, Rows: in.Rows, Kinds: in.Kinds}, map[int]fault{}
	for i, c := range b.columns {
		to, values := b.into.Columns[i], in.Columns[c.from]
		refuse := func(row int, err error) {
			// Of a row that is to be removed, only the key matters.
			if _, known := faults[row]; !known && (c.isKey || b.key == nil || !removes(in.Kind(row))) {
				faults[row] = fault{b.from.Columns[c.from].Name, err}
			}
		}
		if c.cast != nil {
			converted := table.NewColumnBuilder(to.Type)
			for row := range in.Rows {
				if err := c.cast(converted, values, row); err != nil {
					refuse(row, err)
					converted.AppendNull()
				}
			}
			values = converted.Finish()
		}
		if out.Columns = append(out.Columns, values); in.Unchanged != nil {
			out.Unchanged = append(out.Unchanged, in.Unchanged[c.from])
		}
		hasNulls := values.NullN() > 0
		tests := slices.DeleteFunc(slices.Clone(c.tests), func(t cellTest) bool { return t.screen != nil && t.screen(values) })
		if len(tests) == 0 && (!c.required || !hasNulls) {
			continue
		}
		for row := range in.Rows {
			if !c.isKey && b.key != nil && removes(in.Kind(row)) {
				continue
			}
			if hasNulls && table.IsNull(values, row) {
				if c.required && (c.isKey || !in.IsUnchanged(c.from, row)) {
					refuse(row, diag.RowRefused.Errorf("null is not allowed").Fix("give the row a value, or let the column be null and no part of the key"))
				}
				continue
			}
			for _, t := range tests {
				if err := t.test(values, row); err != nil {
					refuse(row, err)
				}
			}
		}
	}
	return out, faults
}

func removes(kind table.RowKind) bool { return kind == table.Delete || kind == table.UpdateBefore }

// reread describes the written columns under the names that they arrive by.
func (b *binding) reread() targetRead {
	as := &table.Table{ID: b.from.ID, Catalog: b.into.Catalog, Columns: slices.Clone(b.into.Columns)}
	for i, c := range b.columns {
		as.Columns[i].Name = b.from.Columns[c.from].Name
	}
	if b.keys != nil {
		as.PrimaryKey = &table.Key{}
		for _, i := range b.keys {
			as.PrimaryKey.Columns = append(as.PrimaryKey.Columns, table.KeyColumn{Name: as.Columns[i].Name})
		}
	}
	return targetRead{name: b.into.ID, columns: b.into.Names(), as: as}
}
