//go:build unix

package savepoint

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const rows = 20000

// Settings for env. A slow run would take most of a minute, so it is stopped halfway.
const (
	slow     = "read_limit.rows_per_second = 200\n"
	periodic = "checkpoint.interval = 100\n"
)

func lanes(n int) string { return fmt.Sprintf("parallelism = %d\n", n) }

// numbers returns a job that reads the ids below rows from files, for any env.
func numbers(t *testing.T, sink string) func(env string) string {
	dir := t.TempDir()
	for part := range 4 {
		var text strings.Builder
		for id := part; id < rows; id += 4 {
			fmt.Fprintln(&text, id)
		}
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(part, ".csv")), []byte(text.String()), 0o600))
	}
	return func(env string) string {
		return fmt.Sprintf("env {\n%s}\nsource { LocalFile { path = %q, file_format_type = csv, file_split_size = 8000, schema { fields { id = int } } } }\nsink { %s }", env, dir, sink)
	}
}

func fileSink(dir, options string) string {
	return fmt.Sprintf("LocalFile { path = %q, file_format_type = csv, data_save_mode = DROP_DATA\n%s }", dir, options)
}

func jdbcSink(db *dbtest.DB, options string) string {
	return fmt.Sprintf("Jdbc {\n%sgenerate_sink_sql = true, table = numbers, data_save_mode = DROP_DATA\n%s }", db.Options(), options)
}

func expectEachRowOnce(t *testing.T, dir string) {
	t.Helper()
	var ids []int
	for _, e := range must(os.ReadDir(dir)) {
		if !strings.HasSuffix(e.Name(), ".csv") {
			t.Fatalf("%s was left behind", e.Name())
		}
		lines := strings.Fields(string(must(os.ReadFile(filepath.Join(dir, e.Name())))))
		if len(lines) == 0 {
			t.Errorf("%s is empty", e.Name())
		}
		for _, line := range lines {
			ids = append(ids, must(strconv.Atoi(line)))
		}
	}
	slices.Sort(ids)
	if all, distinct := len(ids), len(slices.Compact(ids)); all != rows || distinct != rows {
		t.Errorf("%d rows, of which %d differ; want %d", all, distinct, rows)
	}
}

// tour takes a job from one machine to another, back, and to its end on a third under
// a new id, each time with another parallelism.
func tour(t *testing.T, text func(env string) string, env string) {
	c := onDisk(t)
	a, b, last := newMachine(t, c), newMachine(t, c), newMachine(t, c)
	a.runSome(text(env + slow + lanes(2)))
	check(t, b.restore(1, 1))
	b.runSome(text(env + slow + lanes(1)))
	check(t, a.restore(1, 1))
	expectNowhere(t, a.runSome(text(env+slow+lanes(2))), dbtest.Password)
	check(t, last.restore(1, 2))
	result := last.resume(2, text(env+lanes(3)))
	last.expectEnd(result, ledger.Finished)
	for _, count := range result.Counts {
		if count.Rows != rows {
			t.Errorf("the job counts %+v", count)
		}
	}
	for _, m := range []*machine{a, b, last} {
		if m.logged("some rows again") || m.logged("unfinished") {
			t.Errorf("a false alarm:\n%s", m.said.String())
		}
	}
}

func TestMovedJobWritesEachRowToFilesOnce(t *testing.T) {
	const fixedNames = "custom_filename = true, file_name_expression = part, is_enable_transaction = false"
	for name, c := range map[string]struct{ env, options string }{
		"published at checkpoints":     {periodic, ""},
		"published under fixed names":  {periodic, fixedNames},
		"held to the end":              {"", ""},
		"held, with a file if no rows": {"", fixedNames + ", create_empty_file_when_no_data = true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := t.TempDir()
			tour(t, numbers(t, fileSink(out, c.options)), c.env)
			expectEachRowOnce(t, out)
		})
	}
}

