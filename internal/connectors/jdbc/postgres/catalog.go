package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// relation finds, as c, the table $2 in the schema $1 or else on the search path. The
// names are compared as text too, because the type name cuts a long one short.
const relation = `FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = $2::text::name AND c.relname::text = $2 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
	AND (n.nspname::text = $1::text OR $1 = '' AND pg_table_is_visible(c.oid))`

func (c *conn) Tables(ctx context.Context, beside table.ID) ([]table.ID, error) {
	rows, err := c.query(ctx, `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname::text = coalesce(nullif($1::text, ''), current_schema()) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
		AND NOT (c.relispartition AND EXISTS (SELECT FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent
			WHERE i.inhrelid = c.oid AND p.relnamespace = n.oid))
		ORDER BY c.relname`, beside.Schema)
	names := make([]table.ID, len(rows))
	for i, row := range rows {
		names[i] = table.ID{Database: c.database, Schema: row[0], Name: row[1]}
	}
	return names, err
}

func (c *conn) Describe(ctx context.Context, name table.ID) (*dialect.Description, error) {
	rows, err := c.query(ctx, `SELECT c.oid, n.nspname, c.relkind, obj_description(c.oid, 'pg_class'),
		c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
		(WITH RECURSIVE family(id) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id)
			SELECT sum(CASE WHEN m.reltuples > 0 THEN m.reltuples::bigint ELSE nullif(pg_stat_get_live_tuples(m.oid), 0) END)
			FROM family JOIN pg_class m ON m.oid = id WHERE m.relkind <> 'p') `+relation, name.Schema, name.Name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	oid, schema, kind, comment, inherited, estimate := rows[0][0], rows[0][1], rows[0][2], rows[0][3], rows[0][4] == "t", rows[0][5]
	d := &dialect.Description{
		Table:  &table.Table{ID: table.ID{Database: c.database, Schema: schema, Name: name.Name}, Catalog: catalog, Comment: comment},
		Atomic: kind != "f",
	}
	if d.Rows, err = strconv.ParseInt(estimate, 10, 64); err != nil {
		d.Rows = -1
	}
	if err := c.describeColumns(ctx, oid, d); err != nil {
		return nil, err
	}
	// A key does not reach into the tables that inherit from its own.
	return d, c.describeKeys(ctx, oid, d.Table, !inherited)
}

// describeColumns follows domains to their base. It reads attgenerated through JSON,
// since servers before version 12 lack it.
func (c *conn) describeColumns(ctx context.Context, oid string, d *dialect.Description) error {
	rows, err := c.query(ctx, `WITH RECURSIVE base(attnum, type, modifier, filled) AS (
			SELECT attnum, atttypid, atttypmod, atthasdef OR attidentity <> '' FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
			UNION ALL SELECT attnum, typbasetype, typtypmod, filled OR typdefault IS NOT NULL FROM base JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
		SELECT attname, type, modifier, format_type(atttypid, atttypmod), attnotnull, col_description(attrelid, a.attnum),
			to_jsonb(a) ->> 'attgenerated' <> '', filled
		FROM base JOIN pg_attribute a ON attrelid = $1 AND a.attnum = base.attnum
		WHERE (SELECT typtype FROM pg_type WHERE oid = type) <> 'd' ORDER BY a.attnum`, oid)
	if err != nil {
		return err
	}
	for _, row := range rows {
		base, _ := strconv.ParseUint(row[1], 10, 32)
		modifier, _ := strconv.Atoi(row[2])
		column, err := c.column(ctx, row[0], pgType{uint32(base), modifier, row[3]})
		if err != nil {
			return err
		}
		column.NotNull, column.Comment = row[4] == "t", row[5]
		d.Columns = append(d.Columns, column)
		if row[6] == "t" {
			d.Generated = append(d.Generated, column.Name)
		}
		if row[7] == "t" {
			d.Filled = append(d.Filled, column.Name)
		}
	}
	return nil
}

// describeKeys keeps to B-trees, as no other kind of index has a like elsewhere. An
// index has an entry in indoption for each column of its key, and none for the rest.
func (c *conn) describeKeys(ctx context.Context, oid string, t *table.Table, enforced bool) error {
	rows, err := c.query(ctx, `SELECT x.relname, indisprimary, indisunique, attname, indoption[k] & 1 = 1
		FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am m ON m.oid = x.relam
		CROSS JOIN generate_series(0, array_length(indoption::int2[], 1) - 1) k JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k]
		WHERE indrelid = $1 AND indisvalid AND indexprs IS NULL AND indpred IS NULL AND amname = 'btree' ORDER BY x.relname, k`, oid)
	var key *table.Key
	for _, row := range rows {
		if key == nil || key.Name != row[0] {
			key = &table.Key{Name: row[0], Kind: table.IndexKey}
			if row[2] == "t" {
				key.Kind, key.Enforced = table.UniqueKey, enforced
			}
			if row[1] == "t" {
				key.Kind, t.PrimaryKey = "", key
			} else {
				t.Constraints = append(t.Constraints, *key)
				key = &t.Constraints[len(t.Constraints)-1]
			}
		}
		key.Columns = append(key.Columns, table.KeyColumn{Name: row[3], Descending: row[4] == "t"})
	}
	return err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	d, err := c.describe(ctx, sql, nil)
	if err != nil || len(d.Fields) == 0 {
		return nil, err
	}
	spellings := make([]string, len(d.Fields))
	for i, f := range d.Fields {
		spellings[i] = fmt.Sprintf("format_type('%d', %d)", f.DataTypeOID, f.TypeModifier)
	}
	natives, err := c.query(ctx, "SELECT "+strings.Join(spellings, ", "))
	if err != nil {
		return nil, err
	}
	columns := make([]table.Column, len(d.Fields))
	for i, f := range d.Fields {
		if columns[i], err = c.column(ctx, f.Name, pgType{f.DataTypeOID, int(f.TypeModifier), natives[0][i]}); err != nil {
			return nil, err
		}
	}
	return columns, nil
}
