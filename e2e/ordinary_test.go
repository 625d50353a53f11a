//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

// fromNotepad returns text as Windows saves it, in three ways.
func fromNotepad(text string) map[string]string {
	text = strings.ReplaceAll(text, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return map[string]string{"marked": "\ufeff" + text, "wide": "\xff\xfe" + string(wide), "unmarked": string(wide)}
}

func TestJobFilesSavedOnWindowsRun(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"job.conf": `env { job.mode = BATCH } # München
			source { LocalFile { path = "größe.csv", file_format_type = csv, schema { fields { id = int } } } }
			sink { LocalFile { path = out, file_format_type = json } }`,
		"job.json": `{"env": {"job.mode": "BATCH"},
			"source": [{"plugin_name": "LocalFile", "path": "größe.csv", "file_format_type": "csv", "schema": {"fields": {"id": "int"}}}],
			"sink": [{"plugin_name": "LocalFile", "path": "out", "file_format_type": "json"}]}`,
		"job.sql": `/* config
env { job.mode = BATCH }
*/
CREATE TABLE a WITH ('connector' = 'LocalFile', 'type' = 'source', 'path' = 'größe.csv', 'file_format_type' = 'csv', 'schema' = '{ fields { id = int } }');
CREATE TABLE b WITH ('connector' = 'LocalFile', 'type' = 'sink', 'path' = 'out', 'file_format_type' = 'json');
INSERT INTO b SELECT id FROM a;`,
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.write("größe.csv", "7\n")
			for _, saved := range fromNotepad(text) {
				d.write(name, saved)
				d.run(0, "run", name)
			}
			d.expect("SELECT count(*), sum(id) FROM 'out/*.json'", "3|21")
		})
	}
}

func TestOrdinaryFilesSurviveKillsOnManyLanes(t *testing.T) {
	t.Parallel()
	const rows = 30_000
	var export, array strings.Builder
	for id := 1; id <= rows; id++ {
		// Only the last row says which comes first, day or month.
		day := 1 + id%12 + 12*(id/rows)
		fmt.Fprintf(&export, "%d;\"a;\n%[1]d\";1.%03d,5;%02d/03/2025\n", id, id%1000, day)
		fmt.Fprintf(&array, `,{"id":%d,"note":"a;\n%[1]d","amount":1%03d.5,"day":"2025-03-%02d"}`, id, id%1000, day)
	}
	csv, json := "Sales in March\n\nID ; Note ; Amount ; Day\n"+export.String(), "["+array.String()[1:]+"]"
	for format, text := range map[string]string{"csv": csv, "json": json} {
		t.Run(format, func(t *testing.T) {
			d := newDesk(t)
			d.write("clean.json", json)
			d.write("in/a", text)
			d.write("in/b", fromNotepad(strings.ReplaceAll(text, "a;\n", "a;\f"))["unmarked"])
			d.job("parallelism = 3, checkpoint.interval = 40, read_limit.rows_per_second = 15000",
				fmt.Sprintf(`LocalFile { path = in, file_format_type = %s, csv_use_header_line = %t, file_split_size = 200000
				schema { fields { id = int, note = string, amount = double, day = date } } }`, format, format == "csv"),
				"LocalFile { path = out, file_format_type = parquet }")
			for range 4 {
				before := len(d.visible())
				if p := d.start("run", "job.conf", "--job-id", "1"); p.until(func() bool { return len(d.visible()) > before }) {
					p.kill()
				}
			}
			d.run(0, "run", "job.conf", "--job-id", "1")
			d.expectSame("(SELECT id, replace(note, chr(12), chr(10)), amount, day FROM 'out/*.parquet')", "(FROM 'clean.json' UNION ALL FROM 'clean.json')")
		})
	}
}

func TestAnAmbiguousDateStopsTheJobAndNamesTheOption(t *testing.T) {
	d := newDesk(t)
	d.write("in.csv", "id,day\n1,03/04/2025\n")
	d.job("job.mode = BATCH", "LocalFile { path = in.csv, file_format_type = csv, csv_use_header_line = true, date_order = ${order:auto}\nschema { fields { id = int, day = date } } }",
		"LocalFile { path = out, file_format_type = json }")
	d.run(1, "run", "job.conf").says("in.csv:2", `"03/04/2025" could start with the day or with the month`, "date_order")
	d.run(0, "run", "job.conf", "-i", "order=month_first")
	d.expect("SELECT day FROM 'out/*.json'", "2025-03-04")
}