func TestMovedJobWritesEachRowToATableOnce(t *testing.T) {
	for _, kind := range []dbtest.Kind{dbtest.KindPostgres, dbtest.KindMariaDB, dbtest.KindSQLite} {
		for name, options := range map[string]string{"appended": "", "by key": "primary_keys = [id]", "loaded aside": "load_aside = true"} {
			t.Run(string(kind)+"/"+name, func(t *testing.T) {
				t.Parallel()
				db := dbtest.New(t, kind)
				tour(t, numbers(t, jdbcSink(db, options)), periodic)
				db.Expect("SELECT COUNT(*), COUNT(DISTINCT id) FROM numbers", fmt.Sprint(rows, "|", rows))
				db.Expect("SELECT COUNT(*) FROM culvert_markers", "0")
			})
		}
	}
}

func TestJobMovedAwayFromItsStagedFilesSaysSoAndGoesOnOnceTheyAreCopied(t *testing.T) {
	c, out := onDisk(t), filepath.Join(t.TempDir(), "out")
	text, b := numbers(t, fileSink(out, "")), newMachine(t, c)
	newMachine(t, c).runSome(text(slow))
	check(t, os.Rename(out, out+"-elsewhere"))
	check(t, b.restore(1, 1))
	expectError(t, b.resume(1, text(slow)).Err, diag.StagedFileLost, out, "not here")

	check(t, os.CopyFS(out, os.DirFS(out+"-elsewhere")))
	check(t, b.restore(1, 1))
	b.expectEnd(b.resume(1, text("")), ledger.Finished)
	expectEachRowOnce(t, out)
}

