package file

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/testkit"
)

// trickyCSV has quoted fields that look like records.
func trickyCSV(seed uint64, rows int) (content string, want []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	pieces := []string{"\n", "\r\n", `"`, ",", "\n9,x\n", "é", "plain text", "\n9,\"x"}
	var out strings.Builder
	for i := range rows {
		name := "a"
		for range random.IntN(5) {
			name += pieces[random.IntN(len(pieces))]
		}
		fmt.Fprintf(&out, "%d,\"%s\"%s", i, strings.ReplaceAll(name, `"`, `""`), pieces[random.IntN(2)])
		want = append(want, fmt.Sprintf("%d|%s", i, name))
	}
	return out.String(), want
}

func numbered(rows int, format string) (content string, want []string) {
	var out strings.Builder
	for i := range rows {
		fmt.Fprintf(&out, format, i)
		want = append(want, strconv.Itoa(i)+"|é")
	}
	return out.String(), want
}

func TestCutFilesResumeAtEveryPosition(t *testing.T) {
	tricky, trickyRows := trickyCSV(1, 60)
	text, rows := numbered(60, "%d;é\r\n")
	barred, _ := numbered(60, "%d;é##")
	json, _ := numbered(60, "{\"id\":%d,\"name\":\"é\"}\n")
	utf16, err := charset.Lookup("UnicodeLittle")
	must(t, err)
	wide, err := utf16.Append([]byte(utf16.Mark()), []byte("id,name\n"+tricky))
	must(t, err)
	for name, c := range map[string]struct {
		block, content string
		want           []string
		cut            bool
	}{
		"csv":    {csvIn + "skip_header_row_number = 1, csv_use_header_line = true", "\ufeffa \"title\nid,name\n" + tricky, trickyRows, true},
		"escape": {csvIn + `escape_char = "\\"`, strings.ReplaceAll(tricky, `""x`, `\"x`), trickyRows, true},
		"text":   {textIn + `delimiter = ";", skip_header_row_number = 30`, strings.Repeat("title\n", 30) + text, rows, true},
		"rows":   {textIn + `delimiter = ";", row_delimiter = "##"`, barred, rows, true},
		"json":   {jsonIn, json, rows, true},
		"utf-16": {csvIn + "csv_use_header_line = true", string(wide), trickyRows, false},
		"off":    {csvIn + "enable_file_split = false", tricky, trickyRows, false},
	} {
		for _, size := range []int{1, 37, 200} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				r := newRig(t)
				r.env.Lanes, r.reader.BatchRows, r.reader.BatchBytes = 3, 4, 40*size
				r.put("in/a", c.content)
				s := r.source(fmt.Sprintf("%sfile_split_size = %d\n%s", idName, size, c.block))
				splits := r.splits(s)
				equal(t, len(splits) > 1, c.cut)
				equal(t, sizeOf(splits), int64(len(c.content)))
				equal(t, r.readResuming(s, splits), c.want)
			})
		}
	}
}

// readResuming reads splits, and checks that each goes on from every position.
func (r *rig) readResuming(s connector.Source, splits []connector.Split) (lines []string) {
	r.Helper()
	for _, split := range splits {
		chunks, err := r.chunks(s, split)
		must(r, err)
		equal(r, chunks[len(chunks)-1].Progress, split.Size)
		for i, c := range chunks {
			if len(c.Position) == 0 || i > 0 && c.Progress < chunks[i-1].Progress || len(rowsOf(chunks[i:i+1])) > r.reader.BatchRows {
				r.Fatalf("chunk %d of split %s: %+v", i, split.ID, c)
			}
			split.Position = c.Position
			rest, err := r.chunks(s, split)
			must(r, err)
			equal(r, rowsOf(rest), rowsOf(chunks[i+1:]))
		}
		lines = append(lines, linesOf(chunks)...)
	}
	return lines
}

func TestParquetIsCutByRowGroups(t *testing.T) {
	r := newRig(t)
	r.put("in/_SUCCESS", "")
	testkit.DuckDB(t, fmt.Sprintf("COPY (SELECT range id, 'é' \"name\" FROM range(9000)) TO '%s' (ROW_GROUP_SIZE 2048)", r.path("in/a.parquet")))
	_, want := numbered(9000, "%d")
	r.reader.BatchRows = 1500
	for lanes, cut := range map[int]bool{1: false, 2: true} {
		r.env.Lanes = lanes
		s := r.source(pqIn + "file_split_size = 15000")
		splits := r.splits(s)
		equal(t, len(splits) > 1, cut)
		equal(t, r.readResuming(s, splits), want)
	}
}

