//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// roundTrips copies a file to each kind of target and back, and has DuckDB compare the names,
// the types and the values. The databases get the table t.
func (d *desk) roundTrips(file, read string) (databases []*dbtest.DB) {
	d.Helper()
	original, databases := fmt.Sprintf(read, file), []*dbtest.DB{dbtest.SQLite(d), dbtest.Postgres(d)}
	columns := func(relation string) string {
		return d.query("SELECT column_name, column_type FROM (DESCRIBE FROM " + relation + ")")
	}
	want := columns(original)
	for i, target := range [][]string{{"t.parquet"}, {"t.xlsx"}, {copyURL(databases[0]), "-t", "t"}, {copyURL(databases[1]), "-t", "t"}} {
		name := fmt.Sprintf("back%d%s", i, filepath.Ext(file))
		d.copy(0, append([]string{file}, target...)...).neverSays("WARN", "warning")
		d.copy(0, target[0], name).neverSays("WARN", "warning")
		d.expectSame(fmt.Sprintf(read, name), original)
		if got := columns(fmt.Sprintf(read, name)); got != want {
			d.Errorf("%s has the columns\n%s\nwant\n%s", name, got, want)
		}
	}
	return databases
}

var isoDay = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)

// sheetText returns the rows under a workbook's header as [dbtest.DB.Text] would.
func (d *desk) sheetText(name string) string {
	book, err := excelize.OpenFile(d.path(name))
	d.check(err)
	shown, err := book.GetRows(book.GetSheetName(0))
	d.check(err)
	rows, err := book.GetRows(book.GetSheetName(0), excelize.Options{RawCellValue: true})
	d.check(err)
	d.check(book.Close())
	var lines []string
	for r := 1; r < len(rows); r++ {
		cells := make([]string, len(rows[0]))
		for i := range cells {
			switch {
			case i >= len(rows[r]) || rows[r][i] == "":
				cells[i] = "NULL"
			case isoDay.MatchString(shown[r][i]):
				cells[i] = shown[r][i]
			default:
				cells[i] = rows[r][i]
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func TestPublicTablesAreCopiedToEachTargetAndBack(t *testing.T) {
	t.Parallel()
	eachSample(t, "tables", "*", func(d *desk, path string) {
		read := "read_csv('%s', sample_size = -1)"
		if filepath.Ext(path) == ".json" {
			read = "read_json('%s', sample_size = -1)"
		}
		original, databases := fmt.Sprintf(read, path), d.roundTrips(path, read)

		// Other programs read the targets too, so that two mistakes cannot cancel out.
		d.expectSame("'t.parquet'", original)
		types := d.query("SELECT string_agg(format('''{}'': ''{}''', column_name, column_type), ', ') FROM (DESCRIBE FROM " + original + ")")
		for _, text := range []string{d.sheetText("t.xlsx"), databases[0].Query("SELECT * FROM t"), databases[1].Query("SELECT * FROM t")} {
			d.write("held.txt", text)
			d.expectSame("read_csv('held.txt', auto_detect = false, header = false, delim = '|', quote = '', escape = '', nullstr = 'NULL', columns = {"+types+"})", original)
		}
	})
}

func TestAwkwardValuesAreCopiedToEachTargetAndBack(t *testing.T) {
	d := newDesk(t)
	d.write("odd one.csv", `zip,"a ""b"", ${c}",big,card,exact,day,at,ok,none
00501,=1+1,9007199254740993,123456789012345678901,12345678901234567.891,1899-12-31,2026-03-01 09:14:05.123456,true,
10001,"two
lines",-1,2,0.125,2026-03-01,2026-03-01 00:00:01,false,
,"",4,,,,,,
7,NA,0,3,-5.5,,,,
`)
	d.roundTrips("odd one.csv", "read_csv('%s', all_varchar = true, allow_quoted_nulls = false)")
	d.expect("SELECT string_agg(column_type, ' ') FROM (DESCRIBE FROM 't.parquet')", "VARCHAR VARCHAR BIGINT VARCHAR DECIMAL(38,3) DATE TIMESTAMP BOOLEAN VARCHAR")
}
