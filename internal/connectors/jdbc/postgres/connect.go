package postgres

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// grace is how long a server gets to end a statement or a session.
	grace       = 2 * time.Second
	readBuffer  = 128 << 10
	systemRoots = "system"
)

var (
	primary   = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	secondary = pgconn.ValidateConnectTargetSessionAttrsReadOnly
	// roles gives the tests that the hosts are put to, one round for each.
	roles = map[string][]pgconn.ValidateConnectFunc{
		"any":     {nil},
		"primary": {primary}, "master": {primary}, "read-write": {primary},
		"secondary": {secondary}, "slave": {secondary}, "standby": {secondary}, "read-only": {secondary},
		"preferPrimary":   {primary, nil},
		"preferSecondary": {secondary, nil}, "preferSlave": {secondary, nil}, "prefer-standby": {secondary, nil},
	}
)

func (s *server) Connect(ctx context.Context, scope string) (dialect.Conn, error) {
	c, err := s.connect(ctx, cmp.Or(scope, s.database))
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *server) connect(ctx context.Context, database string) (*conn, error) {
	config, err := s.config(database)
	if err != nil {
		return nil, err
	}
	var pg *pgconn.PgConn
	for _, config.ValidateConnect = range roles[s.role] {
		if pg, err = pgconn.ConnectConfig(ctx, config); err == nil {
			break
		}
	}
	if err != nil {
		return nil, s.connectError(ctx, database, err)
	}
	c := &conn{server: s, pg: pg, database: database, targets: map[table.ID]*target{}, stages: map[string]string{}, types: map[string]bool{}}
	statements := s.setup()
	if !s.replication { // an older server takes one at a time in such a session
		statements = []string{strings.Join(statements, "; ")}
	}
	for _, sql := range statements {
		if err := c.run(ctx, sql); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

var setsZone = regexp.MustCompile(`(?i)(-c\s*|--)timezone=`)

// setup fixes how values are spelled. It is not part of the login, where a pooler
// would refuse it. Text with a zone carries its offset, so any zone is exact.
func (s *server) setup() []string {
	statements := []string{
		"SET DateStyle = ISO", "SET IntervalStyle = postgres", "SET extra_float_digits = 3", "SET bytea_output = hex",
		"SET standard_conforming_strings = on", "SET array_nulls = on", "SET xmloption = content",
		// Where the server can, it stops a statement whose client was killed.
		`SELECT set_config('client_connection_check_interval', '2s', false)
			WHERE current_setting('client_connection_check_interval', true) = '0' AND version() LIKE '%-linux-%'`,
	}
	if !setsZone.MatchString(s.options) {
		statements = append(statements, "SET TimeZone = 'UTC'")
	}
	if s.searchPath != "" {
		statements = append(statements, "SELECT set_config('search_path', "+literal(s.searchPath)+", false)")
	}
	if s.Writing {
		statements = append(statements, fmt.Sprint("SET lock_timeout = ", dialect.LockTimeout.Milliseconds()),
			"SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'")
	}
	return statements
}

var keywordEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// config states every setting that the driver would take from a PG variable. Like
// the Java driver, it looks in the password file if there is no password.
func (s *server) config(database string) (*pgconn.Config, error) {
	keywords := fmt.Sprintf(`port=%d sslmode=disable sslrootcert='' sslcertmode=allow sslnegotiation=postgres connect_timeout=0
		target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0`, s.hosts[0].port)
	for key, value := range map[string]string{"host": s.hosts[0].name, "dbname": database, "user": s.User, "password": s.Password,
		"channel_binding": s.channelBinding, "require_auth": s.requireAuth} {
		keywords += fmt.Sprintf(" %s='%s'", key, keywordEscapes.Replace(value))
	}
	config, err := pgconn.ParseConfig(keywords)
	if err != nil {
		// The error itself quotes the settings.
		return nil, diag.ConnectFailed.Errorf("cannot set up a connection to %s: %w", s, cmp.Or(errors.Unwrap(err), errors.New("bad settings"))).
			Fix("check requireAuth in the URL, and unset PGSERVICE")
	}
	if s.Confine.HidesEnvironment() {
		config.Password = s.Password // not that of the password file
	}
	config.RuntimeParams = map[string]string{"client_encoding": "UTF8", "application_name": s.application}
	if s.replication {
		config.RuntimeParams["replication"] = "database"
	}
	if s.options != "" {
		config.RuntimeParams["options"] = s.options
	}
	config.ConnectTimeout, config.SSLNegotiation, config.DialFunc = s.ConnectTimeout, s.negotiation, s.dial
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBuffer), w)
	}
	config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: pg, DeadlineDelay: grace}
	}
	var tries []*pgconn.FallbackConfig
	for _, h := range s.hosts {
		ways, err := s.encryptions(h.name)
		if err != nil {
			return nil, err
		}
		for _, way := range ways {
			tries = append(tries, &pgconn.FallbackConfig{Host: h.name, Port: h.port, TLSConfig: way})
		}
	}
	config.TLSConfig, config.Fallbacks = tries[0].TLSConfig, tries[1:]
	return config, nil
}

// encryptions lists the ways to try a host, where nil is without TLS. The files
// are read each time, so that a long job gets renewed certificates.
func (s *server) encryptions(host string) ([]*tls.Config, error) {
	if s.sslMode == "disable" {
		return []*tls.Config{nil}, nil
	}
	files := s.tls
	files.Confine = s.Confine
	if files.Roots = cmp.Or(files.Roots, s.homeFile("root.crt")); files.Roots == systemRoots {
		files.Roots = ""
	}
	files.Key = cmp.Or(files.Key, s.homeFile("postgresql.pk8"))
	if files.Key != "" {
		files.Cert = cmp.Or(files.Cert, s.homeFile("postgresql.crt"), s.tls.Key)
	}
	files.Key = cmp.Or(files.Key, files.Cert) // one file may hold both
	config, err := files.Config(host)
	if err != nil {
		return nil, err
	}
	switch {
	case s.negotiation == "direct":
		config.NextProtos = []string{"postgresql"}
	case s.sslMode == "allow":
		return []*tls.Config{nil, config}, nil
	case s.sslMode == "prefer":
		return []*tls.Config{config, nil}, nil
	}
	return []*tls.Config{config}, nil
}

// homeFile returns the path of one of the Java driver's default files, if it exists.
func (s *server) homeFile(name string) string {
	if s.Confine.HidesEnvironment() {
		return ""
	}
	home, err := os.UserHomeDir()
	path := filepath.Join(home, ".postgresql", name)
	if runtime.GOOS == "windows" {
		path = filepath.Join(os.Getenv("APPDATA"), "postgresql", name)
	}
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return ""
	}
	return path
}
