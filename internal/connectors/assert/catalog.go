package assert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// catalogRule says what a table's schema must be.
type catalogRule struct {
	set         *option.Set
	identifier  *identifierRule
	primaryKey  *primaryKeyRule
	constraints []*constraintRule
	columns     []*columnRule
}

func (r *catalogRule) Declare(s *option.Set) {
	r.set = s
	option.Object(s, &r.identifier, "table_identifier_rule", "The table's catalog and id.")
	option.Object(s, &r.primaryKey, "primary_key_rule", "The primary key.")
	option.Objects(s, &r.constraints, "constraint_key_rule", "All the constraints, in any order.")
	option.Objects(s, &r.columns, "column_rule", "All the columns, in order.")
	s.Harmless("table_path", "The rule applies to the table of the entry that holds it.")
}

// check reports each way in which t differs.
func (r *catalogRule) check(t *table.Table) {
	if id := r.identifier; id != nil {
		if id.set.Has("catalog_name") {
			expect(t, id.set, "catalog_name", "the catalog", strconv.Quote(t.Catalog), strconv.Quote(id.catalog))
		}
		if id.set.Has("table") {
			expect(t, id.set, "table", "the id", strconv.Quote(t.ID.String()), strconv.Quote(id.table))
		}
	}
	if r.primaryKey != nil {
		r.primaryKey.check(t)
	}
	if len(r.constraints) > 0 {
		wanted := make([]table.Key, len(r.constraints))
		for i, c := range r.constraints {
			wanted[i] = c.key()
		}
		expect(t, r.set, "constraint_key_rule", "the set of constraints", keysText(t.Constraints), keysText(wanted))
	}
	if len(r.columns) > 0 && len(r.columns) != len(t.Columns) {
		expect(t, r.set, "column_rule", "the number of columns", strconv.Itoa(len(t.Columns)), strconv.Itoa(len(r.columns)))
		return
	}
	for i, c := range r.columns {
		c.check(t, i)
	}
}

// expect reports a difference, at the option that says what is wanted.
func expect(t *table.Table, s *option.Set, name, what, have, want string) {
	if have != want {
		s.Report(name, codeAssertionFailed.Errorf("table %s: %s is %s, but the rule says %s", t.ID, what, have, want))
	}
}

type identifierRule struct {
	set            *option.Set
	catalog, table string
}

func (r *identifierRule) Declare(s *option.Set) {
	r.set = s
	s.String(&r.catalog, "catalog_name", "The kind of system that the table comes from, such as `FakeSource`.")
	s.String(&r.table, "table", "The table's id.")
}

type primaryKeyRule struct {
	set     *option.Set
	name    string
	columns []string
}

func (r *primaryKeyRule) Declare(s *option.Set) {
	r.set = s
	s.String(&r.name, "primary_key_name", "The key's name.")
	s.Strings(&r.columns, "primary_key_columns", "The key's columns, in any order.")
}

func (r *primaryKeyRule) check(t *table.Table) {
	if t.PrimaryKey == nil {
		r.set.Report("primary_key_name", codeAssertionFailed.Errorf("table %s has no primary key", t.ID))
		return
	}
	if r.set.Has("primary_key_name") {
		expect(t, r.set, "primary_key_name", "the primary key's name", strconv.Quote(t.PrimaryKey.Name), strconv.Quote(r.name))
	}
	if len(r.columns) > 0 {
		expect(t, r.set, "primary_key_columns", "the primary key", fmt.Sprintf("%q", asSet(t.PrimaryKey.Names())), fmt.Sprintf("%q", asSet(r.columns)))
	}
}

type constraintRule struct {
	name    string
	kind    table.ConstraintKind
	columns []*keyColumnRule
}

func (r *constraintRule) Declare(s *option.Set) {
	s.String(&r.name, "constraint_key_name", "The constraint's name.").Required()
	schema.ConstraintKind(s, &r.kind, "constraint_key_type").Required()
	option.Objects(s, &r.columns, "constraint_key_columns", "The constraint's columns, in order.").Required()
}

func (r *constraintRule) key() table.Key {
	key := table.Key{Name: r.name, Kind: r.kind}
	for _, c := range r.columns {
		key.Columns = append(key.Columns, table.KeyColumn{Name: c.name, Descending: c.order == "DESC"})
	}
	return key
}

type keyColumnRule struct{ name, order string }

func (r *keyColumnRule) Declare(s *option.Set) {
	s.String(&r.name, "constraint_key_column_name", "The column's name.").Required()
	option.Enum(s, &r.order, "constraint_key_sort_type", "The column's order in the key.", "ASC", "DESC").Default("ASC")
}

// keysText describes constraints in a way that does not depend on their order.
func keysText(keys []table.Key) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		columns := make([]string, len(key.Columns))
		for n, c := range key.Columns {
			if columns[n] = strconv.Quote(c.Name); c.Descending {
				columns[n] += " DESC"
			}
		}
		texts[i] = fmt.Sprintf("%s %q (%s)", key.Kind, key.Name, strings.Join(columns, ", "))
	}
	slices.Sort(texts)
	return "[" + strings.Join(texts, ", ") + "]"
}

type columnRule struct {
	set          *option.Set
	name         string
	typ          table.Type
	length       int64
	nullable     bool
	defaultValue string
	comment      string
}

func (r *columnRule) Declare(s *option.Set) {
	r.set = s
	s.String(&r.name, "name", "The column's name.").Required()
	schema.Type(s, &r.typ, "type", "The column's type.").Required()
	s.Int64(&r.length, "column_length", "The column's length, or 0 if it has none.").Default("0")
	s.Bool(&r.nullable, "nullable", "Whether the column allows nulls.").Default("true")
	s.String(&r.defaultValue, "default_value", "The column's default. Without it the column must have none.")
	s.String(&r.comment, "comment", "The column's comment. Without it the column must have none.")
}

func (r *columnRule) check(t *table.Table, i int) {
	c := t.Columns[i]
	if c.Name != r.name {
		expect(t, r.set, "name", fmt.Sprintf("column %d", i+1), strconv.Quote(c.Name), strconv.Quote(r.name))
		return
	}
	attribute := func(name, have, want string) {
		expect(t, r.set, name, fmt.Sprintf("%s of column %q", name, c.Name), have, want)
	}
	haveDefault, wantDefault := "none", "none"
	if c.Default != nil {
		haveDefault = strconv.Quote(*c.Default)
	}
	if r.set.Has("default_value") {
		wantDefault = strconv.Quote(r.defaultValue)
	}
	attribute("type", c.Type.String(), r.typ.String())
	attribute("column_length", strconv.FormatInt(c.Length, 10), strconv.FormatInt(r.length, 10))
	attribute("nullable", strconv.FormatBool(!c.NotNull), strconv.FormatBool(r.nullable))
	attribute("default_value", haveDefault, wantDefault)
	attribute("comment", strconv.Quote(c.Comment), strconv.Quote(r.comment))
}
