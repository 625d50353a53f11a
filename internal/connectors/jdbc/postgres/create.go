package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	longestName = 63 // bytes
	maxColumns  = 1600
	renameFix   = "rename it: a table with the sink's `table`, a column with AS in the source's `query`"
)

// clip cuts a name to at most n bytes, between characters.
func clip(name string, n int) string { return strings.ToValidUTF8(name[:min(n, len(name))], "") }

func checkName(kind, name string) error {
	switch {
	case len(name) > longestName:
		return diag.TableMismatch.Errorf("the %s name %q has %d bytes, and PostgreSQL would cut it to %d", kind, name, len(name), longestName).Fix(renameFix)
	case strings.Contains(name, "\x00"):
		return diag.TableMismatch.Errorf("the %s name %q holds a NUL character", kind, name).Fix(renameFix)
	}
	return nil
}

func (c *conn) CheckCreate(_ context.Context, t *table.Table) error {
	if len(t.Columns) > maxColumns {
		return diag.TableMismatch.Errorf("%s has %d columns, and PostgreSQL takes %d", t.ID, len(t.Columns), maxColumns)
	}
	seen := map[string]string{}
	for _, name := range t.Names() {
		kept := clip(name, longestName)
		if other, taken := seen[kept]; taken {
			return diag.TableMismatch.Errorf("the columns %q and %q of %s would have the same name in PostgreSQL, which keeps %d bytes", other, name, t.ID, longestName).Fix(renameFix)
		}
		seen[kept] = name
	}
	err := cmp.Or(checkName("schema", t.ID.Schema), checkName("table", t.ID.Name))
	for _, name := range t.Names() {
		if slices.Contains([]string{"", "ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}, name) {
			return diag.TableMismatch.Errorf("%s has a column %q, a name that PostgreSQL does not allow", t.ID, name).Fix(renameFix)
		}
		err = cmp.Or(err, checkName("column", name))
	}
	return err
}

func (c *conn) Create(ctx context.Context, bare bool, tables ...*table.Table) error {
	names, all := c.newNamer(tables), make([]definition, len(tables))
	for i, t := range tables {
		if err := c.CheckCreate(ctx, t); err != nil {
			return err
		}
		types, err := c.columnTypes(ctx, t)
		var indexes []string
		if err == nil && !bare {
			indexes, err = names.missingIndexes(ctx, t, &table.Table{})
		}
		if err != nil {
			return err
		}
		sql := strings.Join(append(createTable(t, types), indexes...), "; ")
		all[i] = func(ctx context.Context, c *conn, prefix string) error {
			err := c.run(ctx, prefix+sql)
			if hasState(err, uniqueViolation) { // two sessions derived one name for their tables' array types
				err = c.run(ctx, prefix+sql)
			}
			return err
		}
	}
	return c.define(ctx, all)
}

func createTable(t *table.Table, types []string) []string {
	name, columns := qualified(t.ID), make([]string, len(t.Columns))
	var after []string
	comment := func(on, text string) {
		if text != "" {
			after = append(after, "COMMENT ON "+on+" IS "+literal(strings.ReplaceAll(text, "\x00", " ")))
		}
	}
	comment("TABLE "+name, t.Comment)
	for i, column := range t.Columns {
		if columns[i] = quote(column.Name) + " " + types[i]; column.NotNull || slices.Contains(t.PrimaryKey.Names(), column.Name) {
			columns[i] += " NOT NULL"
		}
		comment("COLUMN "+name+"."+quote(column.Name), column.Comment)
	}
	return append([]string{fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(columns, ", "))}, after...)
}

// columnTypes keeps each native type that this database has. In place of one that it
// lacks, a domain gets its base type if the engine has that, and all else gets text.
func (c *conn) columnTypes(ctx context.Context, t *table.Table) ([]string, error) {
	types := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		types[i] = cmp.Or(column.SinkType, typeFor(column))
		if t.Catalog != catalog || column.Native == "" || column.SinkType != "" {
			continue
		}
		switch known, err := c.hasType(ctx, column.Native); {
		case err != nil:
			return nil, err
		case known:
			types[i] = column.Native
		case types[i] == "text" && strings.HasSuffix(column.Native, "[]"):
			types[i] = "text[]"
		}
	}
	return types, nil
}

// hasType asks each time about a type that is missing, since it may be created at any moment.
func (c *conn) hasType(ctx context.Context, native string) (bool, error) {
	if c.types[native] {
		return true, nil
	}
	rows, err := c.query(ctx, "SELECT 1 FROM pg_type WHERE oid = to_regtype($1) AND typtype <> 'p'", native)
	c.types[native] = len(rows) > 0
	return len(rows) > 0, err
}
