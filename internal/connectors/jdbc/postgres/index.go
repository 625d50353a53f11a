package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// keysOf lists the primary key, without a kind, and then the indexes.
func keysOf(t *table.Table) (keys []table.Key) {
	if t.PrimaryKey != nil {
		keys = append(keys, table.Key{Name: t.PrimaryKey.Name, Columns: t.PrimaryKey.Columns})
	}
	for _, k := range t.Constraints {
		if (k.Kind == table.IndexKey || k.Kind == table.UniqueKey) && len(k.Columns) > 0 {
			keys = append(keys, k)
		}
	}
	return keys
}

// namer finds names for indexes, before any of them or of their tables is created.
type namer struct {
	*conn
	taken map[table.ID]bool
}

func (c *conn) newNamer(tables []*table.Table) namer {
	n := namer{c, map[table.ID]bool{}}
	for _, t := range tables {
		n.taken[table.ID{Schema: t.ID.Schema, Name: t.ID.Name}] = true
	}
	return n
}

// missingIndexes returns a statement for each key of t that the existing table lacks.
func (n namer) missingIndexes(ctx context.Context, t, existing *table.Table) (statements []string, err error) {
	present := keysOf(existing)
	for _, k := range keysOf(t) {
		if at := slices.IndexFunc(present, func(p table.Key) bool { return p.Kind == k.Kind && slices.Equal(p.Names(), k.Names()) }); at >= 0 {
			present = slices.Delete(present, at, at+1)
			continue
		}
		name, err := n.take(ctx, t.ID.Schema, indexName(t, k))
		if err != nil {
			return nil, err
		}
		statements = append(statements, createIndex(t.ID, name, k))
	}
	return statements, nil
}

// indexName puts the table's name before one from another system. Here tables and
// indexes share their names, so a bare one might be that of a table yet to come.
func indexName(t *table.Table, k table.Key) string {
	switch {
	case k.Kind == "" && (t.Catalog != catalog || k.Name == "" || strings.HasSuffix(k.Name, "_pkey")):
		return clip(t.ID.Name, longestName-len("_pkey")) + "_pkey"
	case k.Name == "":
		return t.ID.Name + "_" + strings.Join(k.Names(), "_") + "_idx"
	case t.Catalog == catalog || strings.HasPrefix(k.Name, t.ID.Name+"_"):
		return k.Name
	}
	return t.ID.Name + "_" + k.Name
}

// take numbers a name until it is neither in the schema nor taken.
func (n namer) take(ctx context.Context, schema, wanted string) (string, error) {
	id := table.ID{Schema: schema, Name: clip(wanted, longestName)}
	for number := 2; ; number++ {
		if !n.taken[id] {
			n.taken[id] = true
			rows, err := n.query(ctx, `SELECT 1 FROM pg_class WHERE relname = $2
				AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = coalesce(nullif($1::text, ''), current_schema())::name)`, schema, id.Name)
			if err != nil || len(rows) == 0 {
				return id.Name, err
			}
		}
		suffix := fmt.Sprint("_", number)
		id.Name = clip(wanted, longestName-len(suffix)) + suffix
	}
}

func createIndex(on table.ID, name string, k table.Key) string {
	columns, descending := make([]string, len(k.Columns)), false
	for i, c := range k.Columns {
		if columns[i] = quote(c.Name); c.Descending && k.Kind != "" {
			columns[i], descending = columns[i]+" DESC", true
		}
	}
	form := "CREATE INDEX %[2]s ON %[1]s (%[3]s)"
	switch {
	case k.Kind == "":
		form = "ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)"
	case k.Kind == table.UniqueKey && descending:
		form = "CREATE UNIQUE INDEX %[2]s ON %[1]s (%[3]s)"
	case k.Kind == table.UniqueKey:
		form = "ALTER TABLE %s ADD CONSTRAINT %s UNIQUE (%s)"
	}
	return fmt.Sprintf(form, qualified(on), quote(name), strings.Join(columns, ", "))
}

func (c *conn) Complete(ctx context.Context, tables ...*table.Table) error {
	existing, err := c.DescribeAll(ctx, dialect.IDs(tables))
	if err != nil {
		return err
	}
	room, err := c.sortRoom(ctx)
	if err != nil {
		return err
	}
	names := c.newNamer(nil)
	var all []definition
	for i, t := range tables {
		if existing[i] == nil {
			return noTable(t.ID)
		}
		statements, err := names.missingIndexes(ctx, t, existing[i].Table)
		if err != nil {
			return err
		}
		if statements != nil {
			all = append(all, completion(t, t.PrimaryKey != nil && existing[i].PrimaryKey == nil, room, statements))
		}
	}
	return c.define(ctx, all)
}

// sortRoom returns a start for a transaction that builds an index. The server's own default
// sorts only about a million keys in memory. An administrator's choice stands.
func (c *conn) sortRoom(ctx context.Context) (string, error) {
	rows, err := c.query(ctx, "SELECT 1 FROM pg_settings WHERE name = 'maintenance_work_mem' AND source = 'default'")
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return "SET LOCAL maintenance_work_mem = '256MB'; ", nil
}

// completion adds indexes, of which the first may be the primary key. It looks for repeated
// keys only if that cannot be built without.
func completion(t *table.Table, primary bool, room string, statements []string) definition {
	return func(ctx context.Context, c *conn, prefix string) error {
		prefix += room
		for i, sql := range statements {
			err := c.run(ctx, prefix+sql)
			if i == 0 && primary && hasState(err, uniqueViolation) {
				err = c.run(ctx, prefix+fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid IN (SELECT ctid FROM
					(SELECT ctid, row_number() OVER (PARTITION BY %[2]s ORDER BY ctid DESC) FROM %[1]s) AS copies(ctid, n) WHERE n > 1); %[3]s`,
					qualified(t.ID), quoteAll(t.PrimaryKey.Names()), sql))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}
