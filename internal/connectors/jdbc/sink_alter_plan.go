package jdbc

import (
	"log/slog"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/table"
)

// alterPlan is what a table as it exists needs to take one version of the arriving
// table. It may be ahead in some columns: it was created from the newest version, or
// someone has altered it.
type alterPlan struct {
	*target
	dialect.Alteration
	log *slog.Logger
	// merges are renames whose new column is there already.
	merges []struct{ from, to string }
	// fills are the defaults of added columns that are there already, one cell each.
	fills []*table.Batch
}

func newAlterPlan(t *target, existing *table.Table, log *slog.Logger) *alterPlan {
	shape := *t.shape
	shape.ID, shape.Columns, shape.Constraints = existing.ID, slices.Clone(shape.Columns), slices.Clone(shape.Constraints)
	return &alterPlan{target: t, Alteration: dialect.Alteration{Existing: existing, Shape: &shape}, log: log}
}

// find returns the target's name for a column of the source, or nothing.
func (p *alterPlan) find(name string) string {
	if i := matchName(p.config.nameCase.apply(name), p.Existing.Names()); i >= 0 {
		return p.Existing.Columns[i].Name
	}
	return ""
}

// follow plans a change, whose After is the target's version.
func (p *alterPlan) follow(c *table.Change) error {
	origins, retyped := map[string]string{}, map[string]bool{}
	var leaving []string // the target's columns whose names come free
	for _, s := range c.Steps {
		switch old := p.find(s.From); {
		case s.Action == table.AddColumn:
			origins[s.To] = ""
		case s.Action == table.RetypeColumn:
			retyped[s.To] = true
		case s.Action == table.RenameColumn:
			origins[s.To], leaving = s.From, append(leaving, old)
		case s.Action != table.DropColumn || old == "":
		case p.shared:
			p.relax(old)
		default:
			p.Drop, leaving = append(p.Drop, old), append(leaving, old)
		}
	}
	for i, column := range c.After.Columns {
		origin, named := origins[column.Name]
		if !named {
			origin = column.Name
		}
		there := p.find(column.Name)
		if slices.Contains(leaving, there) && !p.shared {
			there = ""
		}
		was := c.Before.Index(origin)
		if was < 0 {
			p.add(i, there, c.Truncates())
			continue
		}
		from, err := p.carrier(origin, column.Name, there)
		if err != nil {
			return err
		}
		p.change(i, from, there, c.Before.Columns[was], named || retyped[column.Name])
	}
	return nil
}

// carrier returns the target's column that is to hold the values of a column of the source.
func (p *alterPlan) carrier(origin, name, there string) (string, error) {
	old := p.find(origin)
	switch {
	case old == "" && there == "":
		return "", diag.TableMismatch.Errorf("it has no column for %q", origin).Fix("add the column, and resume the job")
	case old == "" || old == there:
		return there, nil
	case p.shared && there == "":
		return "", diag.SchemaChangeRefused.Errorf("other tables share it, and may still write the column %q", old).
			Fix("add the column %q to it, copy the values there, and resume the job", p.config.nameCase.apply(name))
	case p.shared:
		p.relax(old)
		return there, nil
	case there != "":
		p.merges, p.Drop = append(p.merges, struct{ from, to string }{old, there}), append(p.Drop, old)
		return there, nil
	}
	return old, nil
}

// change plans a column that stays.
func (p *alterPlan) change(i int, from, there string, was table.Column, named bool) {
	to, now := &p.Shape.Columns[i], p.Existing.Columns[p.Existing.Index(from)]
	if from == there {
		p.respell(to, from)
	}
	retype := named && !sameType(was, *to)
	if retype && p.shared && !widens(now, *to) {
		retype = false
		p.log.Warn("a column that several tables share keeps its type, and refuses values that do not fit", "table", p.name(), "column", from)
	}
	if relax := was.NotNull && !to.NotNull && now.NotNull; retype || relax || to.Name != from {
		to.NotNull = to.NotNull || !was.NotNull // then it is the target's own
		p.Columns = append(p.Columns, dialect.ColumnChange{From: from, To: i, Retype: retype})
	}
}

// respell gives a column of the shape the name that the target has for it, in another case.
func (p *alterPlan) respell(column *table.Column, name string) {
	respelled := func(k table.Key) table.Key {
		k.Columns = slices.Clone(k.Columns)
		if part := slices.Index(k.Names(), column.Name); part >= 0 {
			k.Columns[part].Name = name
		}
		return k
	}
	if p.Shape.PrimaryKey != nil {
		p.Shape.PrimaryKey = new(respelled(*p.Shape.PrimaryKey))
	}
	for i, k := range p.Shape.Constraints {
		p.Shape.Constraints[i] = respelled(k)
	}
	column.Name = name
}

