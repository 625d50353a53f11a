package schema

import (
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// column is one entry of `columns`.
type column struct {
	set          *option.Set
	name         string
	typ          table.Type
	length       int64
	scale        int
	nullable     bool
	defaultValue *hocon.Value
	comment      string
}

func (c *column) Declare(s *option.Set) {
	c.set = s
	s.String(&c.name, "name", "The column's name.").Required()
	Type(s, &c.typ, "type", "The column's type. An object is a row.").Required()
	s.Int64(&c.length, "columnLength", "The length of a string or of bytes, for sinks that create tables.").Min(0)
	s.Int(&c.scale, "columnScale", "The fraction digits of a time or a float, or the dimension of a vector.").Min(0)
	s.Bool(&c.nullable, "nullable", "Whether a table made for the column allows nulls. Rows are not checked.").Default("true")
	s.Value(&c.defaultValue, "defaultValue", "any", "The column's default, for sinks that create tables.")
	s.String(&c.comment, "comment", "The column's comment.")
}

func (c *column) column() table.Column {
	out := table.Column{Name: c.name, Type: c.typ, NotNull: !c.nullable, Length: c.length, Comment: c.comment}
	if c.set.Has("columnScale") {
		out.Scale = new(c.scale)
	}
	if c.defaultValue != nil {
		out.Default = new(option.Text(c.defaultValue))
	}
	return out
}

type primaryKey struct {
	set     *option.Set
	name    string
	columns []*hocon.Value
}

func (k *primaryKey) Declare(s *option.Set) {
	k.set = s
	s.String(&k.name, "name", "The key's name.").Required()
	s.Func("columnNames", "list", "The key's columns, in order.", func(v *hocon.Value) (err error) {
		k.columns, err = option.Items(v)
		return err
	}).Required()
}

func (k *primaryKey) key() *table.Key {
	key := &table.Key{Name: k.name}
	for _, v := range k.columns {
		key.Columns = append(key.Columns, table.KeyColumn{Name: option.Text(v)})
	}
	return key
}

// ConstraintKind declares an option that says what a constraint is for.
func ConstraintKind(s *option.Set, into *table.ConstraintKind, name string) *option.Option {
	return option.Enum(s, into, name, "What the constraint is for.", table.IndexKey, table.UniqueKey, table.ForeignKey, table.VectorIndexKey)
}

// constraint is one entry of `constraintKeys`.
type constraint struct {
	set     *option.Set
	name    string
	kind    table.ConstraintKind
	columns []*constraintColumn
}

func (k *constraint) Declare(s *option.Set) {
	k.set = s
	s.String(&k.name, "constraintName", "The constraint's name.").Required()
	ConstraintKind(s, &k.kind, "constraintType").Required()
	option.Objects(s, &k.columns, "constraintColumns", "The constraint's columns, in order.").Required()
}

func (k *constraint) references() []*hocon.Value {
	names := make([]*hocon.Value, len(k.columns))
	for i, c := range k.columns {
		names[i] = c.name
	}
	return names
}

func (k *constraint) key() table.Key {
	key := table.Key{Name: k.name, Kind: k.kind}
	for _, c := range k.columns {
		key.Columns = append(key.Columns, table.KeyColumn{Name: option.Text(c.name), Descending: c.order == "DESC"})
	}
	return key
}

type constraintColumn struct {
	name  *hocon.Value
	order string
}

func (c *constraintColumn) Declare(s *option.Set) {
	s.Value(&c.name, "columnName", "string", "The column's name.").Required()
	option.Enum(s, &c.order, "sortType", "The column's order in the key.", "ASC", "DESC").Default("ASC")
}
