package wal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
)

var (
	// ErrDamaged marks a WAL that is not as it was written. Opening it again repairs it.
	ErrDamaged = errors.New("the WAL is damaged")
	// ErrFull says that the WAL has no room for a batch.
	ErrFull = errors.New("the WAL has reached queue.max-size")
	// ErrDisk marks a failure that may pass, such as a full disk.
	ErrDisk = errors.New("the WAL's disk is full or not usable")
)

// classify marks an error of SQLite as [ErrDisk] or [ErrDamaged].
func classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok || errors.Is(err, ErrDisk) || errors.Is(err, ErrDamaged) {
		return err
	}
	switch e.Code() & 0xff {
	case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_BUSY, codes.SQLITE_NOMEM, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return fmt.Errorf("%w: %w", ErrDisk, err)
	case codes.SQLITE_INTERRUPT:
		return err
	}
	// Our statements are sound, so even a missing column is the file's fault.
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	problem := diag.From(fmt.Errorf("%s: %w", path, classify(err)), diag.WALFailed)
	if errors.Is(problem, ErrDamaged) {
		problem.Fix("start the agent, which repairs it")
	}
	return problem
}

// connect opens a file that exists, or with no path a database in memory.
func connect(path string, pragmas ...string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	if path == "" {
		dsn = url.URL{Scheme: "file", Opaque: ":memory:"}
	}
	dsn.RawQuery = url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": append([]string{"busy_timeout(5000)"}, pragmas...)}.Encode()
	db, err := sql.Open("sqlite", dsn.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

var durable = []string{"journal_mode(PERSIST)", "synchronous(FULL)", "fullfsync(ON)", "secure_delete(OFF)", "cache_size(-2048)"}

// create lays out an empty database.
func create(db *sql.DB) error {
	_, err := db.Exec(fmt.Sprintf("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; %s COMMIT", pageSize, schema))
	return err
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// query yields each row as scan reads it, and ends with the first error.
func query[T any](ctx context.Context, q querier, scan func(*sql.Rows, *T) error, text string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := q.QueryContext(ctx, text, args...)
		if err != nil {
			yield(none, classify(err))
			return
		}
		defer rows.Close() //nolint:errcheck // rows.Err reports it
		for rows.Next() {
			var row T
			if err := scan(rows, &row); err != nil {
				yield(none, err)
				return
			}
			if !yield(row, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, classify(err))
		}
	}
}

func collect[T any](rows iter.Seq2[T, error]) (all []T, _ error) {
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// columns is Scan, for which a value of the wrong type is damage.
func columns(rows *sql.Rows, into ...any) error {
	err := rows.Scan(into...)
	if err == nil {
		return nil
	}
	if cut := rows.Err(); cut != nil {
		return classify(cut)
	}
	return fmt.Errorf("%w: %.100s", ErrDamaged, err.Error())
}

func batches(ctx context.Context, q querier, clauses string, args ...any) iter.Seq2[Batch, error] {
	return query(ctx, q, func(rows *sql.Rows, b *Batch) error {
		var created, updated int64
		if err := columns(rows, &b.Number, &b.checksum, &b.FirstEvent, &b.Events, &b.Refusals, &created, &updated, (*[]byte)(&b.Blob)); err != nil {
			return err
		}
		b.Created, b.Updated = time.UnixMilli(created), time.UnixMilli(updated)
		return b.check()
	}, "SELECT "+batchColumns+" FROM agent_batch "+clauses, args...)
}

func positions(ctx context.Context, q querier) ([]tail.Position, error) {
	return collect(query(ctx, q, func(rows *sql.Rows, p *tail.Position) error {
		var sum int64
		err := columns(rows, &sum, &p.Key, &p.Value)
		if err == nil && sum != positionSum(*p) {
			return fmt.Errorf("%w: a file position has a wrong checksum", ErrDamaged)
		}
		return err
	}, "SELECT checksum, key, value FROM agent_position"))
}

func readState(ctx context.Context, q querier) (State, error) {
	for s, err := range query(ctx, q, func(rows *sql.Rows, s *State) (err error) {
		var sum int64
		var text []byte
		if err = columns(rows, &sum, &text); err == nil {
			*s, err = decodeState(sum, text)
		}
		return err
	}, "SELECT checksum, state FROM agent_state WHERE rowid = 1") {
		return s, err
	}
	return State{}, fmt.Errorf("%w: its state is missing", ErrDamaged)
}

// change is a transaction, with the state that it will leave. Its methods keep
// the counts of that state true.
type change struct {
	tx *sql.Tx
	State
}

// transact runs do in a transaction, and returns the state that it stored.
func transact(db *sql.DB, s State, do func(*change) error) (State, error) {
	tx, err := db.Begin()
	if err != nil {
		return s, classify(err)
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	c := &change{tx, s}
	if err := do(c); err != nil {
		return s, classify(err)
	}
	text, err := json.Marshal(c.State)
	if err == nil {
		_, err = tx.Exec("REPLACE INTO agent_state (rowid, checksum, state) VALUES (1, ?, ?)", crc32.ChecksumIEEE(text), text)
	}
	if err == nil {
		err = tx.Commit()
	}
	return c.State, classify(err)
}

// put stores a batch under its own number. Events and Info come from its blob.
func (c *change) put(b Batch) (err error) {
	if b.Info, err = b.Blob.Check(); err != nil {
		return err
	}
	now := time.Now()
	if b.Events = int64(b.Info.Events); b.Created.IsZero() {
		b.Created = now
	}
	c.tally(b).Add(b.tally(), 1)
	c.LastBatch, c.LastEvent = max(c.LastBatch, b.Number), max(c.LastEvent, b.FirstEvent+b.Events-1)
	_, err = c.tx.Exec("INSERT INTO agent_batch ("+batchColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		b.Number, b.sum(), b.FirstEvent, b.Events, b.Refusals, b.Created.UnixMilli(), now.UnixMilli(), []byte(b.Blob))
	return err
}

// enqueue stores a batch behind all others, with new ids for its events.
func (c *change) enqueue(b Batch) error {
	b.Number, b.FirstEvent, b.Refusals = c.LastBatch+1, c.LastEvent+1, 0
	return c.put(b)
}

// count tallies the batches that meet a condition.
func (c *change) count(where string, args ...any) (live, dead Tally, err error) {
	err = c.tx.QueryRow(`SELECT count(*), coalesce(sum(events), 0), coalesce(sum(length(payload)), 0),
		coalesce(sum(refusals > 0), 0), coalesce(sum((refusals > 0) * events), 0), coalesce(sum((refusals > 0) * length(payload)), 0)
		FROM agent_batch WHERE `+where, args...).Scan(&live.Batches, &live.Events, &live.Bytes, &dead.Batches, &dead.Events, &dead.Bytes)
	live.Add(dead, -1)
	return live, dead, err
}

// remove deletes the batches that meet a condition.
func (c *change) remove(where string, args ...any) (Tally, error) {
	live, dead, err := c.count(where, args...)
	if err != nil {
		return Tally{}, err
	}
	c.Live.Add(live, -1)
	c.Dead.Add(dead, -1)
	live.Add(dead, 1)
	_, err = c.tx.Exec("DELETE FROM agent_batch WHERE "+where, args...)
	return live, err
}

// place stores positions in order, so that the last of a key stands.
func (c *change) place(changed []tail.Position) error {
	for _, p := range changed {
		result, err := c.tx.Exec("DELETE FROM agent_position WHERE key = ?", p.Key)
		if err != nil {
			return err
		}
		replaced, _ := result.RowsAffected() // SQLite always knows
		c.Positions -= replaced
		if p.Value == nil {
			continue
		}
		c.Positions++
		if _, err := c.tx.Exec("INSERT INTO agent_position VALUES (?, ?, ?)", positionSum(p), p.Key, p.Value); err != nil {
			return err
		}
	}
	return nil
}
