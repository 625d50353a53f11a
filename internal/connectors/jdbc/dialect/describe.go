package dialect

import (
	"context"

	"github.com/culvert-sync/culvert/internal/table"
)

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
