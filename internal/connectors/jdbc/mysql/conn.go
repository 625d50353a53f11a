package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// partingTime bounds what is done for a session that is being given up.
const partingTime = 2 * time.Second

// session is what Culvert uses of the driver's connection.
type session interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Validator
}

// socket reads ahead, which the driver does only 4 KiB at a time, and remembers
// why it failed, which the driver does not tell.
type socket struct {
	net.Conn
	ahead   *bufio.Reader
	failure error
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.ahead.Read(p)
	if err != nil {
		s.failure = err
	}
	return n, err
}

// conn is a [dialect.Conn].
type conn struct {
	server *server
	host   host
	db     session
	socket *socket
	// homeless is set while the URL's database does not exist.
	homeless bool
	// name is a lock that only this session holds. A session's number cannot name
	// it: after a restart, or behind a balancer, that is someone else's.
	name string

	mariaDB    bool
	escapes    escapes
	ansiQuotes bool
	offset     int64 // of the session's time zone, in seconds east of UTC
	maxPacket  int
	collations map[string]bool // whether the server has them, as far as was asked
	references references
	statement  []byte // reused by writes
}

// call runs use, and explains its error. If the driver dropped the connection
// while the server may still be at work, it ends that work.
func (c *conn) call(ctx context.Context, use func() error) error {
	wasOpen := c.db.IsValid()
	err := use()
	if err == nil {
		return nil
	}
	if wasOpen && !c.db.IsValid() && (ctx.Err() != nil || errors.Is(c.socket.failure, os.ErrDeadlineExceeded)) {
		c.abandon(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.explain(err)
}

// abandon drops the connection and kills its statement from a second one. If that
// fails, the server stops when it next tries to answer.
func (c *conn) abandon(ctx context.Context) {
	_ = c.socket.Close()
	_ = c.db.Close()
	if c.name == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	if other, err := c.server.dial(ctx, c.host, ""); err == nil {
		_, _ = other.killHolder(ctx, c.name)
		_ = other.Close()
	}
}

// killHolder ends the other session that holds a lock, and reports whether the
// lock is free or about to be.
func (c *conn) killHolder(ctx context.Context, lock string) (bool, error) {
	holder, err := c.one(ctx, "SELECT NULLIF(IS_USED_LOCK("+c.escapes.quote(lock)+"), CONNECTION_ID()) AS id")
	if err != nil || holder["id"] == "" {
		return err == nil, err
	}
	switch err := c.exec(ctx, fmt.Sprintf("KILL %d", holder.int("id"))); number(err) {
	case erKillDenied, erPrivilegeDenied:
		return false, nil
	case erNoSuchThread:
		return true, nil
	default:
		return err == nil, err
	}
}

func (c *conn) Usurp(ctx context.Context, tag string) error {
	const seconds = 5 // a killed session keeps the lock until it has rolled back
	lock := "cv:" + tag
	freed, err := c.killHolder(ctx, lock)
	if freed {
		err = c.exec(ctx, fmt.Sprintf("DO GET_LOCK(%s, %d)", c.escapes.quote(lock), seconds))
	}
	if number(err) != 0 && !lost(err) {
		return nil // a Galera cluster has no such locks
	}
	return err
}

func (c *conn) exec(ctx context.Context, sql string) error {
	return c.call(ctx, func() error {
		_, err := c.db.ExecContext(ctx, sql, nil)
		return err
	})
}

// goHome enters the URL's database, if it has been created since the session began.
func (c *conn) goHome(ctx context.Context) {
	if c.homeless {
		c.homeless = c.exec(ctx, "USE "+quoteName(c.server.database)) != nil
	}
}

func (c *conn) Exec(ctx context.Context, q dialect.Query) (matched int64, err error) {
	if strings.HasPrefix(q.SQL, "ROLLBACK TO ") {
		return 0, c.rollBackTo(ctx, q.SQL)
	}
	c.goHome(ctx)
	err = c.call(ctx, func() error {
		result, err := c.execQuery(ctx, q)
		if err == nil {
			for _, n := range result.(mysqldriver.Result).AllRowsAffected() {
				matched += n
			}
		}
		return err
	})
	return matched, err
}

// rollBackTo fails where MySQL only warns that some rows stay, as in MyISAM tables.
// The caller would otherwise write them again.
func (c *conn) rollBackTo(ctx context.Context, sql string) error {
	const erIncompleteRollback = 1196
	incomplete := false
	err := c.records(ctx, sql+askWarnings, func(r record) { incomplete = incomplete || r.int("Code") == erIncompleteRollback })
	if err == nil && incomplete {
		return diag.RowRefused.Errorf("a row was refused, and those before it cannot be rolled back").Fix("make the table InnoDB")
	}
	return err
}

func (c *conn) execQuery(ctx context.Context, q dialect.Query) (driver.Result, error) {
	if len(q.Params) == 0 {
		return c.db.ExecContext(ctx, q.SQL, nil)
	}
	prepared, err := c.db.PrepareContext(ctx, q.SQL)
	if err != nil {
		return nil, err
	}
	defer prepared.Close() //nolint:errcheck // a failure shows in the next call
	return prepared.(driver.StmtExecContext).ExecContext(ctx, c.arguments(q.Params))
}

func (c *conn) Begin(ctx context.Context) error { return c.exec(ctx, "START TRANSACTION") }

func (c *conn) Close() error {
	force := time.AfterFunc(partingTime, func() { _ = c.socket.Close() })
	defer force.Stop()
	_ = c.db.Close() // the server rolls back whether or not it hears the goodbye
	return nil
}

// record is a row of one of our own queries, by column name. A null is empty.
type record map[string]string

func (r record) int(name string) int64 {
	n, _ := strconv.ParseInt(r[name], 10, 64)
	return n
}

// records runs statements, and passes each row of each of their results to take.
func (c *conn) records(ctx context.Context, sql string, take func(record)) error {
	return c.call(ctx, func() error {
		rows, err := c.db.QueryContext(ctx, sql, nil)
		if err != nil {
			return err
		}
		defer rows.Close() //nolint:errcheck // they have been read to their end or error
		for err == nil {
			names := rows.Columns()
			values := make([]driver.Value, len(names))
			for err = rows.Next(values); err == nil; err = rows.Next(values) {
				r := make(record, len(names))
				for i, name := range names {
					r[name] = string(appendValue(nil, values[i]))
				}
				take(r)
			}
			if errors.Is(err, io.EOF) {
				err = rows.(driver.RowsNextResultSet).NextResultSet()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func (c *conn) all(ctx context.Context, sql string) (rows []record, err error) {
	err = c.records(ctx, sql, func(r record) { rows = append(rows, r) })
	return rows, err
}

// one returns the only row of a query, or nil.
func (c *conn) one(ctx context.Context, sql string) (row record, err error) {
	err = c.records(ctx, sql, func(r record) { row = r })
	return row, err
}
