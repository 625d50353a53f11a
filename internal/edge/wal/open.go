package wal

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/localpath"
)

// The files beside a WAL.
const (
	JournalSuffix  = "-journal"
	lockSuffix     = ".lock"
	newSuffix      = ".new"       // while it is being built
	damagedSuffix  = ".damaged"   // the last one from which something was lost
	importedSuffix = ".seatunnel" // SeaTunnel's own, after it was taken over
)

// lockWait covers a process that was just killed, and a look by [Running].
const lockWait = time.Second

// Options are the settings of an open WAL.
type Options struct {
	Path      string        // absolute, and no link; empty keeps the WAL in memory
	MaxSize   int64         // of the file and its journal together
	Retention time.Duration // of ACKED batches, while there is room
	Log       *slog.Logger
}

// Open locks a WAL and checks all of it. It creates one that is missing, takes
// over SeaTunnel's, and repairs one that is damaged, logging what was lost.
func Open(ctx context.Context, o Options) (*WAL, error) {
	w := &WAL{options: o, stored: make(chan struct{}, 1), freed: make(chan struct{}, 1), moved: make(chan struct{}, 1)}
	if err := w.open(ctx); err != nil {
		_ = w.Close() // the first error is the one that matters
		return nil, explain(o.Path, err)
	}
	w.cursors = w.state.Cursors
	return w, nil
}

