package mysql

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/ddl"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// server is what was found out about the host that a session reached.
type server struct {
	ddl.Server
	// identity stays the same for as long as its files and offsets do.
	identity   string
	variables  map[string]string
	hasGTIDs   bool
	foldsNames bool
	login      jdbc.Login
	status     string            // the statement that gives the end of the log
	replicas   string            // and the one that lists its readers
	charsetsOf map[int]string    // by the number of a collation
	databases  map[string]string // the default collation of each
}

const surveyedVariables = `'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'binlog_row_value_options', 'gtid_mode',
	'server_id', 'server_uuid', 'version', 'lower_case_table_names', 'log_slave_updates', 'log_replica_updates', 'read_only', 'collation_server'`

// variables returns the rows of SHOW VARIABLES or SHOW STATUS.
func variables(ctx context.Context, session jdbc.Session, sql string) (map[string]string, error) {
	rows, err := session.Records(ctx, sql)
	values := make(map[string]string, len(rows))
	for _, r := range rows {
		values[strings.ToLower(r["Variable_name"])] = r["Value"]
	}
	return values, err
}

func (d *database) survey(ctx context.Context, session jdbc.Session) (_ *server, err error) {
	s := &server{Server: ddl.Server{MariaDB: session.MariaDB(), Charsets: map[string]string{}, Collations: map[string]string{}},
		status: "SHOW MASTER STATUS", replicas: "SHOW SLAVE HOSTS", charsetsOf: map[int]string{}, databases: map[string]string{}}
	if s.variables, err = variables(ctx, session, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ("+surveyedVariables+")"); err != nil {
		return nil, err
	}
	s.identity, s.hasGTIDs = s.variables["server_id"], true
	s.foldsNames = s.variables["lower_case_table_names"] != "0"
	if version := s.variables["version"]; !s.MariaDB {
		s.identity, s.hasGTIDs = s.variables["server_uuid"], s.variables["gtid_mode"] == "ON"
		if !strings.HasPrefix(version, "5.") && !strings.HasPrefix(version, "8.0.") && !strings.HasPrefix(version, "8.1.") {
			s.status, s.replicas = "SHOW BINARY LOG STATUS", "SHOW REPLICAS"
		}
	}
	// Only the second list has MariaDB's collations that serve several character sets.
	rows, err := session.Records(ctx, `SELECT * FROM information_schema.COLLATIONS; SELECT * FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY;
		SELECT SCHEMA_NAME AS name, DEFAULT_COLLATION_NAME AS collation FROM information_schema.SCHEMATA`)
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		name, charset := r["FULL_COLLATION_NAME"], r["CHARACTER_SET_NAME"]
		if name == "" {
			name = r["COLLATION_NAME"]
		}
		if r["name"] != "" {
			s.databases[r["name"]] = r["collation"]
		} else if charset != "" {
			s.Charsets[name], s.charsetsOf[int(number(r["ID"]))] = charset, charset
		}
		if r["IS_DEFAULT"] == "Yes" {
			s.Collations[charset] = name
		}
	}
	delete(s.charsetsOf, 0)
	if s.login, err = session.Login(ctx); err != nil {
		return nil, err
	}
	d.surveyed.Store(s)
	return s, nil
}

// surveyOnce is survey, unless the session has reached the same server as the last.
func (d *database) surveyOnce(ctx context.Context, session jdbc.Session) (*server, error) {
	if s := d.surveyed.Load(); s != nil {
		if rows, err := session.Records(ctx, s.identitySQL()); err != nil || rows[0]["id"] == s.identity {
			return s, err
		}
	}
	return d.survey(ctx, session)
}

func (s *server) identitySQL() string {
	if s.MariaDB {
		return "SELECT @@global.server_id AS id"
	}
	return "SELECT @@server_uuid AS id"
}

// inSession runs use in a session of its own.
func (d *database) inSession(ctx context.Context, use func(jdbc.Session) error) error {
	conn, err := d.Server.Connect(ctx, d.Scope())
	if err != nil {
		return err
	}
	return errors.Join(use(jdbc.SessionOf(conn)), conn.Close())
}

