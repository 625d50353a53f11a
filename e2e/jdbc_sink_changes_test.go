//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// addEach spells an ALTER TABLE that adds a column of each definition to t.
func addEach(definitions ...string) string {
	for i, definition := range definitions {
		definitions[i] = fmt.Sprintf("ADD c%d %s", i, definition)
	}
	return "ALTER TABLE t " + strings.Join(definitions, ", ")
}

// followsDefaults adds columns under a running job, and compares the older row with the source's.
func followsDefaults(d *desk, from *dbtest.DB, source, alter string) {
	for _, kind := range dbtest.Kinds {
		to := dbtest.New(d, kind)
		d.Log("into", kind)
		from.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (3)")
		d.job("job.mode = STREAMING", source, fmt.Sprintf("Jdbc { %s }", to.Options()))
		p := d.start("run", "job.conf").await(hasRows(to, "t"))
		from.Exec(alter)
		from.Exec("UPDATE t SET id = 2 WHERE id = 3")
		p.await(hasRows(to, "t WHERE id = 2")).neverSays("hold null").kill()
		d.run(0, "verify", "job.conf")
		if from.Kind == dbtest.KindPostgres {
			d.run(0, "retire", "job.conf")
		}
	}
}

func TestOlderRowsGetTheDefaultOfEachPostgresType(t *testing.T) {
	s := newSlotSite(t)
	followsDefaults(s.desk, s.from, s.source("t", "schema-changes.enabled = true"), addEach(
		"text NOT NULL DEFAULT E'it''s \\\\ é'", "boolean DEFAULT true", "bigint DEFAULT -5", "numeric(9,2) DEFAULT 1.5", "float8 DEFAULT 0.1", "real DEFAULT 0.1",
		"bytea DEFAULT '\\x00ff'", "date DEFAULT '2020-02-03'", "time DEFAULT '01:02:03.5'", "timestamp DEFAULT '2020-02-03 04:05:06.7'",
		"timestamptz NOT NULL DEFAULT now()", "uuid DEFAULT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", `jsonb DEFAULT '{"a": [1]}'`, `jsonb DEFAULT '"text"'`,
		"int[] DEFAULT '{1,2}'", "text[] NOT NULL DEFAULT '{}'", "interval DEFAULT '1 day 2 hours'", "money DEFAULT 1234.5", "varchar(3) DEFAULT ''", "point DEFAULT '(1,2)'"))
}

func TestOlderRowsGetTheDefaultOfEachMySQLType(t *testing.T) {
	b := binlogged{newDesk(t), dbtest.Shared(t, binlogConfig(dbtest.KindMySQL, true))}
	followsDefaults(b.desk, b.db, b.capture("schema-changes.enabled = true"), addEach(
		"varchar(9) NOT NULL DEFAULT 'it''s é'", "varchar(9) NOT NULL", "int NOT NULL", "boolean DEFAULT true", "bit(1) DEFAULT 1", "bit(9) DEFAULT 257",
		"bigint unsigned DEFAULT 18446744073709551615", "decimal(9,2) DEFAULT 1.5", "double DEFAULT 0.1", "float DEFAULT 0.1", "varbinary(4) DEFAULT 0x00ff",
		"date DEFAULT '2020-02-03'", "time(1) DEFAULT '01:02:03.5'", "datetime(3) DEFAULT '2020-02-03 04:05:06.7'", "year DEFAULT 2020",
		"enum('a','b') NOT NULL", "set('a','b') DEFAULT 'a,b'", "text NOT NULL"))
}
