package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

func (c *conn) Drop(ctx context.Context, names []table.ID) error {
	clear(c.targets)
	return c.onExisting(ctx, "DROP TABLE", "pg_has_role(c.relowner, 'USAGE')", names)
}

func (c *conn) Truncate(ctx context.Context, names []table.ID) error {
	return c.onExisting(ctx, "TRUNCATE", "has_table_privilege(c.oid, 'TRUNCATE')", names)
}

// tablesPerStatement bounds the locks that are held at once. A table takes about eight to
// drop, and by default the whole server has room for some thousands.
const tablesPerStatement = 100

// onExisting names in the first statement all tables that refer to another, that something
// depends on, or on which verb is not allowed. So they may refer to each other, and the usual refusals
// come before any table has gone.
func (c *conn) onExisting(ctx context.Context, verb, allowed string, names []table.ID) error {
	rows, err := c.lookUp(ctx, `c.relhastriggers OR c.relkind <> 'r' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
		OR NOT `+allowed+`
		OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND deptype = 'n' AND classid <> 'pg_constraint'::regclass)`, names)
	if err != nil {
		return err
	}
	var linked, free []string
	for i, row := range rows {
		switch {
		case row == nil:
		case row[0] == "t":
			linked = append(linked, qualified(names[i]))
		default:
			free = append(free, qualified(names[i]))
		}
	}
	rest, n := slices.Concat(linked, free), max(len(linked), tablesPerStatement)
	for ; len(rest) > 0; rest, n = rest[n:], tablesPerStatement {
		n = min(n, len(rest))
		if err := c.run(ctx, verb+" "+strings.Join(rest[:n], ", ")); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) exists(ctx context.Context, name table.ID) (bool, error) {
	rows, err := c.query(ctx, "SELECT 1 "+relation, name.Schema, name.Name)
	return len(rows) > 0, err
}

// Swap passes over a reload whose table aside is gone, which an earlier call has swapped.
func (c *conn) Swap(ctx context.Context, reloads []dialect.Reload) error {
	if err := c.run(ctx, "BEGIN"); err != nil {
		return err
	}
	return c.end(ctx, c.swap(ctx, reloads))
}

func (c *conn) swap(ctx context.Context, reloads []dialect.Reload) error {
	var replaced []dialect.Reload
	var dropped, emptied, spent []table.ID
	var inserts []string
	for _, r := range reloads {
		switch found, err := c.exists(ctx, r.Aside); {
		case err != nil:
			return err
		case !found:
		case r.Columns == nil:
			replaced, dropped = append(replaced, r), append(dropped, r.Target)
		default:
			emptied, spent = append(emptied, r.Target), append(spent, r.Aside)
			inserts = append(inserts, fmt.Sprintf("culvert_swap_%d AS (INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[3]s FROM %s)",
				len(inserts), qualified(r.Target), quoteAll(r.Columns), qualified(r.Aside)))
		}
	}
	if err := c.Truncate(ctx, emptied); err != nil {
		return err
	}
	// Foreign keys are checked at the end of a statement, so in one the order does not matter.
	if inserts != nil {
		if err := c.run(ctx, "SET CONSTRAINTS ALL IMMEDIATE; WITH "+strings.Join(inserts, ", ")+" SELECT"); err != nil {
			return err
		}
	}
	if err := c.Drop(ctx, append(dropped, spent...)); err != nil {
		return err
	}
	for _, r := range replaced {
		if err := c.rename(ctx, r.Aside, r.Target); err != nil {
			return err
		}
	}
	return nil
}

// rename also renames the indexes that are named after the table.
func (c *conn) rename(ctx context.Context, from, to table.ID) error {
	d, err := c.Describe(ctx, from)
	if err != nil || d == nil {
		return err
	}
	if err := checkName("table", to.Name); err != nil {
		return err
	}
	if err := c.run(ctx, "ALTER TABLE "+qualified(from)+" RENAME TO "+quote(to.Name)); err != nil {
		return err
	}
	for _, k := range keysOf(d.Table) {
		rest, derived := strings.CutPrefix(k.Name, from.Name+"_")
		if !derived {
			continue
		}
		name, err := c.newNamer(nil).take(ctx, d.ID.Schema, to.Name+"_"+strings.TrimPrefix(rest, to.Name+"_"))
		if err == nil {
			err = c.run(ctx, "ALTER INDEX "+qualified(table.ID{Schema: d.ID.Schema, Name: k.Name})+" RENAME TO "+quote(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