func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// fold gives a name the case that the server compares it in.
func (s *server) fold(id table.ID) table.ID {
	if s.foldsNames {
		return table.ID{Database: strings.ToLower(id.Database), Name: strings.ToLower(id.Name)}
	}
	return id
}

// files returns the start of each file of the log, from the oldest.
func files(ctx context.Context, session jdbc.Session) (starts []binlog.Position, err error) {
	rows, err := session.Records(ctx, "SHOW BINARY LOGS")
	for _, r := range rows {
		starts = append(starts, binlog.Position{File: r["Log_name"], Offset: binlog.FirstOffset})
	}
	return starts, err
}

func (s *server) request(from binlog.Position) binlog.Request {
	return binlog.Request{From: from, ByGTID: s.hasGTIDs && from.GTIDs != nil, HasGTIDs: s.hasGTIDs, MariaDB: s.MariaDB}
}

// scan passes events to take, until it has had enough or the log ends. It returns where that was.
func (s *server) scan(ctx context.Context, from binlog.Position, take func(*binlog.Stream, *binlog.Event) (enough bool, err error)) (binlog.Position, error) {
	conn, err := binlog.Dial(ctx, s.login)
	if err != nil {
		return from, s.explain(ctx, err, from)
	}
	defer conn.Close()
	stream, err := conn.Dump(s.request(from))
	if err != nil {
		return from, s.explain(ctx, err, from)
	}
	defer stream.Close()
	for {
		e, err := stream.Next()
		if errors.Is(err, io.EOF) && !errors.Is(err, binlog.ErrBroken) {
			return stream.At, nil
		} else if err != nil {
			return from, s.explain(ctx, err, stream.At)
		}
		if enough, err := take(stream, e); enough || err != nil {
			return stream.At, err
		}
	}
}

// startOver is the way out for a job that cannot go on in the log.
const startOver = "resume the job with --resnapshot TABLE for each of its tables, which takes a new snapshot"

// explain gives an error of the replication connection its code.
func (s *server) explain(ctx context.Context, err error, at binlog.Position) error {
	const erSameID = 4052 // MariaDB's
	refusal, refused := errors.AsType[*gomysql.MyError](err)
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, binlog.ErrOtherFile), errors.Is(err, binlog.ErrIncident):
		return diag.ChangesLost.Errorf("cannot go on from %s: %w", at, err).Fix(startOver)
	case unreachable, errors.Is(err, binlog.ErrBroken), errors.Is(err, io.EOF):
	case !refused:
		return diag.ChangeUnreadable.Errorf("cannot read the binlog of %s: %w", s.login.Address, err)
	case refusal.Code == erSameID, strings.Contains(refusal.Message, "same server_uuid/server_id"):
		return errSameID("another replica has connected to %s with this job's server-id", s.login.Address)
	case refusal.Code == gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && !passing(refusal.Message):
		return diag.ChangesLost.Errorf("the binlog of %s does not go on from %s, as when it has been purged or reset: %.400s", s.login.Address, show(at), refusal.Message).
			Fix("%s; keep binlog_expire_logs_seconds above the longest time that the job may be stopped", startOver)
	case refusal.Code == gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, refusal.Code == gomysql.ER_ACCESS_DENIED_ERROR:
		return diag.AccessDenied.Errorf("cannot read the binlog of %s: %s", s.login.Address, refusal.Message).Fix("GRANT REPLICATION SLAVE ON *.* TO the job's user")
	}
	return diag.Transient(diag.ConnectFailed.Errorf("the binlog connection to %s was lost: %w", s.login.Address, err))
}

// passing reports whether a server's "fatal error" while it sent the log is about the connection.
func passing(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "unknown error") || strings.Contains(message, "failed on") || strings.Contains(message, "shut")
}

func errSameID(format string, args ...any) error {
	return diag.LogInUse.Errorf(format, args...).Fix("give each job and each replica its own server-id, or leave the option out")
}
