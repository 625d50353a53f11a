//go:build unix

package dbtest

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	defer StopAll()
	m.Run()
}

func TestResultsAreTheDatabasesOwnText(t *testing.T) {
	Each(t, func(t *testing.T, db *DB) {
		t.Parallel()
		db.Exec("CREATE TABLE t (id int, day date, note text); INSERT INTO t VALUES (1, '2024-02-29', ''), (2, NULL, 'é')")
		db.Expect("SELECT * FROM t ORDER BY id DESC", "2|NULL|é\n1|2024-02-29|")
	})
}

func TestPrivateServerKeepsCommitsThroughAKillAndLeavesNoFolder(t *testing.T) {
	for kind, encrypted := range map[Kind][2]string{
		KindPostgres: {"SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "t"},
		KindMySQL:    {"SHOW STATUS LIKE 'Ssl_version'", "Ssl_version|TLSv1.3"},
		KindMariaDB:  {"SHOW STATUS LIKE 'Ssl_version'", "Ssl_version|TLSv1.3"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			db := Private(t, Config{Kind: kind, TLS: true})
			db.Expect(encrypted[0], encrypted[1])
			db.Exec("CREATE TABLE t (id int); INSERT INTO t VALUES (7)")
			db.Server.Kill()
			if db.SQL.Ping() == nil {
				t.Error("the killed server answers")
			}
			need(t, db.Server.Restart())
			db.Expect("SELECT id FROM t", "7")
			db.Server.Stop()
			if _, err := os.Stat(db.Server.Dir); err == nil {
				t.Errorf("%s is left", db.Server.Dir)
			}
		})
	}
}
