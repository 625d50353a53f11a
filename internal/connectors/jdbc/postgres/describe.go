package postgres

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// described is a table whose description is being filled in.
type described struct {
	*dialect.Description
	target *target
	// inherited is set if other tables inherit from it. Its keys do not reach into those.
	inherited bool
}

func (c *conn) Describe(ctx context.Context, name table.ID) (*dialect.Description, error) {
	all, err := c.DescribeAll(ctx, []table.ID{name})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// DescribeAll implements [dialect.BulkDescriber]. It also notes how each table can be written.
func (c *conn) DescribeAll(ctx context.Context, names []table.ID) (all []*dialect.Description, err error) {
	for some := range slices.Chunk(names, namesPerQuery) {
		found, err := c.describeSome(ctx, some)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (c *conn) describeSome(ctx context.Context, names []table.ID) ([]*dialect.Description, error) {
	rows, err := c.lookUp(ctx, `c.oid, c.nspname, c.relkind, (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0),
		c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
		(WITH RECURSIVE family(id) AS (SELECT c.oid UNION SELECT inhrelid FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = id OFFSET 0) i)
			SELECT sum(CASE WHEN m.reltuples > 0 THEN m.reltuples::bigint ELSE nullif(pg_stat_get_live_tuples(m.oid), 0) END)
			FROM pg_class m WHERE m.oid = ANY (ARRAY(SELECT id FROM family)) AND m.relkind <> 'p'),
		c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT row_security_active(c.oid), has_database_privilege(current_database(), 'TEMPORARY')`, names)
	if err != nil {
		return nil, err
	}
	all, byOID := make([]*dialect.Description, len(names)), map[string]*described{}
	for i, row := range rows {
		if row == nil {
			continue
		}
		oid, schema, kind, comment, estimate := row[0], row[1], row[2], row[3], row[5]
		if byOID[oid] == nil {
			d := &dialect.Description{
				Table:  &table.Table{ID: table.ID{Database: c.database, Schema: schema, Name: names[i].Name}, Catalog: catalog, Comment: comment},
				Atomic: kind != "f",
			}
			if d.Rows, err = strconv.ParseInt(estimate, 10, 64); err != nil {
				d.Rows = -1
			}
			byOID[oid] = &described{d, &target{copyable: row[6] == "t", stagable: row[7] == "t"}, row[4] == "t"}
		}
		all[i] = byOID[oid].Description
	}
	if len(byOID) == 0 {
		return all, nil
	}
	oids := textArray(slices.Collect(maps.Keys(byOID)))
	if err := c.describeColumns(ctx, oids, byOID); err != nil {
		return nil, err
	}
	for i, row := range rows {
		if row != nil {
			c.targets[names[i]], c.targets[all[i].ID] = byOID[row[0]].target, byOID[row[0]].target
		}
	}
	return all, c.describeKeys(ctx, oids, byOID)
}

// describeColumns follows domains to their base. It reads attgenerated through JSON,
// since servers before version 12 lack it.
func (c *conn) describeColumns(ctx context.Context, oids string, byOID map[string]*described) error {
	rows, err := c.query(ctx, `WITH RECURSIVE base AS (
			SELECT attrelid, attnum, 0 AS depth, atttypid AS type, atttypmod AS modifier, atthasdef OR attidentity <> '' AS filled, attname,
				format_type(atttypid, atttypmod) AS native, attnotnull, atthasdef AND to_jsonb(a) ->> 'attgenerated' <> '' AS generated, attidentity = 'a' AS fixed
			FROM pg_attribute a WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
			UNION ALL SELECT attrelid, attnum, depth + 1, typbasetype, typtypmod, filled OR typdefault IS NOT NULL, attname, native, attnotnull, generated, fixed
			FROM base JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
		SELECT DISTINCT ON (attrelid, attnum) attrelid, attname, type, modifier, native, attnotnull, description, generated, filled, fixed
		FROM base LEFT JOIN pg_description ON objoid = ANY ($1::oid[]) AND objoid = attrelid AND classoid = 'pg_class'::regclass AND objsubid = attnum
		ORDER BY attrelid, attnum, depth DESC`, oids)
	if err != nil {
		return err
	}
	for _, row := range rows {
		d := byOID[row[0]]
		base, _ := strconv.ParseUint(row[2], 10, 32)
		modifier, _ := strconv.Atoi(row[3])
		column, err := c.column(ctx, row[1], pgType{uint32(base), modifier, row[4]})
		if err != nil {
			return err
		}
		column.NotNull, column.Comment = row[5] == "t", row[6]
		d.Columns = append(d.Columns, column)
		for i, list := range []*[]string{&d.Generated, &d.Filled, &d.target.fixed} {
			if row[7+i] == "t" {
				*list = append(*list, column.Name)
			}
		}
	}
	return nil
}

// describeKeys keeps to B-trees, as no other kind of index has a like elsewhere. An
// index has an entry in indoption for each column of its key, and none for the rest.
func (c *conn) describeKeys(ctx context.Context, oids string, byOID map[string]*described) error {
	rows, err := c.query(ctx, `SELECT indrelid, indexrelid, x.relname, indisprimary, indisunique,
			(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[k::int - 1]), flags & 1 = 1
		FROM pg_index, LATERAL (SELECT relname FROM pg_class c JOIN pg_am m ON m.oid = relam WHERE c.oid = indexrelid AND amname = 'btree' OFFSET 0) x,
			unnest(indoption::int2[]) WITH ORDINALITY part(flags, k)
		WHERE indrelid = ANY ($1::oid[]) AND indisvalid AND indexprs IS NULL AND indpred IS NULL ORDER BY indrelid, x.relname, k`, oids)
	var key *table.Key
	for i, row := range rows {
		if t := byOID[row[0]]; i == 0 || row[1] != rows[i-1][1] {
			key = &table.Key{Name: row[2], Kind: table.IndexKey}
			if row[4] == "t" {
				key.Kind, key.Enforced = table.UniqueKey, !t.inherited
			}
			if row[3] == "t" {
				key.Kind, t.PrimaryKey = "", key
			} else {
				t.Constraints = append(t.Constraints, *key)
				key = &t.Constraints[len(t.Constraints)-1]
			}
		}
		key.Columns = append(key.Columns, table.KeyColumn{Name: row[5], Descending: row[6] == "t"})
	}
	return err
}
