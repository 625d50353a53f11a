package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// together runs a change that takes all rows out of some tables. Foreign keys among
// them do not hinder it, and one from any other table forbids it before it starts.
func (c *conn) together(ctx context.Context, names []table.ID, change func() error) error {
	if len(names) == 0 {
		return change()
	}
	references, err := c.all(ctx, `SELECT CONSTRAINT_SCHEMA AS child_database, TABLE_NAME AS child, UNIQUE_CONSTRAINT_SCHEMA AS parent_database,
		REFERENCED_TABLE_NAME AS parent, @@lower_case_table_names AS folded FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE REFERENCED_TABLE_NAME IN (`+
		joinMapped(names, func(name table.ID) string { return c.escapes.quote(name.Name) })+")")
	if err != nil {
		return err
	}
	linked := false
	for _, r := range references {
		listed := func(id table.ID) bool {
			return slices.ContainsFunc(names, func(name table.ID) bool {
				return name == id || r.int("folded") != 0 && strings.EqualFold(quoteTable(name), quoteTable(id))
			})
		}
		child, parent := table.ID{Database: r["child_database"], Name: r["child"]}, table.ID{Database: r["parent_database"], Name: r["parent"]}
		if listed(parent) && !listed(child) {
			return diag.StatementFailed.Errorf("the rows of %s cannot be removed, since a foreign key of %s refers to them", parent, child).
				Fix("write that table in the same sink, drop its foreign key, or upsert with APPEND_DATA")
		}
		linked = linked || listed(parent)
	}
	if !linked {
		return change()
	}
	if err := c.exec(ctx, "SET @culvert_checks = @@foreign_key_checks, foreign_key_checks = 0"); err != nil {
		return err
	}
	return cmp.Or(change(), c.exec(ctx, "SET foreign_key_checks = @culvert_checks"))
}

// existing returns those of the tables that exist.
func (c *conn) existing(ctx context.Context, names []table.ID) (present []table.ID, err error) {
	for _, name := range names {
		found, err := c.one(ctx, "SELECT 1 FROM information_schema.TABLES"+c.about(name))
		if err != nil {
			return nil, err
		}
		if found != nil && !slices.Contains(present, name) {
			present = append(present, name)
		}
	}
	return present, nil
}

func (c *conn) Drop(ctx context.Context, names []table.ID) error {
	names, err := c.existing(ctx, names)
	if err != nil || len(names) == 0 {
		return err
	}
	return c.together(ctx, names, func() error { return c.exec(ctx, "DROP TABLE IF EXISTS "+joinMapped(names, quoteTable)) })
}

func (c *conn) Truncate(ctx context.Context, names []table.ID) error {
	names, err := c.existing(ctx, names)
	if err != nil {
		return err
	}
	return c.together(ctx, names, func() error {
		for _, name := range names {
			if err := c.exec(ctx, "TRUNCATE TABLE "+quoteTable(name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Swap copies in one transaction and renames in one statement. MySQL cannot join
// the two, so reloads of both sorts take effect a moment apart, the copies first.
func (c *conn) Swap(ctx context.Context, reloads []dialect.Reload) error {
	var targets, spent []table.ID
	var copies []dialect.Reload
	var renames []string
	for _, r := range reloads {
		target, err := c.Describe(ctx, r.Target)
		if err != nil {
			return err
		}
		if target != nil {
			targets = append(targets, r.Target)
		}
		if r.Columns != nil {
			if target != nil && !target.Atomic {
				return diag.TableMismatch.Errorf("%s cannot be reloaded all at once, since its engine has no transactions", r.Target).Fix("convert it to InnoDB")
			}
			copies, spent = append(copies, r), append(spent, r.Aside)
			continue
		}
		if target != nil {
			old := table.ID{Database: r.Target.Database, Name: fmt.Sprintf("culvert_old_%.8x", sha256.Sum256([]byte(r.Aside.Name)))}
			renames, spent = append(renames, quoteTable(r.Target)+" TO "+quoteTable(old)), append(spent, old)
		}
		renames = append(renames, quoteTable(r.Aside)+" TO "+quoteTable(r.Target))
	}
	err := c.together(ctx, targets, func() error {
		if err := c.copyBack(ctx, copies); err != nil || renames == nil {
			return err
		}
		return c.exec(ctx, "RENAME TABLE "+strings.Join(renames, ", "))
	})
	if err != nil {
		return err
	}
	return c.Drop(ctx, spent)
}

func (c *conn) copyBack(ctx context.Context, reloads []dialect.Reload) error {
	statements := []string{"START TRANSACTION"}
	for _, r := range reloads {
		statements = append(statements, "DELETE FROM "+quoteTable(r.Target))
	}
	for _, r := range reloads {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", quoteTable(r.Target), quoteNames(r.Columns), quoteTable(r.Aside)))
	}
	err := c.exec(ctx, strings.Join(append(statements, "COMMIT"), "; "))
	if err != nil {
		_ = c.exec(ctx, "ROLLBACK") // if it fails, so has the session
	}
	return err
}
