//go:build unix

package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestBadUsageExitsWithTwo(t *testing.T) {
	d := newDesk(t)
	for _, line := range []string{
		"rnu", "run", "run a.conf b.conf", "run a.conf --nope", "run a.conf --job-id x", "run a.conf --restore 0",
		"run a.conf --job-id 1 --restore 2", "run a.conf -i novalue", "run a.conf -i table_name=x",
		"preview a.conf -n 0", "plugins Nope", "explain NOPE", "version extra",
	} {
		d.run(2, strings.Fields(line)...).says("error[")
	}
	d.run(1, "run", "absent.conf").says("absent.conf", "JOB_UNREADABLE")
}

func TestAllProblemsOfAFileComeAtOnceAndNothingRuns(t *testing.T) {
	d := newDesk(t)
	d.write("job.conf", `env { paralelism = 2 }
source { FakeSource { schema { fields { id = integer } } } }
sink { LocalFile { path = "out/${region}", file_format_type = parqet } }`)
	for _, command := range []string{"run", "check", "preview"} {
		d.run(1, command, "job.conf").says(
			"job.conf:1:7: warning[UNKNOWN_OPTION]", `did you mean "parallelism"?`, "  1 | env { paralelism = 2 }\n    |       ^\n",
			"job.conf:2:46: error[BAD_TYPE]", "job.conf:3:32: error[UNSET_VARIABLE]", `did you mean "parquet"?`)
	}
	if s := d.run(1, "run", "job.conf", "--json").summary(); len(s.Errors) != 3 || s.Errors[2].Line != 3 {
		t.Errorf("got %+v", s)
	}
	if files := d.files("."); len(files) != 1 {
		t.Errorf("a bad job left %v", files)
	}
}

func TestCheckAndPreviewShowTheJobAndWriteNothing(t *testing.T) {
	d := newDesk(t)
	d.write("in.csv", "1,上海\n2,\n3,\"a\x1b[2Jb\"\n4,unseen\n")
	d.write("out/keep.txt", "old")
	d.job("typo = 1", "LocalFile { plugin_output = shop.cities, path = in.csv, file_format_type = csv, schema { fields { id = int, city = string } } }",
		"Console { plugin_input = shop.cities }\nLocalFile { plugin_input = shop.cities, path = out, data_save_mode = DROP_DATA }")
	d.run(0, "check", "job.conf", "--connect").says("table shop.cities", "city  string", "valid, with 1 warning",
		"Sink[0]-Console <- Source[0]-LocalFile\n  tables: shop.cities\n  guarantee: at least once", "guarantee: exactly once", "Sink[1]-LocalFile is reachable")
	d.run(1, "check", "job.conf", "--strict").says("error[UNKNOWN_OPTION]")
	d.run(0, "preview", "job.conf", "-n", "3").says("1  上海\n", "2  NULL\n", `a\x1b[2Jb`).neverSays("unseen", "\x1b")
	if files := d.files("."); len(files) != 3 {
		t.Errorf("the folder now holds %v", files)
	}

	d.check(os.Remove(d.path("in.csv")))
	d.run(0, "check", "job.conf")
	d.run(1, "check", "job.conf", "--connect").says("in.csv")
}

func TestSummaryCountsEachTableAtEachPlugin(t *testing.T) {
	d := newDesk(t)
	d.job("parallelism = 2", `FakeSource { plugin_output = all, tables_configs = [
			{ row.num = 3, schema { table = shop.a, fields { id = int } } }
			{ row.num = 0, schema { table = shop.b, fields { id = int } } } ] }`,
		`Console { plugin_input = all }, LocalFile { plugin_input = all, path = "out/${database_name}/${table_name}", file_format_type = json }`)
	s := d.run(0, "run", "job.conf", "--json").says("rowIndex=").summary()
	if s.RowsRead != 6 || s.RowsWritten != 12 || len(s.Sinks) != 4 || s.Sinks[2].Table != "shop.a" || s.Sinks[2].Rows != 6 || s.Sinks[3].Rows != 0 || s.Resume != "" {
		t.Errorf("got %+v", s)
	}
	d.expect("SELECT count(*) FROM 'out/shop/a/*.json'", "6")
}

