package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// rootPublishing is the first version that can publish a partitioned table as one.
const rootPublishing = 130000

// checker gathers the prerequisites that are not met.
type checker struct {
	*database
	conn     dialect.Conn
	problems []error

	user      string
	superuser bool
	version   int64
}

func (c *checker) lack(problem *diag.Error) { c.problems = append(c.problems, problem) }

func (d *database) Check(ctx context.Context, conn dialect.Conn, tables []*cdc.Version) []error {
	c := &checker{database: d, conn: conn}
	err := c.checkServer(ctx)
	if err == nil {
		err = c.checkTables(ctx, tables)
	}
	if err != nil {
		return []error{err}
	}
	return c.problems
}

func (c *checker) checkServer(ctx context.Context) error {
	rows, err := query(ctx, c.conn, `SELECT quote_ident(current_user), rolsuper, current_setting('server_version_num'), current_setting('wal_level'),
		current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots), current_setting('max_wal_senders'), pg_is_in_recovery(),
		rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member'))
		FROM pg_roles WHERE rolname = current_user`)
	if err != nil {
		return err
	}
	row := rows[0]
	c.user, c.superuser, c.version = row[0], row[1] == "t", number(row[2])
	slot, err := c.findSlot(ctx, c.conn)
	if err != nil {
		return err
	}
	const restart = ", and restart the server"
	if row[3] != "logical" {
		c.lack(diag.CaptureNotReady.Errorf("wal_level is %s, so the log does not hold rows", row[3]).Fix("run ALTER SYSTEM SET wal_level = logical" + restart))
	}
	if slot == nil && number(row[5]) >= number(row[4]) {
		c.lack(diag.CaptureNotReady.Errorf("all %s replication slots are taken", row[4]).Fix("drop one that is unused, or run ALTER SYSTEM SET max_replication_slots = %d"+restart, number(row[4])+10))
	}
	if row[6] == "0" {
		c.lack(diag.CaptureNotReady.Errorf("max_wal_senders is 0").Fix("run ALTER SYSTEM SET max_wal_senders = 10" + restart))
	}
	if row[7] == "t" {
		c.lack(diag.CaptureNotReady.Errorf("the server is a standby").Fix("name the primary in the URL, or list all hosts and add targetServerType=primary"))
	}
	if !c.superuser && row[8] != "t" {
		c.lack(diag.CaptureNotReady.Errorf("the user %s may not replicate", c.user).Fix("run ALTER ROLE %s REPLICATION", c.user))
	}
	if c.problems == nil {
		if conn, err := jdbc.Replicate(ctx, c.Server, c.name); err != nil {
			c.problems = append(c.problems, err)
		} else {
			_ = conn.Close() // it did nothing
		}
	}
	switch {
	case slot == nil && c.Startup == committedOffset:
		c.lack(diag.CaptureNotReady.Errorf("there is no slot %q to go on from", c.slot).Fix("name an existing slot, or use another startup.mode"))
	case slot != nil && (slot.database != c.name || slot.plugin != plugin):
		c.lack(diag.CaptureNotReady.Errorf("the slot %q is not one of pgoutput for the database %q", c.slot, c.name).
			Fix("set another slot.name, or if nothing needs that slot run SELECT pg_drop_replication_slot('%s')", c.slot))
	}
	return nil
}

