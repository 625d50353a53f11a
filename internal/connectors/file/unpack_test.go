package file

import (
	"fmt"
	"strings"
	"testing"

	at "github.com/culvert-sync/culvert/internal/archive/archivetest"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

const packedSchema = `, schema { fields { id = int, name = string } }`

func packings(pairs ...string) map[packing]string {
	return map[packing]string{
		zipPacking: at.Zip(pairs...), tarPacking: at.Tar(pairs...), tarGzipPacking: at.Gzip(at.Tar(pairs...)), tarZstdPacking: at.Zstd(at.Tar(pairs...)),
	}
}

// resumesAnywhere checks that each position gives the rows after it, and returns all the rows.
func (r *rig) resumesAnywhere(block string) []string {
	r.Helper()
	s := r.source(block)
	splits := r.splits(s)
	chunks, err := r.chunks(s, splits...)
	must(r, err)
	if len(splits) != 1 || len(chunks) < 4 {
		r.Fatalf("%d splits gave %d chunks", len(splits), len(chunks))
	}
	for i, c := range chunks {
		rest, err := r.chunks(s, connector.Split{Spec: splits[0].Spec, Size: splits[0].Size, Position: c.Position})
		must(r, err)
		equal(r, linesOf(rest), linesOf(chunks[i+1:]))
	}
	return linesOf(chunks)
}

func TestEveryFormatResumesAnywhereInEveryPacking(t *testing.T) {
	r := newRig(t)
	r.reader.BatchRows = 2
	sheet := r.workbook([]any{"id", "name"}, []any{1, "é"}, []any{2, "b"}, []any{3, "c"})
	for _, c := range []struct{ options, ending, contents string }{
		{"file_format_type = csv, csv_use_header_line = true", ".csv", "\ufeffname;id\r\né;1\r\nb;2\r\nc;3"},
		{"file_format_type = text, encoding = ISO-8859-1, delimiter = \",\"", ".txt", "1,\xe9\n2,b\n3,c\n"},
		{"file_format_type = json", ".JSON", `[{"id":1,"name":"é"},` + "\n" + `{"id":2,"name":"b"},{"id":3,"name":"c"}]`},
		{"file_format_type = xml, xml_row_tag = r", ".xml", `<d><r id="1" name="é"/><r id="2" name="b"/><r id="3" name="c"/></d>`},
		{"file_format_type = excel, skip_header_row_number = 1", ".xlsx", sheet},
	} {
		for kind, file := range packings("a"+c.ending, c.contents, "empty"+c.ending, "", "d/b"+c.ending+".gz", at.Gzip(c.contents)) {
			r.put("in/1", file, "in/2", at.Zstd(c.contents), "in/3", c.contents)
			got := r.resumesAnywhere(`path = "@/in", ` + c.options + packedSchema)
			if want := strings.Repeat("1|é 2|b 3|c ", 4); strings.Join(got, " ")+" " != want {
				t.Errorf("%s in %s gave %q", c.ending, kind, got)
			}
		}
	}
}

func TestOnlyEntriesOfTheFormatAreRead(t *testing.T) {
	r := newRig(t)
	const block = `path = "@/in", file_format_type = csv` + packedSchema
	r.put("in/day=1/a.zip", at.Zip("README.md", "# x", "a.csv", "1,a", "__MACOSX/a.csv", "\x00", ".git/b.csv", "x", "./b.dat", "2,b"))
	r.reads(block, "1|a|1")
	equal(t, r.warnings(diag.PartNotRead), 1)
	r.reads(block+`, archive_compress_codec = ZIP, archive_filter_pattern = "b.*"`, "2|b|1")
	_, err := r.tryRead(block + ", archive_compress_codec = tar_gz")
	refused(t, err, diag.WrongFileFormat, "a.zip", "tar_gz", "zip")
}

func TestALargePackedFileIsNotCutAndNamesItsBadLines(t *testing.T) {
	r := newRig(t)
	r.env.Lanes, r.tolerant = 4, true
	var text strings.Builder
	for i := 1; i <= 200_000; i++ {
		if i%90_000 == 0 {
			text.WriteByte('x')
		}
		fmt.Fprintf(&text, "%d,name\n", i)
	}
	for kind, file := range packings("a.csv", "0,a", "b.csv", text.String()) {
		r.put("big", file)
		r.bad = nil
		s := r.source(`path = "@/big", file_format_type = csv, file_split_size = 1000` + packedSchema)
		splits := r.splits(s)
		chunks, err := r.chunks(s, splits...)
		must(t, err)
		rows := 0
		for _, b := range batchesOf(chunks) {
			rows += b.Rows
		}
		if len(splits) != 1 || rows != 199_999 || len(r.bad) != 2 || r.bad[1].Where != r.path("big!b.csv:180000") {
			t.Errorf("%s gave %d splits, %d rows and %+v", kind, len(splits), rows, r.bad)
		}
	}
}

func TestAPackedFileThatIsCutOrChangedFailsTheJob(t *testing.T) {
	r := newRig(t)
	r.reader.BatchRows = 2
	const block = `path = "@/in", file_format_type = csv` + packedSchema
	text := strings.Repeat("12345,name\n", 9)
	files := packings("a.csv", text)
	files[gzipPacking], files[zstdPacking] = at.Gzip(text), at.Zstd(text)
	for _, file := range files {
		r.put("in", file[:len(file)-3])
		_, err := r.tryRead(block)
		refused(t, err, diag.DamagedArchive, "cut short", r.path("in"))
	}
	r.put("in", files[zipPacking])
	s := r.source(block)
	split := r.splits(s)[0]
	chunks, err := r.chunks(s, split)
	must(t, err)
	r.put("in", at.Zip("0.csv", "0,x", "a.csv", text))
	split.Position = chunks[0].Position
	_, err = r.chunks(s, split)
	refused(t, err, diag.FileChanged)
}

func TestAStoredPositionInsideAnArchiveKeepsItsMeaning(t *testing.T) {
	at, err := storedPosition.Decode([]byte(`{"v":1,"data":{"file":0,"within":{"size":9,"modified":5,"entry":2,"offset":0,"row":7}}}`))
	must(t, err)
	if *at.Within != (within{stamp: stamp{Size: 9, Modified: 5}, Entry: 2, Row: 7}) {
		t.Errorf("got %+v", *at.Within)
	}
}
