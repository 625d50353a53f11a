package dialect

import (
	"context"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// The tables that sinks keep for themselves are the markers, and those loaded aside.
const (
	MarkerTable = "culvert_markers"
	AsideInfix  = "_culvert_"
)

// IsOwn reports whether a table has such a name. No pattern of a source matches it.
func IsOwn(id table.ID) bool {
	lower := strings.ToLower(id.Name)
	return lower == MarkerTable || strings.Contains(lower, AsideInfix)
}

// BulkDescriber is a [Conn] that describes many tables faster together than one by one.
type BulkDescriber interface {
	DescribeAll(ctx context.Context, names []table.ID) ([]*Description, error)
}

// DescribeAll returns what [Catalog.Describe] would for each name. A nil catalog is
// that of a database which does not exist.
func DescribeAll(ctx context.Context, c Catalog, names []table.ID) ([]*Description, error) {
	if bulk, ok := c.(BulkDescriber); ok {
		return bulk.DescribeAll(ctx, names)
	}
	all := make([]*Description, len(names))
	for i := 0; c != nil && i < len(names); i++ {
		var err error
		if all[i], err = c.Describe(ctx, names[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// EachTable does something to one table after another, until it fails.
func EachTable(tables []*table.Table, do func(*table.Table) error) error {
	for _, t := range tables {
		if err := do(t); err != nil {
			return err
		}
	}
	return nil
}

// IDs returns the names of tables.
func IDs(tables []*table.Table) []table.ID {
	ids := make([]table.ID, len(tables))
	for i, t := range tables {
		ids[i] = t.ID
	}
	return ids
}