func (c *checker) checkTables(ctx context.Context, tables []*cdc.Version) error {
	pub, err := c.findPublication(ctx, c.conn)
	if err != nil {
		return err
	}
	var absent []string
	mayAdd, partitioned := true, false
	for _, v := range tables {
		l, err := layoutOf(v)
		if err != nil {
			return err
		}
		facts, err := c.checkTable(ctx, v.Table.ID, l.OID, tables)
		if err != nil {
			return err
		}
		partitioned = partitioned || facts.partitioned
		if whole, published := pub.tables[v.Table.ID]; !published {
			absent, mayAdd = append(absent, shown(v.Table.ID)), mayAdd && facts.owned
		} else if !whole {
			c.lack(diag.CaptureNotReady.Errorf("the publication %q has only some rows or columns of %s", pub.name, v.Table.ID).
				Fix("run ALTER PUBLICATION %[1]s DROP TABLE %[2]s; ALTER PUBLICATION %[1]s ADD TABLE %[2]s", quote(pub.name), shown(v.Table.ID)))
		}
	}
	mayAdd = mayAdd && pub.mayChange && c.autocreate != disabled
	switch name := quote(pub.name); {
	case !pub.exists && (!mayAdd || c.autocreate == allTables && !c.superuser):
		c.lack(diag.CaptureNotReady.Errorf("there is no publication %q, and the job may not create it as %s", pub.name, c.user).
			Fix("as the owner of the tables, run %s", c.creation(pub.name, absent, c.version)))
	case !pub.exists:
	case !pub.complete:
		c.lack(diag.CaptureNotReady.Errorf("the publication %q leaves out some kinds of change", pub.name).Fix("run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')", name))
	case partitioned && !pub.viaRoot:
		c.lack(diag.CaptureNotReady.Errorf("the publication %q sends changes under the names of partitions", pub.name).Fix("run ALTER PUBLICATION %s SET (publish_via_partition_root = true)", name))
	case absent != nil && (!mayAdd || pub.all):
		c.lack(diag.CaptureNotReady.Errorf("the publication %q lacks %.200s, and the job may not add to it as %s", pub.name, strings.Join(absent, ", "), c.user).
			Fix("as the owner of the tables, run ALTER PUBLICATION %s ADD TABLE %s", name, strings.Join(absent, ", ")))
	}
	return nil
}

type tableFacts struct{ owned, partitioned bool }

// checkTable looks at a table and each of its partitions. Publishing one without a
// replica identity would make the server refuse its updates and deletes.
func (c *checker) checkTable(ctx context.Context, id table.ID, oid uint32, all []*cdc.Version) (facts tableFacts, err error) {
	rows, err := query(ctx, c.conn, leaves+`SELECT nspname, relname, c.oid = $1, relkind = 'p', pg_has_role(relowner, 'USAGE'),
			has_table_privilege(c.oid, 'SELECT'), has_schema_privilege(n.oid, 'USAGE'), row_security_active(c.oid),
			relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND indisvalid
				AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))
		FROM family JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace ORDER BY 1, 2`, oidText(oid))
	for _, row := range rows {
		member, root := table.ID{Database: c.name, Schema: row[0], Name: row[1]}, row[2] == "t"
		if row[8] != "t" && (row[3] != "t" || len(rows) == 1) {
			c.lack(diag.CaptureNotReady.Errorf("%s has no replica identity, so the log cannot say which row was updated or deleted", member).
				Fix("give it a primary key, or run %s", identityFull(member)))
		}
		if !root {
			if slices.ContainsFunc(all, func(v *cdc.Version) bool { return v.Table.ID == member }) {
				c.lack(diag.BadOption.Errorf("the job follows both %s and its partition %s", id, member).Fix("leave out one of them"))
			}
			continue
		}
		facts = tableFacts{owned: row[4] == "t", partitioned: row[3] == "t"}
		if facts.partitioned && c.version < rootPublishing {
			c.lack(diag.CaptureNotReady.Errorf("%s is partitioned, and following it as one table takes PostgreSQL 13", id).Fix("name its partitions in its place"))
		}
		if row[5] != "t" && c.Startup == cdc.Initial {
			c.lack(diag.CaptureNotReady.Errorf("the user %s may not read %s", c.user, id).Fix("run GRANT SELECT ON %s TO %s", shown(id), c.user))
		}
		if row[6] != "t" {
			c.lack(diag.CaptureNotReady.Errorf("the user %s may not use the schema of %s", c.user, id).Fix("run GRANT USAGE ON SCHEMA %s TO %s", quote(id.Schema), c.user))
		}
		if row[7] == "t" {
			c.lack(diag.CaptureNotReady.Errorf("row security would hide rows of %s from the snapshot, and not from the log", id).Fix("run ALTER ROLE %s BYPASSRLS", c.user))
		}
	}
	return facts, err
}
