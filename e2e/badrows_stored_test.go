package e2e

import "testing"

// storedLetter is a dead letter as the first release wrote it.
const storedLetter = `{"job_id":"1","plugin":"Source[0]-LocalFile","table_id":"stock","row_kind":"INSERT","place":"stock.csv:2","column_name":"qty",` +
	`"code":"BAD_VALUE","reason":"not a number","row_data":"{\"id\":2,\"qty\":6}","rejected_at":"2026-12-01T10:00:00.123456Z"}`

func TestADeadLetterOfTheFirstReleaseIsReplayed(t *testing.T) {
	d := newDesk(t)
	d.write("stock.csv", "1,5\n2,six\n")
	d.job("bad_rows.limit = 1", "LocalFile { path = stock.csv, file_format_type = csv, schema { table = stock, fields { id = int, qty = int } } }",
		"LocalFile { path = out, file_format_type = json }\nLocalFile { dead_letter = true, path = bad, file_format_type = json }")
	d.run(0, "run", "job.conf", "--job-id", "1")
	d.write("first.json", storedLetter+"\n")
	d.expect("SELECT count(*) FROM (SELECT column_name FROM (DESCRIBE FROM 'first.json') EXCEPT SELECT column_name FROM (DESCRIBE FROM 'bad/*.json'))", "0")

	d.write("bad/"+d.files("bad")[0], storedLetter+"\n")
	d.run(0, "replay", "job.conf", "--job-id", "1")
	d.expect("SELECT id, qty FROM 'out/*.json' ORDER BY id", "1|5\n2|6")
}
