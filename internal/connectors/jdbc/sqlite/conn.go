package sqlite

import (
	"context"
	"errors"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// conn is one session.
type conn struct {
	*server
	*handle
	hasTurn bool
}

var _ interface {
	dialect.Slicer
	dialect.Adapter
} = (*conn)(nil)

func (c *conn) configure(ctx context.Context) error {
	// Reading the schema finds a file that is no database. EXTRA also syncs the
	// removal of a rollback journal, which is the moment of its commit.
	sql := "SELECT count(*) FROM sqlite_schema; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
	if c.writing {
		sql += "PRAGMA cache_size = -32768;"
	}
	for _, pragma := range c.pragmas {
		sql += "PRAGMA " + pragma + ";"
	}
	return c.exec(ctx, sql)
}

// contended reports whether a source and a sink of this process would shut each
// other out, as they do without a write-ahead log. A lane whose writer waits for
// its own reader, or the reverse, would never go on.
func (c *conn) contended(ctx context.Context) (bool, error) {
	if !c.bothWays() {
		return false, nil
	}
	mode, err := c.texts(ctx, "PRAGMA main.journal_mode")
	return err == nil && mode[0][0] != "wal", err
}

// inTurn runs what may write. It keeps the turn for as long as a transaction is open.
func (c *conn) inTurn(ctx context.Context, do func() error) error {
	if c.writing && !c.hasTurn {
		wait, cancel := context.WithTimeout(ctx, dialect.LockTimeout)
		defer cancel()
		if c.turn.Acquire(wait, 1) != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return diag.Transient(diag.DatabaseBusy.Errorf("another lane or sink has been writing to %s for %s", c.path, dialect.LockTimeout).
				Fix("SQLite takes one writer at a time: lower checkpoint.interval, or give each sink a file of its own"))
		}
		c.hasTurn = true
	}
	err := do()
	if c.hasTurn && !c.inTransaction() {
		c.hasTurn = false
		c.turn.Release(1)
	}
	return c.explain(err)
}

func (c *conn) Begin(ctx context.Context) error {
	return c.inTurn(ctx, func() error { return c.begin(ctx) })
}

func (c *conn) begin(ctx context.Context) error {
	contended, err := c.contended(ctx)
	switch {
	case err != nil:
		return err
	case !c.writing:
		return c.exec(ctx, "BEGIN")
	case contended:
		// Pages that stay in memory until the commit keep no reader out.
		return c.exec(ctx, "PRAGMA cache_spill = OFF; BEGIN IMMEDIATE")
	}
	return c.exec(ctx, "BEGIN IMMEDIATE")
}

// atomically runs do in the open transaction, or else in one of its own.
func (c *conn) atomically(ctx context.Context, do func() error) error {
	return c.inTurn(ctx, func() error {
		if c.inTransaction() {
			return do()
		}
		err := c.begin(ctx)
		if err == nil {
			err = do()
		}
		if err == nil {
			err = c.exec(ctx, "COMMIT")
		}
		if c.inTransaction() {
			err = errors.Join(err, c.exec(context.WithoutCancel(ctx), "ROLLBACK"))
		}
		return err
	})
}

func (c *conn) Exec(ctx context.Context, q dialect.Query) (matched int64, err error) {
	err = c.inTurn(ctx, func() error {
		_, before := c.changes()
		err := c.exec(ctx, q.SQL, bounds(q.Params)...)
		if last, total := c.changes(); total != before {
			matched = last
		}
		return err
	})
	return matched, err
}

// Usurp has nothing to end: a file's locks die with the process that holds them.
func (c *conn) Usurp(context.Context, string) error { return nil }

func (c *conn) Close() error {
	if c.handle == nil {
		return nil
	}
	c.close()
	if c.handle = nil; c.hasTurn {
		c.turn.Release(1)
	}
	return nil
}

// explain gives a code to an error that is SQLite's own.
func (s *server) explain(err error) error {
	f, ok := errors.AsType[*failure](err)
	if _, explained := errors.AsType[*diag.Error](err); !ok || explained {
		return err
	}
	switch f.primary() {
	case lib.SQLITE_BUSY:
		return diag.Transient(diag.DatabaseBusy.Errorf("%s: %w", s.path, f).
			Fix("end the other program's transaction; after `PRAGMA journal_mode = WAL`, readers and a writer no longer wait for each other"))
	case lib.SQLITE_NOTADB:
		return diag.ConnectFailed.Errorf("%s: %w", s.path, f).Fix("name an SQLite 3 file that is not encrypted")
	case lib.SQLITE_CORRUPT:
		return diag.ConnectFailed.Errorf("%s: %w", s.path, f).Fix("restore the file from a backup, or try `.recover` in the sqlite3 shell")
	case lib.SQLITE_READONLY, lib.SQLITE_PERM, lib.SQLITE_CANTOPEN:
		return diag.AccessDenied.Errorf("%s: %w", s.path, f).Fix("check the permissions of the file and of its folder, where SQLite keeps its journal")
	case lib.SQLITE_FULL:
		return diag.Transient(diag.FileAccess.Errorf("%s: %w", s.path, f).Fix("make room on its disk"))
	case lib.SQLITE_IOERR:
		return diag.FileAccess.Errorf("%s: %w", s.path, f)
	case lib.SQLITE_CONSTRAINT, lib.SQLITE_MISMATCH, lib.SQLITE_TOOBIG:
		return diag.RowRefused.Errorf("%w", f)
	}
	if strings.HasPrefix(f.message, "no such table") {
		return diag.NoSuchTable.Errorf("%w", f)
	}
	return diag.StatementFailed.Errorf("%w", f)
}
