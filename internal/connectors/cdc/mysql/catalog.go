package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func (d *database) Tables(ctx context.Context, conn dialect.Conn) (ids []table.ID, err error) {
	rows, err := jdbc.SessionOf(conn).Records(ctx, `SELECT TABLE_SCHEMA AS db, TABLE_NAME AS name FROM information_schema.TABLES
		WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') AND TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema') ORDER BY 1, 2`)
	for _, r := range rows {
		ids = append(ids, table.ID{Database: r["db"], Name: r["name"]})
	}
	return ids, err
}

var cascade = regexp.MustCompile(`FOREIGN KEY .* ON (DELETE|UPDATE) (CASCADE|SET NULL)`)

// Describe keeps the table's default collation as the version's Detail.
func (d *database) Describe(ctx context.Context, conn dialect.Conn, id table.ID, warn func(*diag.Error)) (*cdc.Version, error) {
	described, err := conn.Describe(ctx, id)
	if described == nil || err != nil {
		return nil, err
	}
	session := jdbc.SessionOf(conn)
	rows, err := session.Records(ctx, "SELECT TABLE_TYPE AS kind, TABLE_COLLATION AS collation FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+
		session.Literal(id.Database)+" AND TABLE_NAME = "+session.Literal(id.Name))
	if len(rows) == 0 || err != nil {
		return nil, err
	}
	switch kind := rows[0]["kind"]; {
	case strings.Contains(kind, "VIEW"):
		return nil, diag.NoSuchTable.Errorf("%s is a view, and the binlog holds only changes of tables", id).Fix("capture the tables that it reads")
	case kind != "BASE TABLE":
		return nil, diag.NotSupported.Errorf("%s is of the kind %s, which is not supported yet", id, kind)
	}
	// MariaDB's catalog hides foreign keys from a user who may only read. One who may not even do that hears of it in Check.
	if shown, err := session.Records(ctx, "SHOW CREATE TABLE "+d.Server.Table(id)); err == nil && cascade.MatchString(shown[0]["Create Table"]) {
		warn(diag.ChangeSkipped.Warnf("%s has a foreign key that cascades, and the binlog does not hold the rows that this changes", id).
			Fix("give the target the same foreign key, or have the application change those rows itself"))
	}
	if !described.Atomic {
		d.unversioned.Store(true)
	}
	return &cdc.Version{Table: described.Table, Detail: rows[0]["collation"], Rows: described.Rows}, nil
}

func (d *database) Check(ctx context.Context, conn dialect.Conn, tables []*cdc.Version) (problems []error) {
	session := jdbc.SessionOf(conn)
	s, err := d.survey(ctx, session)
	if err != nil {
		return []error{err}
	}
	problems = append(s.checkSettings(), s.checkColumns(tables)...)
	if d.replicaID != 0 && uint64(d.replicaID) == number(s.variables["server_id"]) {
		problems = append(problems, errSameID("server-id %d is that of the server itself", d.replicaID))
	}
	for _, check := range []func(context.Context, jdbc.Session, []*cdc.Version) ([]error, error){s.checkLog, d.checkReads} {
		found, err := check(ctx, session, tables)
		if problems = append(problems, found...); err != nil {
			return append(problems, err)
		}
	}
	return problems
}

func (s *server) errNoLog() error {
	return diag.CaptureNotReady.Errorf("the binlog of %s is off", s.login.Address).
		Fix("put log_bin = binlog and a server_id of its own under [mysqld] in the server's configuration, remove skip-log-bin, and restart it")
}

// setting spells the statement that changes a variable for good.
func (s *server) setting(name, value string) string {
	if s.MariaDB {
		return fmt.Sprintf("put %s = %s under [mysqld] in the server's configuration, run SET GLOBAL %[1]s = '%[2]s';", name, value)
	}
	return fmt.Sprintf("run SET PERSIST %s = '%s';", name, value)
}

