//go:build unix

package e2e

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestCopyReadsEachFormOfAFileAsTheCleanOne(t *testing.T) {
	t.Parallel()
	const want = `{"id":1,"day":"2025-01-31","price":1234.5,"ok":true}` + "\n" + `{"id":2,"day":"2025-04-03","price":0.5,"ok":false}` + "\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split("id\tday\tprice\tok\r\n1\t2025-01-31\t1234.5\ttrue\r\n2\t2025-04-03\t0.5\tfalse\r\n", ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"windows.csv": "\ufeff id , day,price,ok,\r\n\r\n1,2025-01-31,1234.5,TRUE,\r\n,,,,\r\n2,2025-04-03,0.5,FALSE,\r\n",
		"german.csv":  "Bericht;;;\n\nid;day;price;ok\n1;31.01.2025;1.234,5;ja\n2;03.04.2025;0,5;nein",
		"us.csv":      "id,day,price,ok\n1,1/31/2025,\"1,234.5\",yes\n2,4/3/2025,.5,no\n",
		"unicode.txt": utf16,
		"array.json":  "[\n" + strings.Replace(strings.ReplaceAll(want, ",", ",\n "), "}", "},", 1) + "]",
		"pretty":      strings.ReplaceAll(want, ",", ",\n "),
		"rows.xml":    `<shop><rows><r id="1"><day>2025-01-31</day><price>1234.5</price><ok>true</ok></r><r id="2"><day>2025-04-03</day><price>0.5</price><ok>false</ok></r></rows></shop>`,
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.write(name, text)
			d.copy(0, name, "out.json").neverSays("WARN", "warning")
			d.expectText("out.json", want)
		})
	}
}

func TestCopyNamesTheFlagThatSettlesADoubt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, says, flags, want string }{
		{"day\n03/04/2025\n", "--day-first", "--day-first", `{"day":"2025-04-03"}`},
		{"day\n03/04/2025\n", "--type day=string", "--date-format MM/dd/yyyy", `{"day":"2025-03-04"}`},
		{"a;n\nx;1.234\n", "--decimal-mark", "--decimal-mark ,", `{"a":"x","n":1234}`},
		{"city\nK\xf6ln\n", "--encoding", "--encoding windows-1252", `{"city":"Köln"}`},
		{"a,b\n1,\"x\" y\n", "--quote none", "--quote none", `{"a":1,"b":"\"x\" y"}`},
	} {
		t.Run(c.flags, func(t *testing.T) {
			d := newDesk(t)
			d.write("in.csv", c.text)
			d.copy(1, "in.csv", "out.json").says("in.csv", c.says)
			d.copy(0, append([]string{"in.csv", "out.json"}, strings.Fields(c.flags)...)...)
			d.expectText("out.json", c.want+"\n")
		})
	}
}

func TestCopyKeepsLateValuesAndLateKeys(t *testing.T) {
	d := newDesk(t)
	d.write("late.csv", "code,n,word\n"+strings.Repeat("12,1,3\n", 200_000)+"007,1.125,N/A\n")
	d.copy(0, "late.csv", "csv.parquet").says("--null N/A")
	d.expect("SELECT concat_ws(' ', code, n, word) FROM 'csv.parquet' WHERE n > 1", "007 1.125 N/A")
	d.copy(1, "late.csv", "bad/x.parquet", "--type", "n=int").says("late.csv:200002", "--type n=decimal").neverSays("declare")
	if left := d.files("bad"); left != nil {
		t.Errorf("the failed copy left %v", left)
	}

	d.write("late.jsonl", strings.Repeat(`{"id":1,"user":{"name":"a"}}`+"\n", 50_000)+`{"id":2,"user":{"a.b ${c}":[{"x y":1.5}]},"extra":"here"}`)
	d.copy(0, "late.jsonl", "json.parquet")
	d.expect(`SELECT concat_ws(' ', extra, "user"."a.b ${c}"[1]."x y") FROM 'json.parquet' WHERE id = 2`, "here 1.5")
	for from, name := range map[string]string{"late.jsonl": "a.csv", "json.parquet": "b.csv"} {
		d.copy(0, from, name)
		d.expect(`SELECT json_extract("user", '$."a.b ${c}"[0]."x y"') FROM '`+name+`' WHERE id = 2`, "1.5")
	}
}

