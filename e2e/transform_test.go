//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// transformJob writes job.conf with a transform section.
func (d *desk) transformJob(env, source, transform, sink string) {
	d.Helper()
	d.write("job.conf", fmt.Sprintf("env {\n%s\n}\nsource {\n%s\n}\ntransform {\n%s\n}\nsink {\n%s\n}\n", env, source, transform, sink))
}

const changingItems = `FakeSource {
	schema { table = "shop.items", fields { id = int, name = string }, primaryKey { name = pk, columnNames = [id] } }
	rows = [
		{ kind = INSERT, fields = [1, "a-b"] }, { kind = INSERT, fields = [2, "c-d"] }
		{ kind = UPDATE_BEFORE, fields = [1, "a-b"] }, { kind = UPDATE_AFTER, fields = [1, "e-f"] }, { kind = DELETE, fields = [2, "c-d"] }
	]
	plugin_output = raw
}`

func TestChangesReachTheTargetThroughTransformsWithTheirKeyAndSinkTypes(t *testing.T) {
	atEachSite(t, func(s site) {
		s.transformJob("", changingItems, `
			Split { plugin_input = raw, plugin_output = split, split_field = name, separator = "-", output_fields = [name, rest] }
			DefineSinkType { plugin_input = split, plugin_output = typed, columns = [{ column = rest, type = "varchar(7)" }] }
			FieldRename { plugin_input = typed, plugin_output = named, specific = [{ field_name = id, target_name = item }] }`,
			s.jdbc("plugin_input = named"))
		s.run(0, "run", "job.conf")
		s.db.Expect("SELECT item, name, rest FROM items", "1|e|f")
		if s.db.Kind == dbtest.KindSQLite {
			s.db.Expect("SELECT type FROM pragma_table_info('items') WHERE name = 'rest'", "varchar(7)")
		} else {
			s.db.Expect("SELECT character_maximum_length FROM information_schema.columns WHERE column_name = 'rest' AND table_schema IN ('public', '"+s.db.Name+"')", "7")
		}
	})
}

func TestChangeStreamBecomesAHistoryFile(t *testing.T) {
	d := newDesk(t)
	d.transformJob("", changingItems, "RowKindExtractor { }", `LocalFile { path = out, file_format_type = json }`)
	d.run(0, "run", "job.conf")
	d.expect("SELECT string_agg(row_kind || id, ' ') FROM 'out/*.json'", "+I1 +I2 -U1 +U1 -D2")
}

func TestRowThatATransformFailsOnIsNamedOrSetAside(t *testing.T) {
	d := newDesk(t)
	d.write("in.json", `{"id": 1, "body": {"n": 5}}`+"\n"+`{"id": 2, "body": {}}`+"\n")
	const (
		source = `LocalFile { path = in.json, file_format_type = json, schema { fields { id = int, body = string } } }`
		pick   = `JsonPath { columns = [{ src_field = body, path = "$.n", dest_field = n, dest_type = int }] }`
		sink   = `LocalFile { path = out, file_format_type = json }`
	)
	d.transformJob("", source, pick, sink)
	d.run(1, "run", "job.conf").says("PATH_NOT_FOUND", "id = 2", "$.n")
	d.transformJob("bad_rows.limit = 5", source, pick, sink+"\nLocalFile { dead_letter = true, path = bad, file_format_type = json }")
	d.run(0, "run", "job.conf")
	d.expect("SELECT id || ':' || n FROM 'out/*.json'", "1:5")
	d.expect("SELECT count(*) FROM 'bad/*.json'", "1")
}

func TestTransformsThatCallModelsOrRunJavaAreRefusedByName(t *testing.T) {
	d := newDesk(t)
	for _, name := range []string{"LLM", "Embedding", "DynamicCompile"} {
		d.transformJob("", changingItems, name+" { }", "Console { }")
		d.run(1, "check", "job.conf").says("NOT_SUPPORTED", "the "+name+" transform")
	}
}

func TestMistakeInAnSQLJobIsShownAtItsPlace(t *testing.T) {
	d := newDesk(t)
	text, err := os.ReadFile("../examples/gifts.sql")
	d.check(err)
	d.write("wrong.sql", strings.Replace(string(text), "'csv'", "'cvs'", 1))
	d.run(1, "check", "wrong.sql").says("wrong.sql:9:24", `did you mean "csv"`)
}

func TestSinkThatNeedsAKeyRefusesAProjectionWithoutIt(t *testing.T) {
	d := newDesk(t)
	for _, transform := range []string{"Filter { fields = [name] }", `Sql { query = "select upper(name) as name from raw" }`} {
		d.transformJob("", changingItems, transform, `Jdbc { url = "jdbc:sqlite:shop.db", primary_keys = [id] }`)
		d.run(1, "run", "job.conf").says("primary_keys", `"id"`).neverSays("started")
	}
}
