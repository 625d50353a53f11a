//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/archive/archivetest"
)

func (d *desk) contentsOf(name string) string {
	data, err := os.ReadFile(d.path(name))
	d.check(err)
	return string(data)
}

// runThroughKills kills the job a few times, each just as files appear, and then lets it finish.
func (d *desk) runThroughKills(rate int) {
	for range 3 {
		before := len(d.visible())
		d.start("run", "job.conf", "--job-id", "1", "-i", fmt.Sprint("rate=", rate)).await(func() bool { return len(d.visible()) > before }).kill()
	}
	d.run(0, "run", "job.conf", "--job-id", "1", "-i", "rate=0")
}

const throttled = "checkpoint.interval = 50, read_limit.rows_per_second = ${rate}"

func TestKillsInsideArchivesWorkbooksAndXMLLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const header = "use_header_line = true"
	for _, c := range []struct{ format, read, write, output string }{
		{"csv", header, "csv, compress_codec = gzip, enable_header_write = true", "read_csv('out/*.csv.gz', header = true, columns = {id: BIGINT, shard: INT, note: VARCHAR})"},
		{"excel", header, "json, compress_codec = zstd", "read_json('out/*.json.zst', columns = {id: BIGINT, shard: INT, note: VARCHAR})"},
		{"xml", "xml_row_tag = RECORD", "parquet", "'out/*.parquet'"},
	} {
		t.Run(c.format, func(t *testing.T) {
			d := newDesk(t)
			d.writeNotes(6000)
			d.job("", notesSource("parquet"), "LocalFile { path = parts, batch_size = 400, sheet_max_rows = 150, enable_header_write = true, file_format_type = "+c.format+" }")
			d.run(0, "run", "job.conf")
			var entries []string
			for _, name := range d.files("parts") {
				entries = append(entries, name, d.contentsOf("parts/"+name))
			}
			d.write("packed/a.tar.gz", archivetest.Gzip(archivetest.Tar(entries[:16]...)))
			d.write("packed/b.zip", archivetest.Zip(entries[16:]...))
			d.job("parallelism = 2, "+throttled, fmt.Sprintf("LocalFile { path = packed, file_format_type = %s, %s, %s }", c.format, c.read, notesSchema),
				"LocalFile { path = out, file_format_type = "+c.write+" }")
			d.runThroughKills(300)
			d.expectSame(c.output, "'in.parquet'")
		})
	}
}

func TestAKilledBinaryCopyShowsOnlyWholeFiles(t *testing.T) {
	d := newDesk(t)
	for i := range 40 {
		data := make([]byte, 150_000+i)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data) // it never fails
		d.write(fmt.Sprintf("in/%d/%d.bin", i%3, i), string(data))
	}
	d.job("parallelism = 2, "+throttled, "LocalFile { path = in, file_format_type = binary }", "LocalFile { path = out, file_format_type = binary }")
	d.runThroughKills(500)
	if in, out := strings.Join(d.files("in"), " "), strings.Join(d.files("out"), " "); in != out {
		t.Fatalf("copied %s, want %s", out, in)
	}
	for _, name := range d.files("in") {
		if d.contentsOf("in/"+name) != d.contentsOf("out/"+name) {
			t.Errorf("%s differs", name)
		}
	}
}