func TestALargeFileUsesAllLanesByDefault(t *testing.T) {
	r := newRig(t)
	content, want := trickyCSV(2, 200_000)
	r.put("in/a", content)
	equal(t, len(r.splits(r.source(csvIn+idName))), 1)

	r.env.Lanes = 4
	s, p := r.source(csvIn+idName), new(pool)
	must(t, s.Enumerate(t.Context(), p))
	if len(p.splits) < 4 || len(p.splits) > 20 || p.adds < 2 {
		t.Fatalf("%d bytes gave %d splits in %d steps", len(content), len(p.splits), p.adds)
	}
	r.reader.BatchBytes = 100_000
	chunks, err := r.chunks(s, p.splits...)
	must(t, err)
	equal(t, strings.Join(linesOf(chunks), "\n") == strings.Join(want, "\n"), true)
	for _, b := range batchesOf(chunks) {
		if b.Size() > 125_000 {
			t.Fatalf("a batch has %d bytes", b.Size())
		}
	}
}

func TestSmallFilesShareSplitsAndBatches(t *testing.T) {
	r := newRig(t)
	var want []string
	for i := range 2500 {
		r.put(fmt.Sprintf("in/%04d", i), strconv.Itoa(i))
		want = append(want, strconv.Itoa(i))
	}
	r.env.Lanes = 2
	s, p := r.source(textIn), new(pool)
	must(t, s.Enumerate(t.Context(), p))
	chunks, err := r.chunks(s, p.splits...)
	must(t, err)
	equal(t, linesOf(chunks), want)
	if len(p.splits) > 40 || p.adds != 1 || len(chunks) != len(p.splits) {
		t.Fatalf("%d splits, %d steps, %d chunks", len(p.splits), p.adds, len(chunks))
	}
}

func TestFewFilesSpreadOverManyLanes(t *testing.T) {
	r := newRig(t)
	r.env.Lanes = 10
	r.put("in/a", "a", "in/b", "b", "in/c", "c")
	equal(t, len(r.splits(r.source(textIn))), 3)
	r.reads(textIn, "a", "b", "c")
}

func TestPackedFilesResumeAtEveryPosition(t *testing.T) {
	r := newRig(t)
	r.reader.BatchRows = 4
	r.put("in/k=a/f", "1\n", "in/k=b/f", "2\n3\n4\n5\n6\n", "in/k=c/f", "7\n8\n")
	s := r.source(textIn)
	equal(t, r.readResuming(s, r.splits(s)), []string{"1|a", "2|b", "3|b", "4|b", "5|b", "6|b", "7|c", "8|c"})
}

func TestEnumerationResumesFromItsOwnListing(t *testing.T) {
	content, rows := trickyCSV(3, 200_000)
	for failAt := 2; ; failAt++ {
		r := newRig(t)
		r.env.Lanes = 2
		r.put("in/b", "-1,b\n", "in/c", content)
		p := &pool{failAt: failAt}
		err := r.source(csvIn+idName).Enumerate(t.Context(), p)
		if err == nil {
			equal(t, failAt > 2, true)
			return
		}
		equal(t, errors.Is(err, errInjected), true)
		r.put("in/a", "-2,late\n")
		r.env.Lanes = 1
		s := r.source(csvIn + idName)
		must(t, s.Enumerate(t.Context(), p))
		adds := p.adds
		must(t, s.Enumerate(t.Context(), p))
		equal(t, p.adds, adds)
		chunks, err := r.chunks(s, p.splits...)
		must(t, err)
		equal(t, strings.Join(linesOf(chunks), "\n") == "-1|b\n"+strings.Join(rows, "\n"), true)
	}
}