func TestSecretsReachNoOutput(t *testing.T) {
	d := newDesk(t)
	d.write("bad.conf", "env {}\nsource { FakeSource { password = \"hunter2-long } }\n")
	d.run(1, "check", "bad.conf").says("bad.conf:2:").neverSays("hunter2")

	// The encoded path is a secret, and the job fails inside it.
	d.write("hunter2-long/a.csv", "x\n")
	d.job(`shade.identifier = base64, shade.options = [path]`,
		`LocalFile { path = "${where}", file_format_type = csv, schema { fields { id = int } } }`, "Console {}")
	d.run(1, "run", "job.conf", "-i", "where=aHVudGVyMi1sb25n").says("BAD_VALUE", "where=******").neverSays("hunter2", "aHVudGVy")
}

func TestTerminalGetsAProgressBarAndPipesGetNone(t *testing.T) {
	d := newDesk(t)
	d.job("read_limit.rows_per_second = 1000", numbered(1500), "LocalFile { path = out }")
	d.run(0, "run", "job.conf").neverSays("\r", "█")

	terminal, tty, err := pty.Open()
	d.check(err)
	p := d.command(binary, "run", "job.conf")
	p.cmd.Stderr, p.cmd.Env = tty, append(p.cmd.Env, "TERM=xterm")
	p.start()
	d.check(tty.Close())
	_, _ = io.Copy(&p.stderr, terminal) // ends with an error when the process does
	p.wait(0).says("█", "%, ", " rows/s, ", "s left")
	d.check(terminal.Close())
}

func TestReferenceCommands(t *testing.T) {
	d := newDesk(t)
	d.run(0, "plugins").says("source     FakeSource", "transform  Sql", "sink       LocalFile")
	d.run(0, "plugins", "localfile").says("LocalFile source", "LocalFile sink", "partition_by (list)", "path (string")
	d.run(0, "plugins", "env").says("job.retry.times (int, default 3)")
	d.run(0, "explain", "bad_value").says("BAD_VALUE", "What to do")
	d.run(0, "version").says("culvert ")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		d.run(0, "completion", shell).says("__complete")
	}
	d.run(0, "__complete", "explain", "UNS").says("UNSET_VARIABLE")
}

func TestLedgerLivesInTheUsersStateFolderByDefault(t *testing.T) {
	d := newDesk(t)
	d.job("", numbered(1), "Console {}")
	p := d.command(binary, "run", "job.conf")
	p.cmd.Env = append(p.cmd.Env, "CULVERT_STATE_DIR=", "XDG_STATE_HOME="+d.path("xdg"))
	p.start().wait(0)
	d.run(0, "run", "job.conf", "--state-dir", "chosen")
	for _, name := range []string{"xdg/culvert/ledger.db", "chosen/ledger.db"} {
		_, err := os.Stat(d.path(name))
		d.check(err)
	}
}

func TestWhatWouldBeDroppedOrMistakenIsWarnedOf(t *testing.T) {
	d := newDesk(t)
	d.write("in.json", `{"ID":1,"k":"a","j":"b"}`)
	d.write("out/part_0.json", "{}")
	d.write("out/part_1.json", "{}")
	d.write("out/.culvert-99-0123456789-0/s0-l0-g2-a1-0", "{}")
	const source = "LocalFile { path = in.json, file_format_type = json, schema { fields { id = int, k = string, j = string } } }"
	d.job("", source, `LocalFile { path = out, file_format_type = json, file_name_expression = part, is_enable_transaction = false
		partition_by = [k, j], partition_dir_expression = "${k0}=${v0}" }`)
	d.run(0, "run", "job.conf").says(`no key "id"`, `"j" is in neither`, "job 99 is unfinished", "holds 2 files")

	d.job("", source, `LocalFile { path = out, file_name_expression = "../x_${transactionId}" }`)
	d.run(1, "run", "job.conf").says("leads out of path")

	d.check(os.Mkdir(d.path("pq"), 0o755))
	d.query("COPY (SELECT 1 AS id) TO 'pq/a.parquet'; COPY (SELECT 2 AS id, 3 AS more) TO 'pq/b.parquet'")
	d.job("", "LocalFile { path = pq, file_format_type = parquet }", "Console {}")
	d.run(0, "run", "job.conf").says("b.parquet\" has 2 columns")
}
