//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// sqlJob writes job.conf with a query between a source and sinks.
func (d *desk) sqlJob(env, source, query, sinks string) {
	d.Helper()
	d.write("job.conf", fmt.Sprintf("env { %s }\nsource { %s }\ntransform { Sql { query = %q } }\nsink {\n%s\n}\n", env, source, query, sinks))
}

func TestSQLNamesDirtyTextOrSetsItAside(t *testing.T) {
	const (
		source = `LocalFile { path = in.json, file_format_type = json, schema { fields { id = int, raw = string } } }`
		sink   = `LocalFile { path = out, file_format_type = parquet }`
	)
	d := newDesk(t)
	d.write("in.json", `{"id":1,"raw":"12"}`+"\n"+`{"id":2,"raw":"n/a"}`+"\n"+`{"id":3,"raw":""}`+"\n"+`{"id":4,"raw":"3.5"}`+"\n")
	d.sqlJob("", source, "select id, cast(row as int) from dual", sink)
	d.run(1, "check", "job.conf").says("job.conf:3", "SQL_MISMATCH", "select id, cast(row as int) from dual\n                    ^", `did you mean "raw"?`)

	d.sqlJob("", source, "select id, cast(raw as int) as n from dual", sink)
	d.run(1, "run", "job.conf").says("SQL_VALUE", `column "raw"`, `"n/a"`, "id = 2", "TRY_CAST")
	if files := d.visible(); files != nil {
		t.Errorf("the failed job left %v", files)
	}

	d.sqlJob("bad_rows.limit = 3", source, "select id, cast(raw as int) as n from dual", sink+"\nLocalFile { dead_letter = true, path = bad, file_format_type = json }")
	d.run(0, "run", "job.conf")
	d.expect("SELECT id, n FROM 'out/*.parquet'", "1|12")
	d.expect("SELECT count(*), min(row_data) FROM 'bad/*.json' WHERE column_name = 'raw'", `3|{"id":2,"raw":"n/a"}`)

	d.sqlJob("", source, "select id, try_cast(raw as int) as n, NULL AS memo from dual", `LocalFile { path = tried, file_format_type = parquet }`)
	d.run(0, "run", "job.conf")
	d.expect("SELECT count(*), count(n), max(n), count(memo) FROM 'tried/*.parquet'", "4|1|12|0")
}

func TestSQLKeepsAMirrorRightAndASinkNoticesALostKey(t *testing.T) {
	t.Parallel()
	const source = `FakeSource {
		schema { fields { id = int, city = string }, primaryKey { name = pk, columnNames = [id] } }
		rows = [
			{ kind = INSERT, fields = [1, oslo] }, { kind = INSERT, fields = [2, rome] }, { kind = INSERT, fields = [3, none] }
			{ kind = INSERT, fields = [4, lima] }, { kind = DELETE, fields = [1, oslo] }
			{ kind = UPDATE_BEFORE, fields = [2, rome] }, { kind = UPDATE_AFTER, fields = [2, none] }
			{ kind = UPDATE_BEFORE, fields = [3, none] }, { kind = UPDATE_AFTER, fields = [3, bern] }
		]
	}`
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		d.sqlJob("", source, "select id, upper(city) as city from dual where city != 'none'", fmt.Sprintf("Jdbc { %s, table = cities }", db.Options()))
		d.run(0, "run", "job.conf")
		db.Expect("SELECT id, city FROM cities ORDER BY id", "3|BERN\n4|LIMA")

		d.sqlJob("", source, "select upper(city) as city from dual", fmt.Sprintf("Jdbc { %s, table = keyless }", db.Options()))
		d.run(0, "run", "job.conf").says("CHANGES_APPENDED")
		d.sqlJob("", source, "select upper(city) as city from dual", fmt.Sprintf("Jdbc { %s, table = keyed, primary_keys = [id] }", db.Options()))
		d.run(1, "check", "job.conf").says("primary_keys", `"id"`)
	})
}