func TestARestoreMayAddATableButNotMoveOne(t *testing.T) {
	r := newRig(t)
	r.put("a", "a", "b", "b")
	entry := func(name, path, format string) string {
		return fmt.Sprintf(`{ path = "@/%s", file_format_type = %s, schema { table = %s } },`, path, format, name)
	}
	source := func(entries string) connector.Source { return r.source("tables_configs = [" + entries + "]") }
	p := new(pool)
	must(t, source(entry("a", "a", "text")).Enumerate(t.Context(), p))
	for _, other := range []string{entry("a", "b", "text"), entry("a", "a", "csv"), entry("b", "a", "text")} {
		refused(t, source(other).Enumerate(t.Context(), p), diag.JobChanged)
		_, err := r.chunks(source(other), p.splits...)
		refused(t, err, diag.JobChanged)
	}
	s := source(entry("b", "b", "text") + entry("a", "a", "text"))
	must(t, s.Enumerate(t.Context(), p))
	chunks, err := r.chunks(s, p.splits...)
	must(t, err)
	equal(t, linesOf(chunks), []string{"a", "b"})
}

func TestAFileThatWasNotBegunMayBeMended(t *testing.T) {
	r := newRig(t)
	r.put("in/a", "1,a\nx,b\n", "in/b", "3,c\n")
	s := r.source(csvIn + idName)
	splits := r.splits(s)
	chunks, err := r.chunks(s, splits...)
	refused(t, err, diag.BadValue)
	equal(t, len(chunks), 0)

	r.put("in/a", "1,a\n22,b\n")
	must(t, os.Remove(r.path("in/b")))
	_, err = r.chunks(s, splits...)
	refused(t, err, diag.FileNotFound, "in/b")
	r.put("in/b", "")
	chunks, err = r.chunks(s, splits...)
	must(t, err)
	equal(t, linesOf(chunks), []string{"1|a", "22|b"})
}

func TestAFileThatWasBegunMustNotChange(t *testing.T) {
	for name, block := range map[string]string{"partly read": "enable_file_split = false", "cut": "file_split_size = 4"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.env.Lanes, r.reader.BatchRows = 2, 1
			r.put("in/a", "1,a\n2,b\n3,c\n")
			s := r.source(csvIn + idName + block)
			splits := r.splits(s)
			if len(splits) == 1 {
				chunks, err := r.chunks(s, splits...)
				must(t, err)
				splits[0].Position = chunks[0].Position
			}
			_, err := r.chunks(r.source(csvIn+idName+"encoding = gbk"), splits...)
			refused(t, err, diag.JobChanged, "encoding")
			must(t, os.Chtimes(r.path("in/a"), time.Time{}, time.Unix(1, 0)))
			_, err = r.chunks(s, splits...)
			refused(t, err, diag.FileChanged, "modified", "afresh")
			r.put("in/a", "1,a\n")
			_, err = r.chunks(s, splits...)
			refused(t, err, diag.FileChanged, "12 bytes")
		})
	}
}

func TestAFileMustNotChangeUnderItsReader(t *testing.T) {
	r := newRig(t)
	r.reader.BatchRows = 1
	r.put("in/a", "a\nb\n")
	s := r.source(textIn)
	reader, err := s.Open(t.Context(), r.reader)
	must(t, err)
	refused(t, reader.Read(t.Context(), r.splits(s)[0], func(connector.Chunk) error {
		return os.Truncate(r.path("in/a"), 1)
	}), diag.FileChanged)
}

func FuzzCuttingChangesNothing(f *testing.F) {
	f.Add("a,\"b\n\"\"c\"\r\nd,e\rf,g", uint8(3), uint8(0))
	f.Add("\ufeffh\na,b\n\n\"c,d\n", uint8(1), uint8(3))
	f.Add("\xff\xfea\x00,\x00b\x00\n\x00", uint8(2), uint8(1))
	f.Add("a,b##c,d###e,f", uint8(2), uint8(2))
	blocks := []string{csvIn, textIn + "delimiter = \",\"\n", textIn + "delimiter = \",\", row_delimiter = \"##\"\n",
		csvIn + "skip_header_row_number = 1, escape_char = \"\\\\\"\n", jsonIn}
	f.Fuzz(func(t *testing.T, content string, size, dialect uint8) {
		r := newRig(t)
		r.put("in/a", content)
		block := blocks[int(dialect)%len(blocks)] + "schema { fields { a = string, b = string } }\n"
		want, wantErr := r.tryRead(block)
		r.env.Lanes, r.reader.BatchBytes = 2, 1+int(size)
		got, err := r.tryRead(fmt.Sprintf("%sfile_split_size = %d", block, 1+int(size)))
		if equal(t, err == nil, wantErr == nil); err == nil {
			equal(t, got, want)
		}
	})
}
