package sqljob

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

const sample = `/* config
env { job.name = "a*/b" }
*/
-- a comment; with a semicolon
CREATE TABLE t (id INT, price DECIMAL(5, 2)) WITH (
  'connector' = 'Jdbc', 'type' = 'source',
  'query' = 'select ''a;b'' -- "${v}"', /* not read */
  'properties' = '{ ssl = false,
     hosts = [a, b] }',
  'path' = 'C:\temp'
);
create table unused with ('connector' = 'Console', 'type' = 'sink');
CREATE TABLE u AS SELECT extract(year FROM d), -- why
  'x  y' FROM t;
INSERT INTO s SELECT * FROM ` + "`u`" + ` WHERE id>1;
INSERT INTO s SELECT t;
CREATE TABLE s WITH ('connector' = 'Console', 'type' = 'sink', 'keys' = '[id]');
`

func load(src string) (*hocon.Value, []*diag.Error) {
	var problems diag.List
	doc := Parse("job.sql", []byte(src), hocon.Options{Variables: map[string]string{"v": "7"}}, &problems)
	return doc.Root, problems.All()
}

func TestStatementsBecomePlugins(t *testing.T) {
	want := map[string]string{
		"env": `{"job.name":"a*/b"}`,
		"source": `[{"query":"select 'a;b' -- \"7\"","properties":{"ssl":false,"hosts":["a","b"]},"path":"C:\\temp",` +
			`"plugin_output":"t","plugin_name":"Jdbc"}]`,
		"transform": `[{"query":"SELECT extract(year FROM d), 'x  y' FROM t","plugin_input":"t","plugin_output":"u","plugin_name":"Sql"},` +
			"{\"query\":\"SELECT * FROM `u` WHERE id>1\"," + `"plugin_input":"u","plugin_output":"u__temp1","plugin_name":"Sql"}]`,
		"sink": `[{"keys":["id"],"plugin_input":"u__temp1","plugin_name":"Console"},{"keys":["id"],"plugin_input":"t","plugin_name":"Console"}]`,
	}
	for _, src := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
		root, problems := load(src)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		for section, json := range want {
			if got := root.Get(section).JSON(); got != json {
				t.Errorf("%s:\n got %s\nwant %s", section, got, json)
			}
		}
		from := root.Get("source").Items[0]
		got := fmt.Sprint(root.Get("env").Get("job.name").Pos, from.Fields[0].Pos, from.Get("query").Pos, from.Get("properties").Get("hosts").Pos)
		if want := "job.sql:2:18 job.sql:7:3 job.sql:7:13 job.sql:9:14"; got != want {
			t.Errorf("the places are %s, want %s", got, want)
		}
	}
}

func TestMistakesAreReportedWhereTheyAre(t *testing.T) {
	const tables = "CREATE TABLE t WITH ('connector'='A', 'type'='source');\nCREATE TABLE s WITH ('connector'='B', 'type'='sink');\n"
	for src, want := range map[string]string{
		"":                       "job.sql: the job has no source",
		tables:                   "job.sql: the job has no INSERT",
		tables + "DROP TABLE t;": "3:1: a job holds only",
		tables + "INSERT INTO s (a) SELECT a FROM t;":                    "3:15: an INSERT takes no list",
		tables + "INSERT INTO t SELECT t;":                               `3:13: there is no table "t" to write to`,
		tables + "INSERT INTO s SELECT a FROM s;":                        `3:29: there is no table "s" to read from`,
		tables + "INSERT INTO s SELECT a, b;":                            "3:15: this SELECT has no FROM",
		tables + "INSERT INTO s SELECT a FROM t\nINSERT INTO s SELECT t": "4:1: the statement before",
		tables + "CREATE TABLE t AS SELECT a FROM t;":                    `3:14: the table "t" is already created on line 1`,
		"CREATE TABLE t WITH ('connector'='A');":                         "1:14: this table needs 'type'",
		"CREATE TABLE t WITH ('a'='b' 'c'='d');":                         "1:30: expected a comma",
		"CREATE TABLE t WITH ('a'='b);":                                  "1:26: this quote is never closed",
		"/* config\nenv {}":                                              "1:1: this config comment is never closed",
		"/* config env { } */":                                           "1:1: these settings would be ignored",
		tables + "INSERT INTO s SELECT t;\n/* config\nenv { a = }\n*/":   "job.sql:5:",
	} {
		if root, problems := load(src); root != nil || len(problems) == 0 || !strings.Contains(problems[0].Error(), want) {
			t.Errorf("%s\ngave %v, want %s", src, problems, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, src string) {
		root, problems := load(src)
		if root == nil && len(problems) == 0 {
			t.Fatal("neither a job nor a problem")
		}
		for _, problem := range problems {
			if problem.Pos.Line > len(src)+1 {
				t.Fatalf("a place outside the file: %v", problem)
			}
		}
	})
}
