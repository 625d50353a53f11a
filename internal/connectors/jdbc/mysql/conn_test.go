package mysql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// running counts the statements of the test's database that hold a word.
func running(word string) string {
	return "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND INFO LIKE '%" + word + "%'"
}

// holdLock locks a row in a transaction that lasts as long as the test.
func (b bench) holdLock() {
	b.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	holder := b.connect("", writing)
	b.check(holder.Begin(b.Context()))
	b.check(b.exec(holder, "DELETE FROM t WHERE id = 2"))
}

func TestGivingUpKillsTheStatement(t *testing.T) {
	onBoth(t, func(b bench) {
		b.holdLock()
		const waits = "sessionVariables=innodb_lock_wait_timeout=1000"
		c, done := b.connect(waits, writing), make(chan error)
		ctx, cancel := context.WithCancel(b.Context())
		go func() {
			_, err := c.Exec(ctx, dialect.Query{SQL: "DELETE FROM t"})
			done <- err
		}()
		b.await(running("DELETE"), "1")
		cancel()
		b.same(<-done, context.Canceled.Error())
		b.await(running("DELETE"), "0")

		c = b.connect(waits, dialect.Settings{SocketTimeout: time.Second})
		b.fails(b.exec(c, "DELETE FROM t"), diag.ConnectFailed, true, "timeout")
		b.await(running("DELETE"), "0")

		// The first row is too long for the server to hold back, and the second is locked.
		c, full := b.connect(waits, reading), errors.New("full")
		long := &table.Table{Columns: []table.Column{{Type: table.Of(table.String)}, {Type: table.Of(table.String)}}}
		into := dialect.NewReceiver(long, 1, 1, func(*table.Batch, []connector.BadRow) error { return full })
		b.Exec("INSERT INTO t VALUES (0)")
		b.same(c.Read(b.Context(), dialect.Query{SQL: "SELECT REPEAT('x', 100000), id FROM t FOR UPDATE"}, into), "full")
		b.await(running("REPEAT"), "0")
	})
}

func TestLocksAndLostSessionsAreTransient(t *testing.T) {
	onBoth(t, func(b bench) {
		b.holdLock()
		c := b.connect("sessionVariables=innodb_lock_wait_timeout=1", writing)
		b.fails(b.exec(c, "DELETE FROM t"), diag.DatabaseBusy, true, "Lock wait")
		b.fails(b.exec(c, "DELETE FROM absent"), diag.NoSuchTable, false, "absent")
		b.fails(b.exec(c, "DELETE"), diag.StatementFailed, false, "syntax")
		b.fails(b.exec(c, "KILL CONNECTION_ID()"), diag.ConnectFailed, true, "lost")
		b.fails(b.exec(c, "DO 1"), diag.ConnectFailed, true, "lost")
	})
}

func TestUsurpEndsTheSessionWithTheTag(t *testing.T) {
	onBoth(t, func(b bench) {
		old, other, next := b.connect("", writing), b.connect("", writing), b.connect("", writing)
		tag := fmt.Sprintf("%60s", b.Name)
		b.check(old.Usurp(b.Context(), tag))
		b.check(other.Usurp(b.Context(), b.Name))
		for range 2 {
			b.check(next.Usurp(b.Context(), tag))
		}
		b.fails(b.exec(old, "DO 1"), diag.ConnectFailed, true, "lost")
		b.check(b.exec(other, "DO 1"))
	})
}

func TestWritingSessionsCountMatchesAndSeeCommits(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
		c := b.connect("", writing)
		b.check(c.Begin(b.Context()))
		described := b.describe(c, "t")
		b.same(b.read(c, described, "SELECT * FROM t"), "1")
		b.Exec("INSERT INTO t VALUES (2)")
		b.same(b.read(c, described, "SELECT * FROM t"), "1\n2")
		matched, err := c.Exec(b.Context(), dialect.Query{SQL: "UPDATE t SET id = id WHERE id > ?", Params: []dialect.Param{{Text: "0"}}})
		b.check(err)
		b.same(matched, "2")
		b.same(b.read(c, described, "SELECT @@net_write_timeout DIV 86400"), "24")
	})
}

func TestTheURLsDatabaseMayComeLater(t *testing.T) {
	onBoth(t, func(b bench) {
		server := b.server(b.URL+"_later", writing)
		c, err := server.Connect(b.Context(), "")
		b.check(err)
		defer c.Close() //nolint:errcheck // it never fails
		if err := b.exec(c, "CREATE TABLE t (id int)"); !errors.Is(err, dialect.ErrNoDatabase) {
			b.Error(err)
		}
		for range 2 {
			b.check(server.Provide(b.Context(), server.Resolve(table.ID{Name: "t"})))
		}
		b.check(b.exec(c, "CREATE TABLE t (id int); INSERT INTO t VALUES (1);"))
		b.Expect("SELECT * FROM "+b.Name+"_later.t", "1")
	})
}

func TestMissingRightsAndWrongPasswordsAreFinal(t *testing.T) {
	onBoth(t, func(b bench) {
		user := "u" + b.Name
		b.Exec(fmt.Sprintf("CREATE TABLE t (id int); CREATE TABLE hidden (id int); CREATE USER %s IDENTIFIED BY 'pw'; GRANT SELECT ON t TO %[1]s", user))
		settings := dialect.Settings{User: user, Password: "pw"}
		c := b.connect("", settings)
		b.fails(c.Insert(b.Context(), b.batch(b.describe(c, "t"), row("1"))), diag.AccessDenied, false, "INSERT")
		_, err := c.Describe(b.Context(), b.id("hidden"))
		b.fails(err, diag.AccessDenied, false, "hidden")
		b.check(b.server(b.URL, settings).Provide(b.Context(), b.id("t")))

		mighty := b.connect("", writing)
		b.check(mighty.Usurp(b.Context(), user))
		b.check(c.Usurp(b.Context(), user))
		b.check(b.exec(mighty, "DO 1"))

		settings.Password = "wrong"
		_, err = b.server(b.URL, settings).Connect(b.Context(), "")
		b.fails(err, diag.ConnectFailed, false, "password")
		_, err = b.server(b.URL+"?sslMode=REQUIRED", reading).Connect(b.Context(), "")
		b.fails(err, diag.ConnectFailed, false, "TLS")
	})
}

func TestTheFirstHostThatAnswersIsUsed(t *testing.T) {
	onBoth(t, func(b bench) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		b.check(err)
		defer silent.Close() //nolint:errcheck // nothing was sent
		_, err = b.server("jdbc:mysql://"+silent.Addr().String()+"?connectTimeout=50", reading).Connect(b.Context(), "")
		b.fails(err, diag.ConnectFailed, true, "in time")
		c, err := b.server(strings.Replace(b.URL, "//", "//"+silent.Addr().String()+",", 1)+"?connectTimeout=3000", writing).Connect(b.Context(), "")
		b.check(err)
		b.check(c.Close())
	})
}

func TestTheServerIsNeverSentAFile(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (line text)")
		if b.exec(b.connect("allowLoadLocalInfile=true", writing), "LOAD DATA LOCAL INFILE 'conn_test.go' INTO TABLE t") == nil {
			b.Error("the statement worked")
		}
		b.Expect("SELECT COUNT(*) FROM t", "0")
	})
}
