//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

// queryJob reads the file "in" through one query into JSON files in "out".
func (d *desk) queryJob(env, source, query, moreSinks string) {
	d.Helper()
	d.write("job.conf", fmt.Sprintf(`env { %s }
		source { LocalFile { plugin_output = rows, path = in, %s } }
		transform { Sql { plugin_input = rows, plugin_output = kept, query = "%s" } }
		sink {
			LocalFile { plugin_input = kept, path = out, file_format_type = json }
			%s
		}`, env, source, query, moreSinks))
}

func TestColumnsThatNothingUsesAreNotDecoded(t *testing.T) {
	t.Parallel()
	const schema = `, schema { fields { id = int, junk = int, name = string } }`
	for name, c := range map[string]struct{ source, text string }{
		"csv":         {"file_format_type = csv" + schema, "1,x,ann\n2,y,bob\n"},
		"json":        {"file_format_type = json" + schema, `{"id":1,"junk":"x","name":"ann"}` + "\n" + `{"name":"bob","id":2,"junk":[1]}`},
		"json arrays": {"file_format_type = json" + schema, `[1,"x","ann"]` + "\n" + `[2,{},"bob"]`},
		"parquet":     {source: "file_format_type = parquet" + schema},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			if d.write("in", c.text); c.text == "" {
				d.query("COPY (FROM (VALUES (1, 1e15::BIGINT, 'ann'), (2, 1e15::BIGINT, 'bob')) t(id, junk, name)) TO 'in' (FORMAT parquet)")
			}
			d.queryJob("", c.source, "select upper(name) as name from rows where id > 1", "")
			d.run(0, "run", "job.conf")
			d.expect("SELECT name FROM 'out/*.json'", "BOB")
			d.run(0, "verify", "job.conf")

			d.queryJob("", c.source, "select 7 as seven from rows", "")
			d.run(0, "run", "job.conf")
			d.expect("SELECT count(seven) FROM read_json('out/*.json', union_by_name = true)", "2")

			d.queryJob("", c.source, "select junk from rows", "")
			d.run(1, "run", "job.conf").says("junk")
		})
	}
}

func TestRowThatATransformFailsOnIsSetAsideWholeAndReplayedThroughIt(t *testing.T) {
	d := newDesk(t)
	const source = `file_format_type = csv, schema { fields { id = int, n = int, name = string } }`
	const letters = `LocalFile { dead_letter = true, path = bad, file_format_type = json }`
	d.write("in", "1,5,ann\n2,0,bob\n3,2,cy\n")
	d.queryJob("", source, "select id, 10 / n as share from rows", "")
	d.run(1, "run", "job.conf").says("Transform[0]-Sql", "id = 2")

	d.queryJob("bad_rows.limit = 5", source, "select id, 10 / n as share from rows", letters)
	d.run(0, "run", "job.conf", "--job-id", "7").says("1  rows set aside as bad", "culvert replay")
	d.expect("SELECT plugin, row_data FROM 'bad/*.json'", `Transform[0]-Sql|{"id":2,"n":0,"name":"bob"}`)

	d.queryJob("bad_rows.limit = 5", source, "select id, 10 / (n + 1) as share from rows", letters)
	d.run(0, "replay", "job.conf", "--job-id", "7")
	d.expect("SELECT string_agg(id || '=' || share, ' ' ORDER BY id) FROM 'out/*.json'", "1=2 2=10 3=5")
}
