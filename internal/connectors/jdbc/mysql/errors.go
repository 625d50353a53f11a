package mysql

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// The server's error numbers. Those from 3000 are MySQL's, except where marked.
const (
	erDiskFull           = 1021
	erTooManyConnections = 1040
	erDatabaseDenied     = 1044
	erLoginDenied        = 1045
	erNoDatabaseChosen   = 1046
	erNotReady           = 1047
	erNoSuchDatabase     = 1049
	erAmbiguousColumn    = 1052
	erShutdown           = 1053
	erDuplicate          = 1062
	erNoSuchThread       = 1094
	erKillDenied         = 1095
	erTableFull          = 1114
	erUnknownCharset     = 1115
	erRowTooLarge        = 1118
	erTableDenied        = 1142
	erColumnDenied       = 1143
	erNoSuchTable        = 1146
	erPacketTooLarge     = 1153
	erUserConnections    = 1203
	erLockWait           = 1205
	erDeadlock           = 1213
	erUserLimit          = 1226
	erPrivilegeDenied    = 1227
	erWrongCollation     = 1253
	erTruncated          = 1265
	erUnknownCollation   = 1273
	erDeprecated         = 1287
	erOptionPrevents     = 1290
	erInterrupted        = 1317
	erNoDefault          = 1364
	erWrongValue         = 1366
	erViewCheck          = 1369
	erRoutineDenied      = 1370
	erNoPartition        = 1526
	erUnsafeToLog        = 1592
	erDeprecatedForGood  = 1681
	erOutOfRange         = 1690
	erReadOnlySession    = 1792
	erReadOnly           = 1836
	erKilled             = 1927
	erRangeMemory        = 3170
	erWrongSRID          = 3643
	erCheck              = 3819
	erUnconvertible      = 3988
	erMariaDBCheck       = 4025
	erIdleTooLong        = 4031
)

// number returns the server's number for an error, or 0 if it is not the server's.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// lost reports whether an error means that the session is gone, or could not
// begin, for a reason that may pass.
func lost(err error) bool {
	if e, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		switch e.Number {
		case erTooManyConnections, erNotReady, erShutdown, erUserConnections, erUserLimit, erInterrupted, erKilled, erIdleTooLong:
			return true
		}
		return string(e.SQLState[:2]) == "08" && e.Number != erPacketTooLarge
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Op != "remote error" // which is a TLS alert
	}
	for _, cause := range []error{mysqldriver.ErrInvalidConn, mysqldriver.ErrPktSync, driver.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

// connectError explains a failure to open a session.
func connectError(address string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return diag.Transient(diag.ConnectFailed.Errorf("cannot connect to %s: it did not answer in time", address))
	}
	problem := diag.ConnectFailed.Errorf("cannot connect to %s: %w", address, err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case lost(err):
		return diag.Transient(problem)
	case number(err) == erDatabaseDenied:
		problem.Code = diag.AccessDenied
	case number(err) == erLoginDenied:
		return problem.Fix("check username and password, and whether the account demands TLS or a certificate")
	case errors.Is(err, mysqldriver.ErrNoTLS):
		return problem.Fix("turn on TLS at the server, or set sslMode=PREFERRED")
	case unverified:
		return problem.Fix("name the PEM file of the server's authority in serverSslCert; VERIFY_IDENTITY also needs the host in the certificate")
	case errors.Is(err, mysqldriver.ErrCleartextPassword):
		return diag.ConnectFailed.Errorf("cannot connect to %s: this account's password is sent as it is", address).Fix("set sslMode=REQUIRED or stricter")
	}
	return problem
}

// explain gives the error of a statement its code.
func (c *conn) explain(err error) error {
	switch n := number(err); {
	case lost(err):
		if n == 0 && c.socket.failure != nil {
			err = c.socket.failure // the driver only says "invalid connection"
		}
		return diag.Transient(diag.ConnectFailed.Errorf("the connection to %s was lost: %w", c.host.address, err))
	case n == erReadOnlySession && c.server.readOnly:
		return dialect.WouldWrite(err)
	case n == erLockWait || n == erDeadlock:
		return diag.Transient(diag.DatabaseBusy.Errorf("%w", err))
	case n == erDiskFull || n == erTableFull:
		return diag.Transient(diag.StatementFailed.Errorf("%w", err).Fix("make room on the disk of %s", c.host.address))
	case n == erReadOnly || n == erOptionPrevents && strings.Contains(err.Error(), "read-only"):
		// It has become a replica, and the next connection may reach the new primary.
		return diag.Transient(diag.ConnectFailed.Errorf("%s takes no writes: %w", c.host.address, err))
	case n == erDatabaseDenied || n == erTableDenied || n == erColumnDenied || n == erPrivilegeDenied || n == erRoutineDenied:
		return diag.AccessDenied.Errorf("%w", err)
	case n == erNoDatabaseChosen && c.server.database != "":
		return diag.NoSuchTable.Errorf("%w: %s", dialect.ErrNoDatabase, c.server.database)
	case n == erNoDatabaseChosen:
		return diag.NoSuchTable.Errorf("%w", err).Fix("name the database in the URL, or before the table")
	case n == erNoSuchDatabase || n == erNoSuchTable:
		return diag.NoSuchTable.Errorf("%w", err)
	case n == erNoDefault:
		return diag.TableMismatch.Errorf("%w", err)
	case n == erPacketTooLarge || errors.Is(err, mysqldriver.ErrPktTooLarge):
		return diag.StatementFailed.Errorf("the statement is larger than the server takes").Fix("raise the server's max_allowed_packet")
	}
	return diag.StatementFailed.Errorf("%w", err)
}

// blame turns the error of a write into a [dialect.RowError] if a row is at fault.
func blame(err error) error {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	if !ok || e.Number == erAmbiguousColumn {
		return err
	}
	if e.Number == erOutOfRange && strings.Contains(e.Message, otherKeyTrap) {
		return &dialect.RowError{Err: diag.RowRefused.Errorf("a row with another key already has its value of a unique index")}
	}
	switch e.Number {
	case erRowTooLarge, erTruncated, erWrongValue, erViewCheck, erNoPartition, erWrongSRID, erCheck, erUnconvertible, erMariaDBCheck:
	default:
		// Data exceptions, broken constraints, and what a trigger signals.
		if class := string(e.SQLState[:2]); class != "22" && class != "23" && class != "45" {
			return err
		}
	}
	return &dialect.RowError{Column: namedColumn(e.Message), Err: diag.RowRefused.Errorf("%s", rowOfStatement.ReplaceAllString(e.Message, ""))}
}

// rowOfStatement matches a row's place in our statement, which would mislead.
var rowOfStatement = regexp.MustCompile(` at row \d+$`)

// columnForms are the servers' ways to name a column. The first is for bad JSON.
var columnForms = []*regexp.Regexp{
	regexp.MustCompile(`(?s)^Invalid JSON.* for column '[^.]*\.(.*)'`),
	regexp.MustCompile("(?s)^.* for column `.*`\\.`(.*)`"),
	regexp.MustCompile(`(?s)^(?:.* for c|C)olumn '(.*)'`),
}

func namedColumn(message string) string {
	for _, form := range columnForms {
		if parts := form.FindStringSubmatch(message); parts != nil {
			return parts[1]
		}
	}
	return ""
}
