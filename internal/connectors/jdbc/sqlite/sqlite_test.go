package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func parseURL(url string, s dialect.Settings) (_ *server, warnings []string, err error) {
	s.Secret, s.Warn = func(string) {}, func(w *diag.Error) { warnings = append(warnings, w.Message()) }
	parsed, err := parse("jdbc:sqlite:"+url, s)
	if err != nil {
		return nil, nil, err
	}
	return parsed.(*server), warnings, nil
}

// session is a connection that fails its test.
type session struct {
	*conn
	t *testing.T
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T, url string, settings dialect.Settings) session {
	t.Helper()
	s, _, err := parseURL(url, settings)
	if err == nil {
		err = s.Provide(t.Context(), table.ID{})
	}
	if err != nil {
		t.Fatal(err)
	}
	c := must(s.Connect(t.Context(), main))
	t.Cleanup(func() { _ = c.Close() })
	return session{c.(*conn), t}
}

var writing = dialect.Settings{Writing: true, Native: true}

// database returns a session on a new file, after running statements in it.
func database(t *testing.T, settings dialect.Settings, sql string) session {
	t.Helper()
	s := connect(t, filepath.Join(t.TempDir(), "test.db"), settings)
	s.do(sql)
	return s
}

func (s session) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s session) do(sql string) int64 {
	s.t.Helper()
	n, err := s.Exec(s.t.Context(), dialect.Query{SQL: sql})
	s.ok(err)
	return n
}

func (s session) expect(sql, want string) {
	s.t.Helper()
	var lines []string
	for _, row := range must(s.texts(s.t.Context(), sql)) {
		lines = append(lines, strings.Join(row, "|"))
	}
	equal(s.t, strings.Join(lines, "; "), want)
}

func (s session) describe(name string) *dialect.Description {
	return must(s.Describe(s.t.Context(), table.ID{Name: name}))
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func wantCode(t *testing.T, err error, code *diag.Code, text string) {
	t.Helper()
	if err == nil || diag.From(err, nil).Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, code.ID, text)
	}
}

func TestURLsAsPeopleWriteThemLeadToOneFile(t *testing.T) {
	dir := withoutLinks(t.TempDir())
	t.Chdir(dir)
	path := "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/"
	for _, url := range []string{
		"a b.db", "./x/../a b.db", path + "a b.db", "file:a%20b.db", "file:" + path + "a b.db?mode=ro&cache=shared", "file://" + path + "a%20b.db",
		"file://localhost" + path + "a%20b.db", "a b.db?journal_mode=WAL&busy_timeout=5000&foreign_keys=true&synchronous=OFF&open_mode=1&password=",
	} {
		s, warnings, err := parseURL(url, dialect.Settings{})
		if err != nil || warnings != nil || s.File() != filepath.Join(dir, "a b.db") {
			t.Errorf("%s: %v, %v, %v", url, s, warnings, err)
		}
	}
}

func TestURLsThatCannotWorkAreRefusedByName(t *testing.T) {
	for url, want := range map[string]string{
		"": ":memory:", ":memory:": ":memory:", "file::memory:?cache=shared": ":memory:", "file:x?mode=memory": ":memory:",
		":resource:a.db": ":resource:", "a.db?password=hunter2": "encrypted", "file://host/a.db": "host", "a.db?mode=ro": "read-only",
		"a.db?cache_size=1;DROP": "cache_size", "a.db?busy_timeout=soon": "busy_timeout", "file:%zz": "escape",
	} {
		if _, _, err := parseURL(url, writing); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("file:///a%20b.db?mode=ro&cache_size=-5")
	f.Fuzz(func(t *testing.T, url string) {
		if s, _, err := parseURL(url, writing); err != nil && diag.From(err, nil).Code == nil || err == nil && !filepath.IsAbs(s.File()) {
			t.Errorf("%v, %v", s, err)
		}
	})
}

func TestCommitsAreSyncedAndTheJournalModeChangesOnlyOnRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	_, warnings, _ := parseURL(path+"?synchronous=OFF&journal_mode=OFF&colour=red", writing)
	equal(t, len(warnings), 3)
	const modes = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
	connect(t, path+"?synchronous=OFF&journal_mode=OFF", writing).expect(modes, "delete|3")
	connect(t, path+"?journal_mode=WAL", dialect.Settings{}).expect(modes, "delete|3")
	connect(t, path+"?journal_mode=WAL", writing).expect(modes, "wal|3")
}

func TestOnlyProvideCreatesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new #1", "50%.db")
	s, _, _ := parseURL(path, writing)
	if _, err := s.Connect(t.Context(), main); !errors.Is(err, dialect.ErrNoDatabase) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("connecting created the file")
	}
	connect(t, path, writing).do("CREATE TABLE t (a)")
	if must(os.Stat(path)).Size() == 0 {
		t.Error("the table went elsewhere")
	}
}

func TestAFileThatIsNoDatabaseIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(path, []byte(strings.Repeat("id,name\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	s, _, _ := parseURL(path, writing)
	_, err := s.Connect(t.Context(), main)
	wantCode(t, err, diag.ConnectFailed, "a.csv: file is not a database")
}

func TestExecCountsTheRowsThatMatched(t *testing.T) {
	s := database(t, writing, "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2); -- two rows")
	equal(t, s.do("UPDATE t SET a = a"), 2)
	equal(t, s.do("CREATE TABLE u (a)"), 0)
	equal(t, s.do("DELETE FROM t WHERE a > 5"), 0)
}

func TestAWriterThatWaitsGoesBeforeOneThatJustCommitted(t *testing.T) {
	first := database(t, writing, "CREATE TABLE t (who)")
	second := connect(t, first.path, writing)
	first.ok(first.Begin(t.Context()))
	done := make(chan error)
	go func() {
		_, err := second.Exec(t.Context(), dialect.Query{SQL: "INSERT INTO t VALUES ('second')"})
		done <- err
	}()
	// With someone in the queue, not even nothing can be had at once.
	for first.turn.TryAcquire(0) {
		first.do("SAVEPOINT s; RELEASE s")
	}
	first.do("COMMIT")
	first.do("INSERT INTO t VALUES ('first')")
	first.ok(<-done)
	first.expect("SELECT who FROM t", "second; first")
}

func TestWaitingForALockEndsWithTheContextOrTheTimeout(t *testing.T) {
	other := database(t, dialect.Settings{}, "BEGIN IMMEDIATE")
	err := connect(t, other.path+"?busy_timeout=5", writing).Begin(t.Context())
	wantCode(t, err, diag.DatabaseBusy, "locked")
	equal(t, diag.IsTransient(err), true)

	s := connect(t, other.path, writing)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for s.turn.TryAcquire(1) {
			s.turn.Release(1)
		}
		cancel()
	}()
	equal(t, s.Begin(ctx), context.Canceled)
	other.ok(other.Close())
	s.ok(s.Begin(t.Context()))
}

func TestCancellingStopsAQueryBetweenItsRows(t *testing.T) {
	s := database(t, dialect.Settings{}, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := s.query(ctx, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1", nil, func(*statement) error {
		cancel()
		return nil
	})
	equal(t, err, context.Canceled)
	s.expect("SELECT 1", "1")
}
