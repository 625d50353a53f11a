package dialect

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/table"
)

// Alterer lets a table follow a log of changes.
type Alterer interface {
	// Alter changes columns, all at once or not at all. It is called in a transaction,
	// which it commits if the database cannot alter a table inside one.
	Alter(ctx context.Context, a Alteration) error
	// Linked reports whether a table has a trigger, or is at either end of a foreign key.
	Linked(ctx context.Context, name table.ID) (bool, error)
}

// Alteration is what is to become of a table's columns.
type Alteration struct {
	Existing *table.Table
	// Shape is the table as [Definer.Create] would be given it afterwards.
	Shape   *table.Table
	Drop    []string
	Columns []ColumnChange
}

// ColumnChange makes one column of [Alteration.Shape]. A column that exists takes
// that name, and loses its NOT NULL if the shape has none, but never gains one.
type ColumnChange struct {
	From string // a column that exists, or empty to add one
	To   int
	// Retype converts its values, as the database does, to the shape's type.
	Retype bool
	// Default, if set, is one value in the shape's type, for the rows that are there
	// when the column is added.
	Default arrow.Array
}

// Old returns the existing column that a change starts from.
func (a Alteration) Old(c ColumnChange) table.Column {
	return a.Existing.Columns[a.Existing.Index(c.From)]
}
