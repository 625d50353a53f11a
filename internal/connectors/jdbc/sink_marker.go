package jdbc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// The marker table has a row for each lane of each running job: the epoch that
// may write, and the checkpoint that last committed. It also has a row for each
// [debt].
//
// Its keys are digits, hex and punctuation of our own, so they stand in the SQL.
const (
	markerTable   = "culvert_markers"
	markerVersion = 1
	owedKeys      = "keys"
)

var markerNumbers = []string{"version", "fence_generation", "fence_attempt", "commit_generation", "commit_attempt", "commit_checkpoint"}

// mark names a lane's transaction. It is also the sink's token.
type mark struct {
	Version    int   `json:"v"`
	Generation int64 `json:"generation"`
	Attempt    int64 `json:"attempt"`
	Checkpoint int64 `json:"checkpoint"`
}

func (m mark) token() connector.Token {
	token, _ := json.Marshal(m) // numbers always encode
	return token
}

// markOf reads a token. No token gives the zero mark.
func markOf(token connector.Token) (m mark, err error) {
	if len(token) == 0 {
		return m, nil
	}
	if err := json.Unmarshal(token, &m); err != nil {
		return m, diag.LedgerFailed.Errorf("a token of the Jdbc sink is damaged: %w", err)
	}
	return m, knownVersion(int64(m.Version))
}

func knownVersion(version int64) error {
	if version > markerVersion {
		return diag.LedgerTooNew.Errorf("the job's markers have version %d, and this release knows up to %d", version, markerVersion)
	}
	return nil
}

// markers is a scope's marker table, as one session reaches it.
type markers struct {
	syntax dialect.Syntax
	conn   dialect.Conn
	name   table.ID
	quoted string
}

// markers returns the table beside the scope's first target.
func (s *sink) markers(sc *scope, conn dialect.Conn) markers {
	return markers{syntax: s.server, conn: conn}.beside(sc.targets[0].name())
}

// beside returns the marker table in another table's schema. A table's debts are
// kept there, where any later job will look.
func (m markers) beside(name table.ID) markers {
	m.name = table.ID{Database: name.Database, Schema: name.Schema, Name: markerTable}
	m.quoted = m.syntax.Table(m.name)
	return m
}

func (m markers) exists(ctx context.Context) (bool, error) {
	existing, err := m.conn.Describe(ctx, m.name)
	return existing != nil, err
}

// provide creates the table if need be, and tests the right to write it.
func (m markers) provide(ctx context.Context) error {
	exists, err := m.exists(ctx)
	if err == nil && !exists {
		t := &table.Table{ID: m.name, Comment: "Where running Culvert jobs have committed up to.", PrimaryKey: &table.Key{}}
		for _, name := range []string{"job", "lane"} {
			t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.String), Length: 64, NotNull: true})
			t.PrimaryKey.Columns = append(t.PrimaryKey.Columns, table.KeyColumn{Name: name})
		}
		for _, name := range markerNumbers {
			t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.BigInt), NotNull: true})
		}
		if err = m.conn.Create(ctx, t, false); err != nil {
			if exists, _ = m.exists(ctx); exists { // another lane was first
				err = nil
			}
		}
	}
	if err == nil {
		_, err = m.exec(ctx, "UPDATE %s SET version = version WHERE job = '' AND lane = ''")
	}
	return err
}

// exec runs a statement whose first verb takes the table's name.
func (m markers) exec(ctx context.Context, format string, args ...any) (int64, error) {
	return m.conn.Exec(ctx, dialect.Query{SQL: fmt.Sprintf(format, append([]any{m.quoted}, args...)...)})
}

// markerRow selects one row.
type markerRow struct{ job, lane string }

func (r markerRow) String() string { return fmt.Sprintf("job = '%s' AND lane = '%s'", r.job, r.lane) }

func jobKey(job int64, incarnation string, sink int) string {
	return fmt.Sprintf("%d-%s/%d", job, incarnation, sink)
}

func digestOf(name table.ID) string {
	sum := sha256.Sum256([]byte(name.String()))
	return hex.EncodeToString(sum[:16])
}

func (m markers) insert(ctx context.Context, row markerRow, fence connector.Epoch) error {
	_, err := m.exec(ctx, `INSERT INTO %s (job, lane, version, fence_generation, fence_attempt, commit_generation, commit_attempt, commit_checkpoint)
		VALUES ('%s', '%s', %d, %d, %d, 0, 0, 0)`, row.job, row.lane, markerVersion, fence.Generation, fence.Attempt)
	return err
}