func TestCopyReplacesNoFileUnasked(t *testing.T) {
	d := newDesk(t)
	d.write("a.csv", "n\n1\n")
	d.write("out/a.csv", "precious")
	d.write("out/other.txt", "precious")
	d.copy(1, "a.csv", "out/a.csv").says("exists", "--replace")
	d.copy(2, "a.csv", "out/a.csv", "--append").says("folder")
	d.copy(2, "a.csv", "./a.csv", "--replace").says("the same file")
	d.copy(1, "*.csv", "a.csv", "--replace").says("both read and written")
	d.check(os.Symlink("a.csv", d.path("link.csv")))
	d.copy(1, "link.csv", "a.csv", "--replace").says("both read and written")
	d.copy(2, "a.csv", "/dev/stdout").says("pipe")
	d.write("notes", "precious")
	d.copy(2, "a.csv", "notes", "--replace").says("no folder")
	d.copy(0, "*.csv", "all.csv").says("TO lies inside FROM")
	d.expectText("out/a.csv", "precious")
	d.copy(0, "a.csv", "out/", "--to-format", "csv", "--replace")
	d.expectText("out/a.csv", "n\n1\n")
	d.expectText("out/other.txt", "precious")

	d.copy(0, "a.csv", "lake", "--append")
	d.copy(0, "a.csv", "lake", "--append")
	d.copy(1, "a.csv", "lake", "--replace").says("--append has added")
	d.expect("SELECT count(*) FROM 'lake/*.parquet'", "2")
}

func TestCopyReadsFoldersWildcardsAndArchives(t *testing.T) {
	d := newDesk(t)
	d.write("in/sales_1.csv", "id,city\n1,Lyon\n")
	d.write("in/sales_2.csv", "City;ID;qty\nOslo;2;5\n")
	d.write("in/deep/sales_3.csv", "id,city\n3,Rome\n")
	d.write("in/stock.csv", "sku,left\nb1,4\n")
	d.copy(1, "in", "all.csv").says("other columns", "--table '*'")
	d.copy(0, "in/sales_*.csv", "flat.csv").says("differ in their columns")
	d.expectText("flat.csv", "id,city,qty\n1,Lyon,\n2,Oslo,5\n")
	d.copy(0, "in/**/sales_?.csv", "shop.db").says("table sales", "Copied 3 rows")
	d.copy(0, "in", "each.db", "--table", "*").says("4 tables")
	d.copy(0, "each.db", "stock.csv", "--table", "stock")
	d.expectText("stock.csv", d.textOf("in/stock.csv"))

	packed, err := os.Create(d.path("stock.zip"))
	d.check(err)
	archive := zip.NewWriter(packed)
	for name, text := range map[string]string{"README.txt": "Hello", "data/stock.tsv": "sku\tleft\nb1\t4\n"} {
		entry, err := archive.Create(name)
		d.check(err)
		fmt.Fprint(entry, text)
	}
	d.check(archive.Close())
	d.check(packed.Close())
	d.copy(0, "stock.zip", "unpacked.csv.gz").says("README.txt")
	d.copy(0, "unpacked.csv.gz", "unpacked.csv")
	d.expectText("unpacked.csv", d.textOf("in/stock.csv"))
}

func TestPrintedJobGivesTheSameFileAsTheCopy(t *testing.T) {
	d := newDesk(t)
	const name = `in "${x}" [1]/a=b.c.csv`
	d.write(name, "Stock\n;include;a.b;${y};a.b;é\\\n1;007;1,5;31.01.2025;x;y\n")
	d.write("job.conf", d.copy(0, name, "${o}/out.json", "--print-job").stdout.String())
	d.run(0, "run", "job.conf")
	d.expectText("${o}/out.json", `{"column_1":1,"include":"007","a.b":1.5,"${y}":"2025-01-31","a.b_2":"x","é\\":"y"}`+"\n")
	d.copy(0, name, "again.json").neverSays("WARN")
	d.expectText("again.json", d.textOf("${o}/out.json"))
}

func TestCopyGoesToS3AndBack(t *testing.T) {
	d, bucket := newDesk(t), dbtest.MinIO(t)
	copyAs := func(code int, args ...string) *process {
		p := d.command(binary, append([]string{"copy"}, args...)...)
		p.cmd.Env = append(p.cmd.Env, "AWS_ENDPOINT_URL_S3=http://"+bucket.Server.Address(), "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_ACCESS_KEY_ID="+dbtest.User, "AWS_SECRET_ACCESS_KEY="+dbtest.Password)
		return p.start().wait(code).neverSays(dbtest.Password, "WARN")
	}
	root := "s3://" + bucket.Name
	d.write("a.csv", "zip,n\n00501,1.5\n")
	copyAs(0, "a.csv", root+"/raw/a.csv.gz")
	copyAs(1, "a.csv", root+"/raw/a.csv.gz").says("--replace")
	copyAs(0, root+"/raw/*.gz", root+"/a.parquet")
	copyAs(0, root+"/a.parquet", "back.csv")
	d.expectText("back.csv", d.textOf("a.csv"))
}
