package split

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// Key is what rows are cut by: orderable columns, usually those that lead an index.
type Key struct {
	Columns []table.Column
	// Unique is set if the columns are those of a primary or unique key.
	Unique bool
}

// Identifies reports whether every row has a value of the key to itself.
func (k Key) Identifies() bool {
	return k.Unique && !slices.ContainsFunc(k.Columns, func(c table.Column) bool { return !c.NotNull })
}

// Keys returns what the indexes of a table offer, the best first: the primary key,
// keys that identify each row, other unique keys, and plain indexes.
func Keys(syntax dialect.Syntax, t *table.Table) []Key {
	var primary, identifying, unique, plain []Key
	if t.PrimaryKey != nil {
		if key := leading(syntax, t, *t.PrimaryKey, true); key.Columns != nil {
			primary = append(primary, key)
		}
	}
	for _, index := range t.Constraints {
		switch key := leading(syntax, t, index, index.Kind == table.UniqueKey); {
		case key.Columns == nil:
		case key.Identifies():
			identifying = append(identifying, key)
		case key.Unique:
			unique = append(unique, key)
		case index.Kind == table.UniqueKey || index.Kind == table.IndexKey:
			plain = append(plain, key)
		}
	}
	return slices.Concat(primary, identifying, unique, plain)
}

// leading returns as much of an index as one scan of it gives in order.
func leading(syntax dialect.Syntax, t *table.Table, index table.Key, unique bool) (key Key) {
	for _, part := range index.Columns {
		at := t.Index(part.Name)
		if at < 0 || !syntax.Orderable(t.Columns[at]) || part.Descending != index.Columns[0].Descending {
			return key
		}
		key.Columns = append(key.Columns, t.Columns[at])
	}
	key.Unique = unique
	return key
}

// whole reports whether the key is one column of whole numbers.
func (k Key) whole() bool {
	if len(k.Columns) != 1 {
		return false
	}
	t := k.Columns[0].Type
	return t.Kind >= table.TinyInt && t.Kind <= table.BigInt || t.Kind == table.Decimal && t.Scale == 0
}
