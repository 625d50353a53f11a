// Package schema reads the `schema` block that sources share, and the types and
// literal values that job files write.
package schema

import (
	"cmp"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Config is a `schema` block. Declare it with [option.Object]; one that decodes
// without error is valid.
type Config struct {
	set         *option.Set
	fields      []table.Field
	columns     []*column
	primaryKey  *primaryKey
	constraints []*constraint
	name        string
	schemaFirst bool
	comment     string
	id          table.ID
}

// Declare implements [option.Declarer].
func (c *Config) Declare(s *option.Set) {
	c.set = s
	s.Func("fields", "map", "The columns in order, as `name = type`. An object in place of a type is a row.", c.decodeFields)
	option.Objects(s, &c.columns, "columns", "The columns in order, with more than a name and a type. Use it in place of `fields`.")
	option.Object(s, &c.primaryKey, "primaryKey", "The primary key.")
	option.Objects(s, &c.constraints, "constraintKeys", "Unique keys and indexes.")
	s.String(&c.name, "table", "The table's id: `t`, `db.t` or `db.schema.t`. Without it the id is `plugin_output`, or else `default.default.default`.")
	s.Bool(&c.schemaFirst, "schema_first", "Read a two-part `table` as `schema.t`.").Default("false")
	s.String(&c.comment, "comment", "The table's comment.")
	s.Check(c.checkID)
	s.Check(c.checkColumns)
}

// Table returns the table that the block declares. It may have no columns, as
// does that of a nil block.
func (c *Config) Table(defaultID table.ID, catalog string) *table.Table {
	if c == nil {
		return &table.Table{ID: defaultID, Catalog: catalog}
	}
	t := &table.Table{ID: cmp.Or(c.id, defaultID), Catalog: catalog, Comment: c.comment}
	for _, f := range c.fields {
		t.Columns = append(t.Columns, table.Column{Name: f.Name, Type: f.Type})
	}
	for _, column := range c.columns {
		t.Columns = append(t.Columns, column.column())
	}
	if c.primaryKey != nil {
		t.PrimaryKey = c.primaryKey.key()
	}
	for _, constraint := range c.constraints {
		t.Constraints = append(t.Constraints, constraint.key())
	}
	return t
}

// Default returns the `defaultValue` of the table's column i as it was written, or nil.
func (c *Config) Default(i int) *hocon.Value {
	if len(c.columns) == 0 {
		return nil
	}
	return c.columns[i].defaultValue
}

func (c *Config) decodeFields(v *hocon.Value) error {
	if v.Kind == hocon.String && strings.HasPrefix(strings.TrimSpace(v.Text), "{") {
		var err error
		if v, err = hocon.ParseObject(v.Text, v.Pos); err != nil {
			return err
		}
	}
	if v.Kind != hocon.Object {
		return diag.BadOption.Errorf("expected an object, not %s", v.Kind).
			Fix("write fields { id = int, name = string }; a list of objects belongs under columns")
	}
	c.fields = typeParser{report: func(e *diag.Error) { c.set.Report("fields", e) }}.fields(v)
	return nil
}

func (c *Config) checkID() {
	if c.name == "" {
		return
	}
	var ok bool
	if c.id, ok = table.ParseID(c.name, c.schemaFirst); !ok {
		c.set.Report("table", diag.BadSchema.Errorf("%.200q is not a table id", c.name).Fix("write t, db.t or db.schema.t"))
	}
}

func (c *Config) checkColumns() {
	if c.set.Has("fields") && c.set.Has("columns") {
		c.set.Report("columns", diag.BadSchema.Errorf("the schema has both fields and columns").Fix("keep one of them"))
		return
	}
	declared := map[string]bool{}
	for _, f := range c.fields {
		declared[f.Name] = true
	}
	for _, column := range c.columns {
		if declared[column.name] {
			column.set.Report("name", diag.BadSchema.Errorf("the column %q is declared twice", column.name).Fix("rename or remove one"))
		}
		declared[column.name] = true
	}
	if c.primaryKey != nil {
		c.checkKey(declared, c.primaryKey.set, "columnNames", c.primaryKey.columns)
	}
	for _, constraint := range c.constraints {
		c.checkKey(declared, constraint.set, "constraintColumns", constraint.references())
	}
}

// checkKey checks the column names that a key's option holds.
func (c *Config) checkKey(declared map[string]bool, key *option.Set, name string, columns []*hocon.Value) {
	if len(columns) == 0 {
		key.Report(name, diag.BadSchema.Errorf("the key has no columns").Fix("name its columns, or remove the key"))
	}
	seen := map[string]bool{}
	for _, v := range columns {
		column := option.Text(v)
		switch {
		case seen[column]:
			key.Report(name, diag.BadSchema.Errorf("the key names the column %q twice", column).At(v.Pos).Fix("remove one"))
		// A schema without columns leaves them to the source, such as a Parquet file.
		case !declared[column] && len(declared) > 0:
			key.Report(name, diag.BadSchema.Errorf("the key names the column %q, which the schema lacks", column).At(v.Pos).
				Fix("declare that column, or name one that is declared").Suggest(column, c.Table(table.DefaultID, "").Names()))
		}
		seen[column] = true
	}
}
