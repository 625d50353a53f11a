package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func (c *conn) Linked(ctx context.Context, name table.ID) (bool, error) {
	rows, err := c.texts(ctx, `SELECT 1 FROM main.sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE
		UNION SELECT 1 FROM main.sqlite_schema s, pragma_foreign_key_list(s.name, 'main') k
		WHERE s.type = 'table' AND s.sql LIKE '%references%' AND ?1 COLLATE NOCASE IN (s.name, k."table")`, name.Name)
	return rows != nil, c.explain(err)
}

func (c *conn) Alter(ctx context.Context, a dialect.Alteration) error {
	return c.atomically(ctx, func() error {
		head := "ALTER TABLE " + c.Table(a.Existing.ID) + " "
		for _, name := range a.Drop {
			if _, err := c.dropColumn(ctx, a.Existing.ID, name); err != nil {
				return err
			}
		}
		// Renamed columns pass through a name of ours, since one may take another's.
		var away, back, adds string
		for n, change := range a.Columns {
			to := a.Shape.Columns[change.To]
			if change.From == "" {
				adds += head + "ADD COLUMN " + quote(to.Name) + " " + addedType(a.Shape, to, change) + ";"
				continue
			}
			if err := c.redeclare(ctx, a, change); err != nil {
				return err
			}
			if change.From != to.Name {
				away += fmt.Sprintf("%sRENAME COLUMN %s TO culvert_renaming_%d;", head, quote(change.From), n)
				back += fmt.Sprintf("%sRENAME COLUMN culvert_renaming_%d TO %s;", head, n, quote(to.Name))
			}
		}
		return c.exec(ctx, away+back+adds)
	})
}

func addedType(t *table.Table, to table.Column, change dialect.ColumnChange) string {
	sql := typeOf(t, to)
	if change.Default != nil {
		switch v := newEncoder(to.Type, declare(sql))(change.Default, 0); v.class {
		case integerClass:
			sql += " DEFAULT " + strconv.FormatInt(v.integer, 10)
		case realClass:
			sql += " DEFAULT " + strconv.FormatFloat(v.real, 'e', -1, 64)
		case blobClass:
			sql += fmt.Sprintf(" DEFAULT x'%x'", v.bytes)
		default:
			sql += " DEFAULT '" + strings.ReplaceAll(string(v.bytes), "'", "''") + "'"
		}
	}
	if to.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

// redeclare gives a column another type, or lets it be null. SQLite can do neither in
// place, so the values move to a new column, which comes last and may be null.
func (c *conn) redeclare(ctx context.Context, a dialect.Alteration, change dialect.ColumnChange) error {
	old, to, name := a.Old(change), a.Shape.Columns[change.To], a.Existing.ID
	present := typeOf(a.Existing, old)
	wanted := present
	if change.Retype {
		wanted = typeOf(a.Shape, to)
	}
	if strings.EqualFold(wanted, present) && (to.NotNull || !old.NotNull) {
		return nil
	}
	if slices.Contains(a.Existing.PrimaryKey.Names(), old.Name) {
		if declare(wanted).affinity == declare(present).affinity {
			return nil
		}
		return diag.SchemaChangeRefused.Errorf("SQLite cannot change the type of %q, which is in the primary key", old.Name).
			Fix("rebuild the table with that column as %s, and resume the job", wanted)
	}
	err := c.exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMN culvert_retyping %s; UPDATE %[1]s SET culvert_retyping = %[3]s", c.Table(name), wanted, quote(old.Name)))
	if err != nil {
		return err
	}
	indexes, err := c.dropColumn(ctx, name, old.Name)
	if err != nil {
		return err
	}
	return c.exec(ctx, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN culvert_retyping TO %s; %s", c.Table(name), quote(old.Name), indexes))
}

// dropColumn also drops the column's indexes, and returns the statements that made them.
func (c *conn) dropColumn(ctx context.Context, name table.ID, column string) (indexes string, err error) {
	rows, err := c.texts(ctx, `SELECT DISTINCT s.name, s.sql FROM main.sqlite_schema s, pragma_index_info(s.name, 'main') i
		WHERE s.type = 'index' AND s.tbl_name = ? COLLATE NOCASE AND i.name = ? AND s.sql IS NOT NULL`, name.Name, column)
	if err != nil {
		return "", err
	}
	var drops string
	for _, row := range rows {
		drops, indexes = drops+"DROP INDEX main."+quote(row[0])+";", indexes+row[1]+"\n;"
	}
	return indexes, c.exec(ctx, drops+"ALTER TABLE "+c.Table(name)+" DROP COLUMN "+quote(column))
}
