//go:build unix

// Package dbtest gives tests and benchmarks real databases. Each server listens on
// a free loopback port and has a folder of its own, and both go when the process
// that started it does, however that ends.
package dbtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// Kind is a kind of database.
type Kind string

// The kinds of database.
const (
	KindPostgres Kind = "postgres"
	KindMySQL    Kind = "mysql"
	KindMariaDB  Kind = "mariadb"
	KindSQLite   Kind = "sqlite"
)

// Kinds lists them all.
var Kinds = []Kind{KindPostgres, KindMySQL, KindMariaDB, KindSQLite}

// Postgres returns a fresh database on the shared PostgreSQL server.
func Postgres(t testing.TB) *DB { t.Helper(); return New(t, KindPostgres) }

// MySQL returns a fresh database on the shared MySQL server.
func MySQL(t testing.TB) *DB { t.Helper(); return New(t, KindMySQL) }

// MariaDB returns a fresh database on the shared MariaDB server.
func MariaDB(t testing.TB) *DB { t.Helper(); return New(t, KindMariaDB) }

// SQLite returns a fresh database file.
func SQLite(t testing.TB) *DB { t.Helper(); return New(t, KindSQLite) }

// Each runs a subtest with a fresh database of each kind.
func Each(t *testing.T, test func(*testing.T, *DB)) {
	t.Helper()
	for _, kind := range Kinds {
		t.Run(string(kind), func(t *testing.T) { test(t, New(t, kind)) })
	}
}

// New returns a fresh database on the server of that kind which all tests of the
// process share. If that is not installed the test is skipped, or in CI fails.
func New(t testing.TB, kind Kind) *DB {
	t.Helper()
	if kind == KindSQLite {
		db, err := OpenSQLite(filepath.Join(t.TempDir(), "test.db"))
		return adopt(t, db, err)
	}
	return Shared(t, Config{Kind: kind, Unsynced: true})
}

// Shared is [New] on a server with settings, which the tests that ask for the same ones share.
func Shared(t testing.TB, c Config) *DB {
	t.Helper()
	server, err := sharedServer(c)
	need(t, err)
	db, err := server.Create()
	return adopt(t, db, err)
}

// Private returns a fresh database on a server that only this test uses, so that
// it may change its settings, and kill and restart it through [DB.Server].
func Private(t testing.TB, c Config) *DB {
	t.Helper()
	server, err := Start(c)
	need(t, err)
	t.Cleanup(server.Stop)
	return On(t, server)
}

// On returns a fresh database on a server that the caller started.
func On(t testing.TB, server *Server) *DB {
	t.Helper()
	db, err := server.Create()
	return adopt(t, db, err)
}

func adopt(t testing.TB, db *DB, err error) *DB {
	t.Helper()
	need(t, err)
	db.t = t
	t.Cleanup(func() { _ = db.SQL.Close() })
	return db
}

func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skipf("%v; `make test` installs it", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

type sharedEntry struct {
	sync.Mutex
	server *Server
	err    error
}

// shared holds a *sharedEntry for each config, as text.
var shared sync.Map

func sharedServer(c Config) (*Server, error) {
	stored, _ := shared.LoadOrStore(fmt.Sprint(c), &sharedEntry{})
	entry := stored.(*sharedEntry)
	entry.Lock()
	defer entry.Unlock()
	if entry.server == nil && entry.err == nil {
		entry.server, entry.err = Start(c)
	}
	return entry.server, entry.err
}

// StopAll stops the shared servers and waits until their folders are gone. It is
// for TestMain; without it they go a moment after the process.
func StopAll() {
	for _, stored := range shared.Range {
		entry := stored.(*sharedEntry)
		entry.Lock()
		if entry.server != nil {
			entry.server.Stop()
			entry.server = nil
		}
		entry.Unlock()
	}
}