func TestDiscardingAMovedJobRemovesWhatItStagedBefore(t *testing.T) {
	c, out := onDisk(t), t.TempDir()
	text, b := numbers(t, fileSink(out, "")), newMachine(t, c)
	newMachine(t, c).runSome(text(slow))
	check(t, b.restore(1, 1))
	b.expectEnd(b.run(engine.Request{ID: 1, Discard: true}, text(""), nil), ledger.Canceled)
	if left := must(os.ReadDir(out)); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestJobThatWasMovedCanNeitherRunNorSpoilItsTargetFromItsOldLedger(t *testing.T) {
	c, db := onDisk(t), dbtest.Postgres(t)
	text, a, b := numbers(t, jdbcSink(db, "load_aside = true")), newMachine(t, c), newMachine(t, c)
	a.runSome(text(slow))
	check(t, b.restore(1, 1))
	b.expectEnd(b.run(engine.Request{ID: 1}, text(slow), atFirstWrite), ledger.SavepointDone)

	check(t, a.restore(1, 1))
	expectError(t, a.resume(1, text("")).Err, diag.JobMoved)
	a.expectEnd(a.run(engine.Request{ID: 1, Discard: true}, text(""), nil), ledger.Canceled)

	b.expectEnd(b.resume(1, text("")), ledger.Finished)
	db.Expect("SELECT COUNT(*), COUNT(DISTINCT id) FROM numbers", fmt.Sprint(rows, "|", rows))
}

func TestDiscardingAnHeirAndThenItsAncestorLeavesNothingInTheTarget(t *testing.T) {
	db := dbtest.Postgres(t)
	text, m := numbers(t, jdbcSink(db, "load_aside = true")), newMachine(t, onDisk(t))
	m.runSome(text(slow))
	check(t, m.restore(1, 2))
	m.expectEnd(m.run(engine.Request{ID: 2}, text(slow), atFirstWrite), ledger.SavepointDone)
	for _, id := range []int64{2, 1} {
		m.expectEnd(m.run(engine.Request{ID: id, Discard: true}, text(""), nil), ledger.Canceled)
	}
	db.Expect(`SELECT count(*), (SELECT count(*) FROM culvert_markers) FROM pg_tables WHERE tablename LIKE 'numbers\_%'`, "0|0")
}

func TestImportComparesTheTargetWithTheSavepoint(t *testing.T) {
	c, db := onDisk(t), dbtest.SQLite(t)
	text, a, b, third := numbers(t, jdbcSink(db, "")), newMachine(t, c), newMachine(t, c), newMachine(t, c)
	a.runSome(text(slow))
	check(t, b.restore(1, 1))
	db.Exec("UPDATE culvert_markers SET commit_checkpoint = commit_checkpoint - 1") // as after a return to a backup
	expectError(t, b.resume(1, text(slow)).Err, diag.TargetBehind)
	db.Exec("UPDATE culvert_markers SET commit_checkpoint = commit_checkpoint + 1")

	a.expectEnd(a.run(engine.Request{ID: 1}, text(slow), atFirstWrite), ledger.SavepointDone)
	b.expectEnd(b.run(engine.Request{ID: 1}, text(slow), atFirstWrite), ledger.SavepointDone)
	check(t, third.restore(1, 1))
	third.expectEnd(third.resume(1, text("")), ledger.Finished)
	if !b.logged("went on after this savepoint") || !third.logged("restored from this savepoint before") {
		t.Errorf("no warning of repeated rows:\n%s\n%s", b.said.String(), third.said.String())
	}
}

func TestMovedJobLeavesItsCursorToTheNextOfItsName(t *testing.T) {
	c, db, out := onDisk(t), dbtest.Postgres(t), t.TempDir()
	db.Exec(fmt.Sprintf("CREATE TABLE numbers (id int PRIMARY KEY); INSERT INTO numbers SELECT generate_series(0, %d)", rows/2-1))
	text := func(env string) string {
		return fmt.Sprintf("env {\njob.name = numbers\n%s}\nsource { Jdbc {\n%s%s } }\nsink { LocalFile { path = %q, file_format_type = csv } }", env, db.Options(),
			`query = "SELECT id FROM numbers WHERE 'hush-hush' <> ''", partition_column = id, split.size = 100, cursor_column = id, cursor_lookback = 0`, out)
	}
	expectNowhere(t, newMachine(t, c).runSome(text(slow)), dbtest.Password, "hush-hush")
	b := newMachine(t, c)
	check(t, b.restore(1, 1))
	b.expectEnd(b.resume(1, text(lanes(2))), ledger.Finished)
	db.Exec(fmt.Sprintf("INSERT INTO numbers SELECT generate_series(%d, %d)", rows/2, rows-1))
	b.expectEnd(b.run(engine.Request{ID: 2}, text(""), nil), ledger.Finished)
	expectEachRowOnce(t, out)
}

func TestMovedChangeCaptureGoesOnInItsSlotThroughRestoreAfterRestore(t *testing.T) {
	db := dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres, Unsynced: true, Settings: []string{"wal_level=logical"}})
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY); ALTER TABLE orders REPLICA IDENTITY FULL; INSERT INTO orders VALUES (0)")
	c, out := onDisk(t), t.TempDir()
	text := fmt.Sprintf("env { job.mode = STREAMING, %s}\nsource { Postgres-CDC {\n%stable-names = [%q] } }\nsink { %s }",
		periodic, db.Options(), db.Name+".public.orders", fileSink(out, ""))
	published := func() (ids []string) {
		for _, name := range must(filepath.Glob(filepath.Join(out, "*.csv"))) {
			ids = append(ids, strings.Fields(string(must(os.ReadFile(name))))...)
		}
		return slices.Sorted(slices.Values(ids))
	}
	a, b := newMachine(t, c), newMachine(t, c)
	for i, m := range []*machine{a, a, b, b, a} {
		if i > 0 {
			check(t, m.restore(1, 1))
			db.Exec(fmt.Sprintf("INSERT INTO orders VALUES (%d)", i))
		}
		arrived := func(step engine.Step) bool {
			return step == engine.Settle && slices.Contains(published(), strconv.Itoa(i))
		}
		if m.expectEnd(m.run(engine.Request{ID: 1}, text, arrived), ledger.SavepointDone); i != 2 { // that run leaves no file, as in a crash
			expectNowhere(t, m.save(1), dbtest.Password)
		}
	}
	if got := strings.Join(published(), " "); got != "0 1 2 3 4" {
		t.Errorf("the files hold %s", got)
	}
	db.Expect("SELECT COUNT(*) FROM pg_replication_slots", "1")

	// The slot moves on without a savepoint, so the newest one has lost its place.
	db.Exec("INSERT INTO orders VALUES (5)")
	db.Exec("SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots")
	db.Exec("SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots")
	check(t, b.restore(1, 1))
	expectError(t, b.resume(1, text).Err, diag.ChangesLost)
}
