package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// publication is what the server has, or lacks, under the name that the job uses.
type publication struct {
	name   string
	exists bool
	// own is set if a job with this slot created it. Only then does it lose tables or get dropped.
	own bool
	// mayChange is set if the user may alter it, or else create it.
	mayChange bool
	all       bool // it is FOR ALL TABLES
	complete  bool // it has inserts, updates, deletes and truncates
	viaRoot   bool
	// tables says of each of its tables whether it has all rows and columns.
	tables map[table.ID]bool
}

// debeziumPublication is the one that a job which ran on SeaTunnel has.
const debeziumPublication = "dbz_publication"

// mark is the comment on a publication that a job created.
func (d *database) mark() string { return "Created by Culvert for the slot " + d.slot }

// findPublication looks for the one that the job names. Otherwise each slot has its own,
// unless Debezium's is there: a slot can use only a publication older than its position.
func (d *database) findPublication(ctx context.Context, conn dialect.Conn) (*publication, error) {
	p := &publication{name: d.publication, tables: map[table.ID]bool{}}
	fallback := p.name
	if p.name == "" {
		p.name, fallback = fmt.Sprintf("%.*s", longestName, "culvert_"+d.slot), debeziumPublication
	}
	rows, err := query(ctx, conn, `SELECT pubname, obj_description(p.oid, 'pg_publication'), pg_has_role(pubowner, 'USAGE'), puballtables,
			pubinsert AND pubupdate AND pubdelete AND to_jsonb(p) ->> 'pubtruncate' IS DISTINCT FROM 'false', to_jsonb(p) ->> 'pubviaroot'
		FROM pg_publication p WHERE pubname::text IN ($1, $2) ORDER BY pubname::text = $1 DESC`, p.name, fallback)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		rows, err = query(ctx, conn, "SELECT 1 WHERE has_database_privilege(current_database(), 'CREATE')")
		p.mayChange = len(rows) > 0
		return p, err
	}
	row := rows[0]
	p.name, p.exists, p.own, p.mayChange = row[0], true, row[1] == d.mark(), row[2] == "t"
	p.all, p.complete, p.viaRoot = row[3] == "t", row[4] == "t", row[5] == "true"
	rows, err = query(ctx, conn, `SELECT schemaname, tablename, (schemaname, tablename) NOT IN (SELECT nspname, relname FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
			JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
			WHERE p.pubname::text = $1 AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL)
		FROM pg_publication_tables t WHERE pubname::text = $1`, p.name)
	for _, row := range rows {
		p.tables[table.ID{Database: d.name, Schema: row[0], Name: row[1]}] = row[2] == "t"
	}
	return p, err
}

// creation is the statement that creates a publication of these tables.
func (d *database) creation(name string, tables []string, version int64) string {
	sql := "CREATE PUBLICATION " + quote(name) + " FOR TABLE " + strings.Join(tables, ", ")
	if d.autocreate == allTables {
		sql = "CREATE PUBLICATION " + quote(name) + " FOR ALL TABLES"
	}
	if version >= rootPublishing {
		sql += " WITH (publish_via_partition_root = true)"
	}
	return sql
}

// publish makes the publication hold the job's tables.
func (d *database) publish(ctx context.Context, conn dialect.Conn, p cdc.Preparation) error {
	pub, err := d.findPublication(ctx, conn)
	if err != nil {
		return err
	}
	unused := maps.Clone(pub.tables)
	for _, v := range p.Kept {
		id := v.Table.ID
		l, err := layoutOf(v)
		if err != nil {
			return err
		}
		same, err := query(ctx, conn, "SELECT 1 WHERE to_regclass($1) = $2::oid", qualified(id), oidText(l.OID))
		if _, published := pub.tables[id]; err == nil && (!published || len(same) == 0) {
			err = unpublished(id, pub)
		}
		if delete(unused, id); err != nil {
			return err
		}
	}
	var absent []string
	for _, v := range p.Fresh {
		if _, published := pub.tables[v.Table.ID]; !published {
			absent = append(absent, qualified(v.Table.ID))
		}
		delete(unused, v.Table.ID)
	}
	name := quote(pub.name)
	if !pub.exists {
		rows, err := query(ctx, conn, "SHOW server_version_num")
		if err != nil {
			return err
		}
		return exec(ctx, conn, d.creation(pub.name, absent, number(rows[0][0]))+"; COMMENT ON PUBLICATION "+name+" IS '"+d.mark()+"'")
	}
	var statements []string
	// A job that is new removes nothing, since it may have been given another's slot by mistake.
	if p.From != "" && pub.own && pub.mayChange && !pub.all && d.publication == "" {
		for id := range unused {
			statements = append(statements, "ALTER PUBLICATION "+name+" DROP TABLE "+qualified(id))
		}
		slices.Sort(statements)
	}
	if absent != nil {
		statements = append(statements, "ALTER PUBLICATION "+name+" ADD TABLE "+strings.Join(absent, ", "))
	}
	if statements == nil {
		return nil
	}
	return exec(ctx, conn, strings.Join(statements, "; "))
}
