//go:build unix

package e2e

import "testing"

func TestReplacementInAQueryMayNameAGroupButNotAnUnsetVariable(t *testing.T) {
	d := newDesk(t)
	const source = `file_format_type = csv, schema { fields { name = string } }`
	d.write("in", "ann-7\n")
	d.queryJob("", source, "select regexp_replace(name, '(?<first>[a-z]+)-', '${first} ') as name from rows", "")
	d.run(0, "run", "job.conf")
	d.expect("SELECT name FROM 'out/*.json'", "ann 7")
	d.queryJob("", source, "select regexp_replace(name, '(?<first>[a-z]+)-', '${last}') as name from rows", "")
	d.run(1, "run", "job.conf").says("UNSET_VARIABLE")
}

func TestNameThatAQueryGivesTwiceIsOneJSONKeyWithTheLaterValue(t *testing.T) {
	d := newDesk(t)
	d.write("in", "ann,7\n")
	d.queryJob("", `file_format_type = csv, schema { fields { name = string, n = int } }`, "select *, upper(name) as name from rows", "")
	d.run(0, "run", "job.conf")
	d.expect("SELECT trim(content, chr(10)) FROM read_text('out/*.json')", `{"name":"ANN","n":7}`)
}