func (p *alterPlan) add(i int, there string, emptied bool) {
	column := &p.Shape.Columns[i]
	value := defaultOf(*column)
	if value == nil && !emptied && (column.Default != nil || column.NotNull) {
		diag.Log(p.log, diag.TableMismatch.Warnf("the log does not tell what older rows of %s hold in the new column %q, so in %s they hold null", p.from.ID, column.Name, p.name()).
			Fix("if the table had rows, resume the job with --resnapshot %s", p.from.ID))
	}
	switch {
	case there == "":
		column.NotNull = column.NotNull && value != nil
		p.Columns = append(p.Columns, dialect.ColumnChange{To: i, Default: value})
	case value != nil && !p.shared:
		as := &table.Table{Columns: []table.Column{{Name: there, Type: column.Type}}}
		p.fills = append(p.fills, &table.Batch{Table: as, Rows: 1, Columns: []arrow.Array{value}})
	}
}

// relax lets rows leave out a column of the target.
func (p *alterPlan) relax(name string) {
	if old := p.Existing.Columns[p.Existing.Index(name)]; old.NotNull && p.Shape.Index(name) < 0 && !slices.Contains(p.Existing.PrimaryKey.Names(), name) {
		p.Columns = append(p.Columns, dialect.ColumnChange{From: name, To: len(p.Shape.Columns)})
		p.Shape.Columns = append(p.Shape.Columns, table.Column{Name: name, Type: old.Type})
	}
}

// rewind makes room for rows that are older than the target, as when a new job starts
// early in the log: it adds the columns that have gone since, and lets those that
// have come be null. The changes that follow in the log undo it.
func (p *alterPlan) rewind(newest *table.Table) {
	if slices.ContainsFunc(newest.Columns, func(c table.Column) bool { return p.find(c.Name) == "" }) {
		return
	}
	for i, c := range p.shape.Columns {
		if p.find(c.Name) == "" {
			p.Shape.Columns[i].NotNull = false
			p.Columns = append(p.Columns, dialect.ColumnChange{To: i})
		}
	}
	for _, c := range newest.Columns {
		if matchName(c.Name, p.shape.Names()) < 0 {
			p.relax(p.find(c.Name))
		}
	}
}

// defaultOf returns a column's default as one cell, or nil if it has none that is a value.
func defaultOf(c table.Column) arrow.Array {
	parse, err := cast.New(table.Of(table.String), c.Type)
	if c.Default == nil || err != nil {
		return nil
	}
	text, value := table.NewColumnBuilder(table.Of(table.String)), table.NewColumnBuilder(c.Type)
	if c.Type.Kind == table.Bytes {
		value.AppendString(*c.Default)
	} else if text.AppendString(*c.Default); parse(value, text.Finish(), 0) != nil {
		return nil
	}
	if cell := value.Finish(); !table.IsNull(cell, 0) {
		return cell
	}
	return nil
}

func sameColumn(a, b table.Column) bool {
	return a.Name == b.Name && a.NotNull == b.NotNull && sameType(a, b)
}

func sameType(a, b table.Column) bool {
	return a.Type.Equal(b.Type) && a.Native == b.Native && a.Length == b.Length &&
		(a.Scale == nil) == (b.Scale == nil) && (a.Scale == nil || *a.Scale == *b.Scale)
}

// widens reports whether a column's new type is known to hold every value of its old one.
func widens(old, to table.Column) bool {
	a, b := old.Type, to.Type
	rank := func(t table.Type) int {
		return slices.Index([]table.Kind{table.TinyInt, table.SmallInt, table.Int, table.BigInt}, t.Kind)
	}
	switch {
	case rank(a) >= 0:
		return rank(b) > rank(a)
	case a.Kind == table.Float:
		return b.Kind == table.Double
	case a.Kind != b.Kind || to.Nominal != nil:
		return false
	case a.Kind == table.Decimal:
		return b.Scale >= a.Scale && b.Precision-b.Scale >= a.Precision-a.Scale
	case a.Kind == table.String || a.Kind == table.Bytes:
		return old.Length > 0 && (to.Length == 0 || to.Length > old.Length)
	}
	return old.Scale != nil && to.Scale != nil && *to.Scale > *old.Scale
}
