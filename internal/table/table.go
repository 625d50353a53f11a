package table

import (
	"slices"
	"strings"
)

// ID names a table. Database and Schema may be empty.
type ID struct {
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Name     string `json:"name"`
}

// DefaultID is the id of a table that nothing names.
var DefaultID = ID{Database: "default", Schema: "default", Name: "default"}

// ParseID reads "t", "db.t" or "db.schema.t". With schemaFirst, two parts mean
// "schema.t". It fails on an empty part or on more than three.
func ParseID(text string, schemaFirst bool) (ID, bool) {
	parts := strings.Split(text, ".")
	switch {
	case len(parts) > 3 || slices.Contains(parts, ""):
		return ID{}, false
	case len(parts) == 1:
		return ID{Name: parts[0]}, true
	case len(parts) == 3:
		return ID{Database: parts[0], Schema: parts[1], Name: parts[2]}, true
	case schemaFirst:
		return ID{Schema: parts[0], Name: parts[1]}, true
	}
	return ID{Database: parts[0], Name: parts[1]}, true
}

// String joins the parts that are present with dots.
func (id ID) String() string {
	parts := []string{id.Database, id.Schema, id.Name}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), ".")
}

// Column describes one column. All but the name and type is metadata for sinks
// that create tables; it is not enforced on rows.
type Column struct {
	Name    string  `json:"name"`
	Type    Type    `json:"type"`
	NotNull bool    `json:"not_null,omitempty"`
	Length  int64   `json:"length,omitempty"`  // the most characters of a string, or bytes of bytes; 0 if unknown
	Scale   *int    `json:"scale,omitempty"`   // fraction digits of a time or a float, or a vector's dimension
	Default *string `json:"default,omitempty"` // as text; JSON for a nested value
	Comment string  `json:"comment,omitempty"`
	// Native is the source's own type text, in the dialect of Table.Catalog, so
	// that a copy between two systems of one kind can keep it.
	Native string `json:"native,omitempty"`
	// Nominal is set on a [String] column that carries the source's own text for
	// values of another type, such as a number of any size. Systems of another
	// kind take the column as that type.
	Nominal *Type `json:"nominal,omitempty"`
	// SinkType is the type that the job asks a sink to create it with, in the sink's dialect.
	SinkType string `json:"sink_type,omitempty"`
}

// ConstraintKind says what a [Key] is for.
type ConstraintKind string

// The constraint kinds.
const (
	IndexKey       ConstraintKind = "INDEX_KEY"
	UniqueKey      ConstraintKind = "UNIQUE_KEY"
	ForeignKey     ConstraintKind = "FOREIGN_KEY"
	VectorIndexKey ConstraintKind = "VECTOR_INDEX_KEY"
)

// Key is a primary key, or with a Kind another constraint.
type Key struct {
	Name    string         `json:"name,omitempty"`
	Kind    ConstraintKind `json:"kind,omitempty"`
	Columns []KeyColumn    `json:"columns"`
	// Enforced is set if the source is known to hold no two rows with one value.
	Enforced bool `json:"enforced,omitempty"`
}

// KeyColumn is one part of a [Key].
type KeyColumn struct {
	Name       string `json:"name"`
	Descending bool   `json:"descending,omitempty"`
}

// Names returns the key's column names, or nil for a nil key.
func (k *Key) Names() []string {
	if k == nil {
		return nil
	}
	names := make([]string, len(k.Columns))
	for i, c := range k.Columns {
		names[i] = c.Name
	}
	return names
}

// Table is a table's identity and schema. It is never changed once batches
// point to it: a schema change makes a new one.
type Table struct {
	ID          ID       `json:"id"`
	Catalog     string   `json:"catalog,omitempty"` // the kind of system it comes from, such as "FakeSource"
	Columns     []Column `json:"columns"`
	PrimaryKey  *Key     `json:"primary_key,omitempty"`
	Constraints []Key    `json:"constraints,omitempty"`
	Comment     string   `json:"comment,omitempty"`
}

// Names returns the column names in order.
func (t *Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// Index returns the place of the column with exactly this name, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// FirstUniqueKey returns the first unique constraint, or nil.
func (t *Table) FirstUniqueKey() *Key {
	for i := range t.Constraints {
		if t.Constraints[i].Kind == UniqueKey {
			return &t.Constraints[i]
		}
	}
	return nil
}

// RowType returns the columns as one row type.
func (t *Table) RowType() Type {
	fields := make([]Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = Field{Name: c.Name, Type: c.Type}
	}
	return RowOf(fields...)
}

// Select returns the table with only these columns, in this order. A key that
// loses a column is dropped.
func (t *Table) Select(columns []int) *Table {
	out := *t
	out.Columns = make([]Column, len(columns))
	for i, c := range columns {
		out.Columns[i] = t.Columns[c]
	}
	broken := func(k Key) bool {
		return slices.ContainsFunc(k.Columns, func(c KeyColumn) bool { return out.Index(c.Name) < 0 })
	}
	if t.PrimaryKey != nil && broken(*t.PrimaryKey) {
		out.PrimaryKey = nil
	}
	out.Constraints = slices.DeleteFunc(slices.Clone(t.Constraints), broken)
	return &out
}
