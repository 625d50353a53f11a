package jdbc

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// keyNames returns the key as the arriving table spells it.
func (t *target) keyNames() (names []string) {
	for _, i := range t.key {
		names = append(names, t.from.Columns[i].Name)
	}
	return names
}

// ownKey returns the columns by which a table tells its rows apart, if it has any.
func ownKey(t *table.Table) []string {
	names := t.PrimaryKey.Names()
	// A unique key that allows nulls does not.
	nullable := func(c table.KeyColumn) bool { return t.Index(c.Name) < 0 || !t.Columns[t.Index(c.Name)].NotNull }
	for _, k := range t.Constraints {
		if names == nil && k.Kind == table.UniqueKey && (!k.Enforced || !slices.ContainsFunc(k.Columns, nullable)) {
			names = k.Names()
		}
	}
	return names
}

// chooseKey takes the job's key, or else the arriving table's.
func (t *target) chooseKey() bool {
	c, names := t.config, t.config.keys
	if len(names) == 1 && option.IsTablePlaceholder(strings.Trim(names[0], "${}")) && t.from.Index(names[0]) < 0 {
		names = nil // the table has no such key
	}
	if !c.options.Has("primary_keys") {
		names = ownKey(t.from)
	}
	for _, name := range names {
		i := matchName(name, t.from.Names())
		if i < 0 {
			c.options.Report("primary_keys", diag.BadOption.Errorf("primary_keys: the table %s has no column %q", t.from.ID, name).Suggest(name, t.from.Names()))
			return false
		}
		if !slices.Contains(t.key, i) {
			t.key = append(t.key, i)
		}
	}
	return true
}

// copyKeys gives the shape the chosen key and the arriving table's indexes.
func (t *target) copyKeys() {
	t.distinct = t.key == nil
	keyNames := t.keyNames()
	if t.key != nil {
		t.shape.PrimaryKey = &table.Key{}
		for _, i := range t.key {
			t.shape.PrimaryKey.Columns = append(t.shape.PrimaryKey.Columns, table.KeyColumn{Name: t.shape.Columns[i].Name})
		}
	}
	if k := t.from.PrimaryKey; k != nil && sameNames(k.Names(), keyNames) {
		t.distinct = k.Enforced
	}
	trusted := true
	for _, k := range t.from.Constraints {
		switch {
		case k.Kind == table.UniqueKey && sameNames(k.Names(), keyNames):
			t.distinct = t.distinct || k.Enforced
		case k.Kind == table.UniqueKey || k.Kind == table.IndexKey:
			trusted = trusted && (k.Enforced || k.Kind == table.IndexKey)
			// The parts of a snapshot are of different moments, and no log tells when
			// the source gives up a constraint. So only the source enforces it.
			if t.evolves {
				k.Kind = table.IndexKey
			}
			k.Columns = slices.Clone(k.Columns)
			for i := range k.Columns {
				k.Columns[i].Name = t.config.nameCase.apply(k.Columns[i].Name)
			}
			t.shape.Constraints = append(t.shape.Constraints, k)
		}
	}
	t.distinct = t.distinct && trusted
}

// constrained reports whether a table has a unique constraint on just the key.
func (t *target) constrained(existing *table.Table) bool {
	var names []string
	for _, i := range t.key {
		if at := matchName(t.shape.Columns[i].Name, existing.Names()); at >= 0 {
			names = append(names, existing.Columns[at].Name)
		}
	}
	covers := func(k table.Key) bool { return k.Kind == table.UniqueKey && sameNames(k.Names(), names) }
	return len(names) == len(t.key) && (sameNames(existing.PrimaryKey.Names(), names) || slices.ContainsFunc(existing.Constraints, covers))
}

func sameNames(a, b []string) bool {
	return len(a) > 0 && len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool { return !slices.Contains(b, name) })
}

// matchName finds a name exactly, or else in another case if only one fits.
func matchName(name string, names []string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	folds := func(other string) bool { return strings.EqualFold(other, name) }
	if i := slices.IndexFunc(names, folds); i >= 0 && !slices.ContainsFunc(names[i+1:], folds) {
		return i
	}
	return -1
}
