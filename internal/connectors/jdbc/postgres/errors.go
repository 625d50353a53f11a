package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// The SQLSTATEs that are acted on in several places.
const (
	diskFull            = "53100"
	uniqueViolation     = "23505"
	noPrivilege         = "42501"
	duplicateDatabase   = "42P04"
	readOnlyTransaction = "25006"
)

// serverError is what the server said.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string {
	const longest = 400 // a detail may quote a whole row
	text := fmt.Sprintf("%.*s", longest, e.Message)
	if e.Detail != "" {
		text += fmt.Sprintf(": %.*s", longest, strings.TrimSuffix(e.Detail, "."))
	}
	return text + " (SQLSTATE " + e.Code + ")"
}

func (e serverError) Unwrap() error { return e.PgError }

// hasState reports whether the server gave one of these states or classes.
func hasState(err error, states ...string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(states, func(s string) bool { return strings.HasPrefix(e.Code, s) })
}

func ignoring(err error, states ...string) error {
	if hasState(err, states...) {
		return nil
	}
	return err
}

// unavailable reports whether the server ended or refused a session for a passing reason.
func unavailable(err error) bool {
	return hasState(err, "08", "57P0", "53300", "25P03", "25P04")
}

// failure gives a code to an error of the driver.
func (c *conn) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	e, fromServer := errors.AsType[*pgconn.PgError](err)
	if fromServer {
		err = serverError{e}
	}
	problem := diag.StatementFailed
	switch {
	case c.pg.IsClosed() || unavailable(err) && !hasState(err, "08P01"):
		return diag.Transient(diag.ConnectFailed.Errorf("lost the connection to %s: %w", c.server, err))
	case hasState(err, "40001", "40P01", "55P03"):
		return diag.Transient(diag.DatabaseBusy.Errorf("%w", err))
	case hasState(err, diskFull):
		return diag.Transient(problem.Errorf("%w", err).Fix("make room on the disk of %s", c.server))
	case hasState(err, noPrivilege):
		problem = diag.AccessDenied
	case hasState(err, "42P01", "3F000"):
		problem = diag.NoSuchTable
	case hasState(err, "2BP01") || hasState(err, "0A000") && e.Routine == "heap_truncate_check_FKs":
		// The server's own hint is to cascade.
		return problem.Errorf("%w", err).Fix("drop what depends on the table, or write the tables that refer to it in the same job")
	}
	if fromServer && e.Hint != "" {
		return problem.Errorf("%w", err).Fix("%s", e.Hint)
	}
	return problem.Errorf("%w", err)
}

var (
	copyContext  = regexp.MustCompile(`(?m)^COPY .*?, line \d+, column (.*)`)
	paramContext = regexp.MustCompile(`(?m)^unnamed portal parameter \$(\d+)`)
)

// blame turns the failure of a write into a [dialect.RowError] if a row caused it.
// Columns are those of the COPY, or of the parameters in turn.
func blame(err error, columns []string) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || diag.IsTransient(err) {
		return err
	}
	column := e.ColumnName
	if m := copyContext.FindStringSubmatch(e.Where); m != nil {
		for _, name := range columns {
			if m[1] == name || strings.HasPrefix(m[1], name+": ") {
				column = name
			}
		}
	} else if m := paramContext.FindStringSubmatch(e.Where); m != nil && len(columns) > 0 {
		n, _ := strconv.Atoi(m[1])
		column = columns[max(n-1, 0)%len(columns)]
	}
	// Some types report text that they cannot read as a syntax error, or as no kind at all.
	unreadable := column != "" && hasState(err, "42601", "42602", "42704", "XX000")
	switch {
	case unreadable || hasState(err, "22", "23", "21000", "44000", "54000"):
		return &dialect.RowError{Column: column, Err: diag.RowRefused.Errorf("%w", serverError{e})}
	case hasState(err, "42P10"):
		return diag.TableMismatch.Errorf("%w", serverError{e}).Fix("give the table a primary key or a unique index on exactly the columns of `primary_keys`")
	}
	return err
}

// connectError tells why no host could be used. It may pass if any host was out of reach.
func (s *server) connectError(ctx context.Context, database string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	tries := []error{err}
	if inner := errors.Unwrap(err); inner != nil {
		tries = []error{inner}
		if joined, ok := inner.(interface{ Unwrap() []error }); ok {
			tries = joined.Unwrap()
		}
	}
	var reasons []string
	passing := false
	for _, try := range tries {
		reason := strings.ReplaceAll(try.Error(), "\n", "; ")
		if e, ok := errors.AsType[*pgconn.PgError](try); ok {
			reason = serverError{e}.Error()
		}
		optional := len(tries) > 1 && (s.sslMode == "prefer" || s.sslMode == "allow") && s.negotiation != "direct"
		if !slices.Contains(reasons, reason) && (!optional || !strings.HasSuffix(reason, "server refused TLS connection")) {
			reasons = append(reasons, reason)
		}
		passing = passing || mayPass(try)
	}
	if hasState(tries[len(tries)-1], "3D000") {
		return diag.NoSuchTable.Errorf("%w %q at %s", dialect.ErrNoDatabase, database, s.hosts[0])
	}
	problem := diag.ConnectFailed.Errorf("cannot connect to %s: %s", s, strings.Join(reasons, "; "))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.Fix("name the authority's certificate in sslrootcert, and the host as its certificate does; sslmode=require encrypts without checking")
	}
	if hasState(tries[len(tries)-1], noPrivilege) {
		problem.Code = diag.AccessDenied
	}
	if passing && !hasState(tries[len(tries)-1], "28", noPrivilege) {
		return diag.Transient(problem)
	}
	return problem
}

func mayPass(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // which is how TLS refuses
	}
	_, network := errors.AsType[net.Error](err)
	return network || unavailable(err) && !hasState(err, "08P01") || hasState(err, diskFull) || pgconn.Timeout(err) ||
		slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, pgconn.ErrReadOnlyConnection, pgconn.ErrReadWriteConnection},
			func(target error) bool { return errors.Is(err, target) })
}

var paramNumber = regexp.MustCompile(`\$(\d+)`)

// undetermined returns the number of the parameter whose type the server could not tell, or 0.
func undetermined(err error) (n int) {
	if hasState(err, "42P18", "42P08") {
		if m := paramNumber.FindStringSubmatch(err.Error()); m != nil {
			n, _ = strconv.Atoi(m[1])
		}
	}
	return n
}