func (s *server) checkSettings() (problems []error) {
	if s.variables["log_bin"] != "ON" {
		problems = append(problems, s.errNoLog())
	}
	for _, want := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if got := s.variables[want[0]]; got != want[1] {
			problems = append(problems, diag.CaptureNotReady.Errorf("%s is %s, so the binlog does not hold whole rows", want[0], got).
				Fix("%s and have the sessions that write reconnect", s.setting(want[0], want[1])))
		}
	}
	if relays := cmp.Or(s.variables["log_replica_updates"], s.variables["log_slave_updates"]); relays == "OFF" && s.variables["read_only"] != "OFF" {
		problems = append(problems, diag.CaptureNotReady.Errorf("the server is read-only and does not log what it replicates").
			Fix("put log_slave_updates = ON under [mysqld] in its configuration and restart it, or follow the primary"))
	}
	return problems
}

func (s *server) checkColumns(tables []*cdc.Version) (problems []error) {
	for _, v := range tables {
		for _, c := range v.Table.Columns {
			t := jdbc.ParseType(c.Native)
			if _, err := binlog.ToUTF8(t.Charset, nil); err != nil {
				problems = append(problems, diag.NotSupported.Errorf("column %s of %s: %w", c.Name, v.Table.ID, err).Fix("convert the column to utf8mb4"))
			}
			if t.LabelsGarbled() && s.variables["binlog_row_metadata"] != "FULL" {
				problems = append(problems, diag.CaptureNotReady.Errorf("a label of column %s of %s has a question mark, which is also how the catalog shows characters such as emoji", c.Name, v.Table.ID).
					Fix("have the binlog carry the labels: %s", s.setting("binlog_row_metadata", "FULL")))
			}
		}
	}
	return problems
}

// errGrant returns the error for a missing right.
func errGrant(ctx context.Context, session jdbc.Session, right, on string) error {
	rows, err := session.Records(ctx, "SELECT CURRENT_USER() AS account")
	if err != nil {
		return err
	}
	account := rows[0]["account"]
	at := max(strings.LastIndexByte(account, '@'), 0)
	return diag.AccessDenied.Errorf("%s lacks the right %s", account, right).
		Fix("GRANT %s ON %s TO %s@%s;", right, on, session.Literal(account[:at]), session.Literal(strings.TrimPrefix(account[at:], "@")))
}

func denied(err error) bool {
	return err != nil && diag.From(err, diag.Internal).Code == diag.AccessDenied
}

// checkLog tries the two rights that reading the log takes, and looks at its filters.
func (s *server) checkLog(ctx context.Context, session jdbc.Session, tables []*cdc.Version) (problems []error, err error) {
	status, err := session.Records(ctx, s.status)
	if denied(err) {
		problems = append(problems, errGrant(ctx, session, "REPLICATION CLIENT", "*.*"))
	} else if err != nil {
		return nil, err
	}
	// Any answer but a refusal shows the right.
	if _, err := s.scan(ctx, binlog.Position{Offset: binlog.FirstOffset}, func(*binlog.Stream, *binlog.Event) (bool, error) { return true, nil }); denied(err) {
		problems = append(problems, errGrant(ctx, session, "REPLICATION SLAVE", "*.*"))
	} else if err != nil && s.variables["log_bin"] == "ON" {
		return problems, err
	}
	for _, r := range status {
		only, ignored := r["Binlog_Do_DB"], r["Binlog_Ignore_DB"]
		for _, v := range tables {
			if name := s.fold(v.Table.ID).Database; only != "" && !slices.Contains(strings.Split(only, ","), name) || only == "" && slices.Contains(strings.Split(ignored, ","), name) {
				return append(problems, diag.CaptureNotReady.Errorf("the server leaves the database %s out of its binlog", name).
					Fix("change binlog-do-db or binlog-ignore-db in its configuration, and restart it")), nil
			}
		}
	}
	return problems, nil
}

// checkReads finds tables that the user sees only some columns of, or may not read.
func (d *database) checkReads(ctx context.Context, session jdbc.Session, tables []*cdc.Version) (problems []error, err error) {
	for _, v := range tables {
		name := d.Server.Table(v.Table.ID)
		if _, err := session.Records(ctx, "SELECT * FROM "+name+" LIMIT 0"); denied(err) {
			problems = append(problems, errGrant(ctx, session, "SELECT", name))
		} else if diag.IsTransient(err) {
			return problems, err
		}
	}
	return problems, nil
}
