package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// fold lowers the case of a name as SQLite does, in ASCII alone.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

func (c *conn) CheckCreate(_ context.Context, t *table.Table) error {
	switch {
	case strings.HasPrefix(fold(t.ID.Name), "sqlite_"):
		return diag.TableMismatch.Errorf("SQLite keeps names like %q for itself", t.ID.Name).Fix("choose another `table`")
	case len(t.Columns) > lib.SQLITE_MAX_COLUMN:
		return diag.TableMismatch.Errorf("the table has %d columns, and SQLite takes %d", len(t.Columns), lib.SQLITE_MAX_COLUMN)
	}
	seen := map[string]string{}
	for _, name := range t.Names() {
		if other, ok := seen[fold(name)]; ok {
			return diag.TableMismatch.Errorf("SQLite ignores the case of names, so it cannot have both the columns %q and %q", other, name).Fix("rename one of them")
		}
		if seen[fold(name)] = name; strings.ContainsRune(name, 0) {
			return diag.TableMismatch.Errorf("the name of the column %q has a NUL character in it", name).Fix("rename it")
		}
	}
	return nil
}

// comment spells a comment, which SQLite keeps as part of the statement that it was in.
func comment(text string) string {
	if text == "" {
		return ""
	}
	return " /* " + strings.NewReplacer("*/", "* /", "\x00", " ").Replace(text) + " */"
}

func keyColumns(key *table.Key) string {
	parts := make([]string, len(key.Columns))
	for i, c := range key.Columns {
		if parts[i] = quote(c.Name); c.Descending {
			parts[i] += " DESC"
		}
	}
	return strings.Join(parts, ", ")
}

func (c *conn) Create(ctx context.Context, bare bool, tables ...*table.Table) error {
	return c.atomically(ctx, func() error {
		return dialect.EachTable(tables, func(t *table.Table) error { return c.create(ctx, t, bare) })
	})
}

// create makes the primary key even for a bare table, since SQLite cannot add one.
func (c *conn) create(ctx context.Context, t *table.Table, bare bool) error {
	var lines []string
	for _, column := range t.Columns {
		line := strings.TrimSpace(quote(column.Name) + " " + typeOf(t, column))
		if column.NotNull {
			line += " NOT NULL"
		}
		lines = append(lines, line+comment(column.Comment))
	}
	if t.PrimaryKey != nil {
		lines = append(lines, "PRIMARY KEY ("+keyColumns(t.PrimaryKey)+")")
	}
	err := c.exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s\n  %s\n)", c.Table(t.ID), comment(t.Comment), strings.Join(lines, ",\n  ")))
	if err != nil || bare {
		return err
	}
	return c.addIndexes(ctx, t)
}

func (c *conn) Complete(ctx context.Context, tables ...*table.Table) error {
	return c.atomically(ctx, func() error {
		return dialect.EachTable(tables, func(t *table.Table) error { return c.addIndexes(ctx, t) })
	})
}