// read returns a row's fence and its last commit, which is nil if there is no row.
func (m markers) read(ctx context.Context, row markerRow) (fence connector.Epoch, committed *mark, err error) {
	columns := make([]table.Column, len(markerNumbers))
	for i, name := range markerNumbers {
		columns[i] = table.Column{Name: name, Type: table.Of(table.BigInt)}
	}
	rows, err := m.conn.Values(ctx, dialect.Query{SQL: fmt.Sprintf(
		"SELECT version, fence_generation, fence_attempt, commit_generation, commit_attempt, commit_checkpoint FROM %s WHERE %s", m.quoted, row)}, columns)
	if err != nil || len(rows) == 0 {
		return fence, nil, err
	}
	n := make([]int64, len(columns))
	for i, text := range rows[0] {
		if text != nil {
			var bad error
			n[i], bad = strconv.ParseInt(*text, 10, 64)
			err = errors.Join(err, bad)
		}
	}
	return connector.Epoch{Generation: n[1], Attempt: n[2]}, &mark{markerVersion, n[3], n[4], n[5]}, errors.Join(err, knownVersion(n[0]))
}

// raiseFence shuts out every lower epoch, and returns the lane's last commit. The
// update waits for a transaction that holds the row, so the answer is final.
func (m markers) raiseFence(ctx context.Context, row markerRow, epoch connector.Epoch) (mark, error) {
	fence, committed, err := m.read(ctx, row)
	switch {
	case err != nil:
		return mark{}, err
	case fence.Generation == inheritedGeneration && fence != epoch:
		return mark{}, errInherited()
	case fence.Compare(epoch) > 0: // checked first, so that we never end a newer session
		return mark{}, errFenced()
	}
	// This only shortens the wait.
	if err := m.conn.Usurp(ctx, "culvert:"+row.job+"/"+row.lane); err != nil {
		return mark{}, err
	}
	if committed == nil {
		if err := m.insert(ctx, row, epoch); err != nil {
			if _, committed, _ = m.read(ctx, row); committed == nil { // unless an older attempt was first
				return mark{}, err
			}
		}
	}
	raised, err := m.exec(ctx, `UPDATE %s SET fence_generation = %d, fence_attempt = %d
		WHERE %s AND (fence_generation < %[2]d OR fence_generation = %[2]d AND fence_attempt <= %[3]d)`, epoch.Generation, epoch.Attempt, row)
	if err == nil {
		_, committed, err = m.read(ctx, row)
	}
	switch {
	case err != nil:
		return mark{}, err
	case raised == 0 || committed == nil:
		return mark{}, errFenced()
	}
	return *committed, nil
}

// hold locks the lane's row for the transaction, if the fence is still this
// epoch. With a checkpoint above 0, it also notes what the commit will stand for.
func (m markers) hold(ctx context.Context, row markerRow, epoch connector.Epoch, checkpoint int64) error {
	set := "version = version"
	if checkpoint > 0 {
		set = fmt.Sprintf("commit_generation = fence_generation, commit_attempt = fence_attempt, commit_checkpoint = %d", checkpoint)
	}
	held, err := m.exec(ctx, "UPDATE %s SET %s WHERE %s AND fence_generation = %d AND fence_attempt = %d", set, row, epoch.Generation, epoch.Attempt)
	if err == nil && held == 0 {
		return errFenced()
	}
	return err
}

func errFenced() error {
	return diag.Fenced.Errorf("the lane's row in %s belongs to a newer attempt, or was deleted", markerTable)
}

// debt is work that a table is owed.
type debt struct {
	job  string // owedKeys, or the job and sink that owe a swap
	name table.ID
}

// keysDebt is that of a table that was created bare and has not been completed,
// by this job or by one that failed before it.
func keysDebt(name table.ID) debt { return debt{owedKeys, name} }

// swapDebt is that of a table that was loaded aside and has not been swapped in.
func swapDebt(job connector.Job, aside table.ID) debt {
	return debt{"swap/" + job.Origin().Incarnation, aside}
}

func (d debt) row() markerRow { return markerRow{d.job, digestOf(d.name)} }

// owes reports whether a debt is noted.
func (m markers) owes(ctx context.Context, d debt) (bool, error) {
	m = m.beside(d.name)
	exists, err := m.exists(ctx)
	if err == nil && exists {
		var row *mark
		_, row, err = m.read(ctx, d.row())
		exists = row != nil
	}
	if err != nil && diag.From(err, nil).Code == diag.AccessDenied {
		return false, nil
	}
	return exists, err
}

// owe notes a debt, and reports whether the user has the right to.
func (m markers) owe(ctx context.Context, d debt) (bool, error) {
	m = m.beside(d.name)
	if err := m.provide(ctx); err != nil {
		if diag.IsTransient(err) || ctx.Err() != nil {
			return false, err
		}
		return false, nil
	}
	if err := m.clear(ctx, d); err != nil {
		return false, err
	}
	return true, m.insert(ctx, d.row(), connector.Epoch{})
}

// clear forgets a debt, if it is noted.
func (m markers) clear(ctx context.Context, d debt) error {
	owed, err := m.owes(ctx, d)
	if err == nil && owed {
		_, err = m.beside(d.name).exec(ctx, "DELETE FROM %s WHERE %s", d.row())
	}
	return err
}
