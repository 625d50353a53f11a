package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// Linked needs only one flag, since triggers enforce both ends of a foreign key.
func (c *conn) Linked(ctx context.Context, name table.ID) (bool, error) {
	rows, err := c.query(ctx, "SELECT 1 "+relation+" AND c.relhastriggers", name.Schema, name.Name)
	return len(rows) > 0, err
}

func (c *conn) Alter(ctx context.Context, a dialect.Alteration) error {
	clear(c.targets)
	types, err := c.columnTypes(ctx, a.Shape)
	if err != nil {
		return err
	}
	head := "ALTER TABLE " + qualified(a.Existing.ID) + " "
	// Renamed columns pass through a name of ours, since one may take another's.
	var drops, away, back, adds []string
	for _, name := range a.Drop {
		drops = append(drops, "DROP COLUMN "+quote(name))
	}
	for n, change := range a.Columns {
		to := a.Shape.Columns[change.To]
		if change.From == "" {
			adds = append(adds, "ADD COLUMN "+quote(to.Name)+" "+types[change.To]+addedConstraints(to, change))
			continue
		}
		if change.Retype {
			if err := c.retype(ctx, head, a.Old(change), types[change.To]); err != nil {
				return err
			}
		}
		if a.Old(change).NotNull && !to.NotNull {
			drops = append(drops, "ALTER COLUMN "+quote(change.From)+" DROP NOT NULL")
		}
		if change.From != to.Name {
			away = append(away, fmt.Sprintf("RENAME COLUMN %s TO culvert_renaming_%d", quote(change.From), n))
			back = append(back, fmt.Sprintf("RENAME COLUMN culvert_renaming_%d TO %s", n, quote(to.Name)))
		}
	}
	var sql strings.Builder
	for _, clauses := range [][]string{drops, away, back, adds} {
		for _, clause := range clauses {
			sql.WriteString(head + clause + ";")
		}
	}
	return c.run(ctx, sql.String())
}

func addedConstraints(to table.Column, change dialect.ColumnChange) (sql string) {
	if change.Default != nil {
		sql = " DEFAULT " + literal(string(textEncoder(to, currency{point: '.'})(nil, change.Default, 0)))
	}
	if to.NotNull {
		sql += " NOT NULL"
	}
	return sql
}

// retype takes the first conversion that the server has. The first is that of an
// assignment, which unlike a cast refuses a string that is too long.
func (c *conn) retype(ctx context.Context, head string, old table.Column, to string) error {
	const mismatch, noCast = "42804", "42846"
	name, via := quote(old.Name), "text"
	if old.Type.Kind == table.Boolean || to == "boolean" {
		via = "integer"
	}
	plain := "ALTER COLUMN " + name + " TYPE " + to
	// A default of the old type would stand in the way.
	using := "ALTER COLUMN " + name + " DROP DEFAULT, " + plain + " USING " + name
	var err error
	for _, clause := range []string{plain, using + "::" + to, using + "::" + via + "::" + to} {
		if err = c.run(ctx, "SAVEPOINT culvert_retype;"+head+clause); !hasState(err, mismatch, noCast) {
			break
		}
		if err := c.run(ctx, "ROLLBACK TO culvert_retype"); err != nil {
			return err
		}
	}
	return err
}
