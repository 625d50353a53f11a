package mysql

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// dial logs in to one host, and leaves the session as the server has it.
func (s *server) dial(ctx context.Context, h host, database string) (*conn, error) {
	const readAhead, largestPacket = 128 << 10, 1 << 30
	c := &conn{server: s, host: h, collations: map[string]bool{}}
	config := mysqldriver.NewConfig()
	config.User, config.Passwd, config.DBName = s.user, s.password, database
	config.Net, config.Addr = h.network, h.address
	config.ReadTimeout, config.WriteTimeout = s.socketTimeout, s.socketTimeout
	config.MultiStatements, config.ClientFoundRows, config.MaxAllowedPacket = true, true, largestPacket
	config.ConnectionAttributes, config.Logger = "program_name:culvert", &mysqldriver.NopLogger{}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		opened, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.socket = &socket{Conn: opened, ahead: bufio.NewReaderSize(opened, readAhead)}
		return c.socket, nil
	}
	if err := s.security.apply(config); err != nil {
		return nil, err
	}
	// This also asks by SET NAMES, since a server may ignore what the login asks for.
	if err := config.Apply(mysqldriver.Charset("utf8mb4", ""), mysqldriver.EnableCompression(s.compress)); err != nil {
		return nil, connectError(h.address, err)
	}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, connectError(h.address, err)
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, connectError(h.address, err)
	}
	c.db = opened.(session)
	return c, nil
}

// open returns a ready session on one host, in the URL's database if that exists.
func (s *server) open(parent context.Context, h host) (*conn, error) {
	ctx, cancel := context.WithTimeout(parent, s.connectTimeout)
	defer cancel()
	c, err := s.dial(ctx, h, s.database)
	if number(err) == erNoSuchDatabase {
		if c, err = s.dial(ctx, h, ""); err == nil {
			c.homeless = true
		}
	}
	if err == nil {
		if err = c.setUp(ctx); err == nil {
			return c, nil
		}
		_ = c.Close()
	}
	switch {
	case parent.Err() != nil:
		return nil, parent.Err()
	case ctx.Err() != nil:
		return nil, connectError(h.address, ctx.Err())
	}
	return nil, err
}

// setUp makes the session behave the same on every server.
func (c *conn) setUp(ctx context.Context) error {
	s := c.server
	// A reader stops taking rows for as long as its sinks are busy. This is the
	// longest wait that every server allows.
	wishes := []string{"net_write_timeout = 2147483", "information_schema_stats_expiry = 0"}
	if s.writing {
		seconds := int(dialect.LockTimeout.Seconds())
		wishes = append(wishes, fmt.Sprintf("innodb_lock_wait_timeout = %d, lock_wait_timeout = %[1]d", seconds),
			"explicit_defaults_for_timestamp = 1", "sql_safe_updates = 0, sql_notes = 1")
	}
	for _, wish := range wishes { // some servers lack one, or reserve it
		if err := c.exec(ctx, "SET SESSION "+wish); err != nil && (number(err) == 0 || lost(err)) {
			return err
		}
	}
	if s.sessionVariables != "" {
		if err := c.exec(ctx, "SET "+s.sessionVariables); err != nil {
			return fmt.Errorf("sessionVariables: %w", err)
		}
	}
	found, err := c.one(ctx, `SELECT VERSION() AS version, @@sql_mode AS modes, @@max_allowed_packet AS packet, @@read_only = 0 AS writable,
		@@log_bin AND @@binlog_format = 'STATEMENT' AS logs_statements, TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()) AS east LIMIT 1`)
	if err != nil {
		return err
	}
	if s.writing && len(s.hosts) > 1 && found.int("writable") == 0 {
		return diag.Transient(diag.ConnectFailed.Errorf("%s is read-only", c.host.address))
	}
	modes := sessionModes(found["modes"], s.writing)
	c.mariaDB, c.maxPacket = strings.Contains(found["version"], "MariaDB"), int(found.int("packet"))
	c.escapes, c.ansiQuotes = escapes(!slices.Contains(modes, "NO_BACKSLASH_ESCAPES")), slices.Contains(modes, "ANSI_QUOTES")
	c.offset = s.sessionOffset(found.int("east"))

	set := fmt.Sprintf("SET NAMES utf8mb4; SET sql_mode = '%s', time_zone = '%s', autocommit = 1, completion_type = 0, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615",
		strings.Join(modes, ","), time.Unix(0, 0).In(time.FixedZone("", int(c.offset))).Format("-07:00"))
	// InnoDB refuses to write at this level if the binary log holds statements.
	if found.int("logs_statements") == 0 {
		set += "; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
	}
	if s.readOnly {
		set += "; SET SESSION TRANSACTION READ ONLY"
	}
	if err := c.exec(ctx, set); err != nil {
		return err
	}
	name := "culvert:" + rand.Text()
	if err = c.exec(ctx, "DO GET_LOCK('"+name+"', 0)"); err == nil {
		c.name = name
	} else if number(err) == 0 || lost(err) {
		return err
	}
	return nil
}

// sessionModes keeps the modes that say how users' statements are read, and sets
// those that decide what becomes of values.
func sessionModes(current string, writing bool) []string {
	// The old dialects of MariaDB rename types, and the last two hide zero dates
	// from the comparisons that split a table.
	drop := []string{"", "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT", "ORACLE", "MAXDB", "TRADITIONAL", "NO_ZERO_DATE", "NO_ZERO_IN_DATE"}
	add := []string{"ALLOW_INVALID_DATES"}
	if writing {
		drop = append(drop, "ALLOW_INVALID_DATES")
		add = []string{"STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"}
	}
	return append(slices.DeleteFunc(strings.Split(current, ","), func(mode string) bool { return slices.Contains(drop, mode) }), add...)
}