func (c *conn) addIndexes(ctx context.Context, t *table.Table) error {
	if len(t.Constraints) == 0 {
		return nil
	}
	e, err := c.lookUp(ctx, t.ID)
	if err != nil || e == nil {
		return cmp.Or[error](err, diag.NoSuchTable.Errorf("the table %q is gone", t.ID.Name))
	}
	for _, key := range t.Constraints {
		verb, wanted := map[table.ConstraintKind]string{table.IndexKey: "INDEX", table.UniqueKey: "UNIQUE INDEX"}[key.Kind]
		if !wanted || slices.ContainsFunc(e.Constraints, func(k table.Key) bool { return k.Kind == key.Kind && slices.Equal(k.Columns, key.Columns) }) {
			continue
		}
		name, err := c.indexName(ctx, t, key)
		if err == nil {
			err = c.exec(ctx, fmt.Sprintf("CREATE %s main.%s ON %s (%s)", verb, quote(name), quote(t.ID.Name), keyColumns(&key)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// indexName returns a free name. Indexes and tables share theirs, so one that
// does not speak of its table could stand in the way of a later table.
func (c *conn) indexName(ctx context.Context, t *table.Table, key table.Key) (string, error) {
	base := cmp.Or(key.Name, strings.Join(key.Names(), "_")+"_idx")
	if t.Catalog != catalog && !strings.Contains(fold(base), fold(t.ID.Name)) || key.Name == "" || strings.HasPrefix(fold(base), "sqlite_") {
		base = t.ID.Name + "_" + base
	}
	for n, name := 2, base; ; n, name = n+1, fmt.Sprint(base, "_", n) {
		if taken, err := c.texts(ctx, "SELECT 1 FROM main.sqlite_schema WHERE name = ? COLLATE NOCASE", name); taken == nil {
			return name, err
		}
	}
}

func (c *conn) Drop(ctx context.Context, names []table.ID) error {
	return c.forEach(ctx, "DROP TABLE ", names)
}

func (c *conn) Truncate(ctx context.Context, names []table.ID) error {
	return c.forEach(ctx, "DELETE FROM ", names)
}

func (c *conn) forEach(ctx context.Context, verb string, names []table.ID) error {
	return c.withoutCascade(ctx, names, func() error {
		for _, name := range names {
			e, err := c.lookUp(ctx, name)
			if err == nil && e != nil {
				err = c.exec(ctx, verb+c.Table(name))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *conn) Swap(ctx context.Context, reloads []dialect.Reload) error {
	var targets []table.ID
	var sql strings.Builder
	for _, r := range reloads {
		target, aside := c.Table(r.Target), c.Table(r.Aside)
		if targets = append(targets, r.Target); r.Columns == nil {
			fmt.Fprintf(&sql, "DROP TABLE IF EXISTS %s; ALTER TABLE %s RENAME TO %s;", target, aside, quote(r.Target.Name))
		} else {
			fmt.Fprintf(&sql, "DELETE FROM %s; INSERT INTO %[1]s (%[3]s) SELECT %[3]s FROM %[2]s; DROP TABLE %[2]s;", target, aside, quoteAll(r.Columns))
		}
	}
	// Otherwise a rename checks every view, and fails on those of the table just dropped.
	return c.withoutCascade(ctx, targets, func() error { return c.exec(ctx, "PRAGMA legacy_alter_table = ON;"+sql.String()) })
}

// withoutCascade runs a change that empties tables, in one transaction. Where the
// URL has foreign keys enforced, they are checked at its end instead of acted on.
func (c *conn) withoutCascade(ctx context.Context, emptied []table.ID, change func() error) error {
	enforced, err := c.integer(ctx, "PRAGMA foreign_keys")
	if err == nil && enforced == 0 {
		return c.atomically(ctx, change)
	}
	if err = cmp.Or(err, c.exec(ctx, "PRAGMA foreign_keys = OFF")); err == nil {
		err = c.atomically(ctx, func() error {
			if err := change(); err != nil {
				return err
			}
			return c.checkReferences(ctx, emptied)
		})
	}
	return c.explain(cmp.Or(err, c.exec(context.WithoutCancel(ctx), "PRAGMA foreign_keys = ON")))
}

func (c *conn) checkReferences(ctx context.Context, changed []table.ID) error {
	for _, name := range changed {
		broken, err := c.texts(ctx, `SELECT "table", parent FROM pragma_foreign_key_check
			WHERE parent = ?1 COLLATE NOCASE OR "table" = ?1 COLLATE NOCASE LIMIT 1`, name.Name)
		if err != nil {
			return err
		}
		if broken != nil {
			return diag.StatementFailed.Errorf("rows of %q would refer to rows that %q does not have", broken[0][0], broken[0][1]).
				Fix("reload both tables in one sink, or take foreign_keys out of the URL")
		}
	}
	return nil
}