func (w *WAL) open(ctx context.Context) (err error) {
	path := w.options.Path
	if path == "" {
		if w.db, err = connect(""); err == nil {
			err = create(w.db)
		}
		w.state = newState()
		return err
	}
	if err := localpath.MakeDir(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if w.lock, err = lock(ctx, path); err != nil {
		return err
	}
	switch err = identify(ctx, path); {
	case errors.Is(err, fs.ErrNotExist):
		err = build(path, func(*change) error { return nil }, nil)
	case errors.Is(err, errSeaTunnel):
		err = takeOver(ctx, path, w.options.Log)
	}
	if err == nil {
		err = w.load(ctx)
	}
	if errors.Is(err, ErrDamaged) && ctx.Err() == nil {
		if err = salvage(ctx, path, err, w.options.Log); err == nil {
			err = w.load(ctx)
		}
	}
	if err == nil {
		w.allocateJournal()
	}
	return err
}

func newState() State { return State{Version: formatVersion, ID: uuid.NewString()} }

func lock(ctx context.Context, path string) (*flock.Flock, error) {
	file := flock.New(path + lockSuffix)
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	_, err := file.TryLockContext(wait, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = diag.WALInUse.Errorf("an agent is running on this WAL, and holds its lock").Fix("stop it, or choose another queue.sqlite-path")
	}
	return file, err
}

// Running reports whether an agent holds the WAL at path.
func Running(path string) bool {
	file := flock.New(path+lockSuffix, flock.SetFlag(os.O_RDONLY))
	defer file.Close() //nolint:errcheck // only looked at
	free, err := file.TryRLock()
	return err == nil && !free
}

var errSeaTunnel = errors.New("it is SeaTunnel's WAL, which culvert-agent takes over when it first starts")

// identify returns nil if the file at path says that it is a WAL of ours.
func identify(ctx context.Context, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	var header [72]byte
	_, err = f.ReadAt(header[:], 0)
	_ = f.Close() // before SQLite opens it, since any close drops the process's locks on a file
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if binary.BigEndian.Uint32(header[68:]) == applicationID {
		if header[18] != 1 || header[19] != 1 {
			return fmt.Errorf("%w: its header names another kind of journal", ErrDamaged)
		}
		return nil
	}
	db, err := connect(path)
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // only read
	switch tables, err := texts(ctx, db, "SELECT name FROM sqlite_schema"); {
	case err != nil:
		return err
	case slices.Contains(tables, "edge_agent_wal"):
		return errSeaTunnel
	case len(tables) > 0 && !slices.Contains(tables, "agent_state"):
		return diag.WALFailed.Errorf("it is the database of another program").Fix("choose another queue.sqlite-path")
	}
	return fmt.Errorf("%w: its header is missing or wrong", ErrDamaged)
}

func texts(ctx context.Context, q querier, text string) ([]string, error) {
	return collect(query(ctx, q, func(rows *sql.Rows, s *string) error { return columns(rows, s) }, text))
}

// load connects, and reads every row to see that nothing is wrong or missing.
func (w *WAL) load(ctx context.Context) (err error) {
	db, err := connect(w.options.Path, append(durable, fmt.Sprintf("journal_size_limit(%d)", w.journalSize()))...)
	if err != nil {
		return err
	}
	if w.state, err = verify(ctx, db); err != nil {
		return errors.Join(err, db.Close())
	}
	w.db = db
	return nil
}

func verify(ctx context.Context, db *sql.DB) (State, error) {
	state, err := readState(ctx, db)
	if err != nil {
		return state, err
	}
	if faults, err := texts(ctx, db, "PRAGMA integrity_check(1)"); err != nil {
		return state, err
	} else if !slices.Equal(faults, []string{"ok"}) {
		return state, fmt.Errorf("%w: its pages do not fit together", ErrDamaged)
	}
	var found State
	for b, err := range batches(ctx, db, "") {
		if err != nil {
			return state, err
		}
		found.tally(b).Add(b.tally(), 1)
	}
	held, err := positions(ctx, db)
	if err == nil && (found.Live != state.Live || found.Dead != state.Dead || int64(len(held)) != state.Positions) {
		err = fmt.Errorf("%w: rows are missing", ErrDamaged)
	}
	return state, err
}

// build makes a WAL aside and then gives it the name path, so that a file of that name is
// always whole. Just before, retire may put the old file away.
func build(path string, fill func(*change) error, retire func() error) (err error) {
	aside := path + newSuffix
	defer os.Remove(aside) //nolint:errcheck // gone unless something failed
	if err := os.WriteFile(aside, nil, 0o600); err != nil {
		return err
	}
	db, err := connect(aside, "journal_mode(OFF)", "synchronous(FULL)", "fullfsync(ON)")
	if err != nil {
		return err
	}
	if err = create(db); err == nil {
		_, err = transact(db, newState(), fill)
	}
	if err = errors.Join(classify(err), db.Close()); err == nil && retire != nil {
		err = retire()
	}
	if err != nil {
		return err
	}
	for _, journal := range []string{JournalSuffix, "-wal", "-shm"} {
		if err := os.Remove(path + journal); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.Rename(aside, path); err != nil {
		return err
	}
	return localpath.SyncDir(filepath.Dir(path))
}

// keepAs gives a file a second name. Only where there are no links does it lose its first.
func keepAs(path, name string) error {
	_ = os.Remove(name) // if it stays, the rest says so
	if os.Link(path, name) == nil {
		return nil
	}
	return os.Rename(path, name)
}

// journalSize is the part of the size cap that is left to the journal.
func (w *WAL) journalSize() int64 { return min(max(w.options.MaxSize/16, 14*pageSize), 4<<20) }

func (w *WAL) journalAllocation() int64 { return min(w.journalSize(), 1<<20) }

// allocateJournal claims disk space for the journal, so that batches can still be deleted
// once the disk is full. SQLite takes a journal that begins with zeros for an empty one.
func (w *WAL) allocateJournal() {
	f, err := os.OpenFile(w.options.Path+JournalSuffix, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return // SQLite reports it if it matters
	}
	if info, err := f.Stat(); err == nil {
		_, _ = f.Write(make([]byte, max(0, w.journalAllocation()-info.Size())))
	}
	_ = f.Close()
}

func release(db *sql.DB, lock *flock.Flock) (err error) {
	if db != nil {
		err = db.Close()
	}
	if lock != nil {
		err = errors.Join(err, lock.Close())
	}
	return err
}
