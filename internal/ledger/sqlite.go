package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// busyLimit is how long a transaction waits for another process to let go.
	busyLimit = time.Minute
	// dyingLimit is how long a process that was just killed may keep its locks.
	dyingLimit = 500 * time.Millisecond
)

// folder is a ledger in a folder on a local disk.
type folder string

// Open opens the SQLite ledger in dir, creating both if need be.
func Open(ctx context.Context, dir string) (*Ledger, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(abs, 0o700)
	}
	f := folder(abs)
	if err == nil {
		err = f.makePrivate()
	}
	if err != nil {
		return nil, folder(dir).explain(err)
	}
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(f.path("ledger.db")), "/"), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(500)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", "secure_delete(FAST)"},
	}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, f.explain(err)
	}
	db.SetMaxOpenConns(1)
	l := &Ledger{db: db, store: f}
	if err := l.write(ctx, migrate); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

// makePrivate keeps the ledger, which can hold job text and rows, to its owner.
// SQLite gives its side files the mode of the main one.
func (f folder) makePrivate() error {
	file, err := os.OpenFile(f.path("ledger.db"), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return file.Close()
	}
	if !errors.Is(err, os.ErrExist) {
		return err
	}
	for _, name := range []string{"ledger.db", "ledger.db-wal", "ledger.db-shm"} {
		_ = os.Chmod(f.path(name), 0o600) // a ledger that another user owns keeps the mode that they gave it
	}
	return nil
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// begin waits in short turns, because SQLite's own wait cannot be cancelled, and
// is skipped when two processes create the ledger at once.
func (f folder) begin(ctx context.Context, db *sql.DB, write bool) (*tx, error) {
	for deadline := time.Now().Add(busyLimit); ; time.Sleep(5 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		inner, err := db.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: !write})
		if !busy(err) || time.Now().After(deadline) {
			return &tx{inner: inner, ctx: context.Background(), release: func() {}}, err
		}
	}
}

func (folder) now() string { return `CAST(unixepoch('subsec') * 1000 AS INTEGER)` }

func (folder) close() error { return nil }

// is reports whether an error is SQLite's, with one of these codes or a refinement of one.
func is(err error, wanted ...int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (slices.Contains(wanted, e.Code()) || slices.Contains(wanted, e.Code()&0xff))
}

func busy(err error) bool { return is(err, codes.SQLITE_BUSY) }

// full allows for a quota and for the journal's index, where SQLite only says that a write failed.
func full(err error) bool {
	return is(err, codes.SQLITE_FULL, codes.SQLITE_IOERR_WRITE, codes.SQLITE_IOERR_SHMSIZE) || errors.Is(err, syscall.ENOSPC)
}

func (f folder) explain(err error) error {
	problem := diag.LedgerFailed.Errorf("the ledger in %s: %w", string(f), err)
	switch {
	case busy(err):
		return diag.Transient(problem.Fix("another culvert process holds it; resume or end that process"))
	case full(err):
		return diag.Transient(problem.Fix("make room on its disk"))
	}
	return problem
}

// lock uses the system's file locks, which die with their process. A lock file
// is made and removed only behind a second one, or two processes could each
// hold a file of that name.
func (f folder) lock(ctx context.Context, job int64) (func(), error) {
	guarded := func(ctx context.Context, do func() error) error {
		ctx, cancel := context.WithTimeout(ctx, busyLimit)
		defer cancel()
		gate := flock.New(f.path("jobs.lock"))
		if _, err := gate.TryLockContext(ctx, 2*time.Millisecond); err != nil {
			return err
		}
		return errors.Join(do(), gate.Unlock())
	}
	file, mine := flock.New(f.path(fmt.Sprintf("job-%d.lock", job))), false
	for deadline := time.Now().Add(dyingLimit); ; time.Sleep(10 * time.Millisecond) {
		err := guarded(ctx, func() (err error) {
			mine, err = file.TryLock()
			return err
		})
		if err != nil {
			return nil, f.explain(errors.Join(err, file.Unlock()))
		}
		if mine {
			break
		}
		if time.Now().After(deadline) {
			return nil, locked(job)
		}
	}
	return func() {
		// A file left behind is harmless: the lock is what counts.
		_ = guarded(context.WithoutCancel(ctx), func() error { return errors.Join(file.Unlock(), os.Remove(file.Path())) })
		_ = file.Unlock()
	}, nil
}
