package jdbc

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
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
	markerTable   = dialect.MarkerTable
	markerVersion = 1
)

var markerNumbers = []string{"version", "fence_generation", "fence_attempt", "commit_generation", "commit_attempt", "commit_checkpoint"}

// mark names a lane's transaction. It is also the sink's token.
type mark struct {
	Generation int64 `json:"generation"`
	Attempt    int64 `json:"attempt"`
	Checkpoint int64 `json:"checkpoint"`
}

var storedToken = stored.Format[mark]{Name: "token", Version: 1}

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

// beside returns the marker table in another table's schema.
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
		if err = m.conn.Create(ctx, false, t); err != nil {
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

func (m markers) insert(ctx context.Context, fence connector.Epoch, rows ...markerRow) error {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = fmt.Sprintf("('%s', '%s', %d, %d, %d, 0, 0, 0)", row.job, row.lane, markerVersion, fence.Generation, fence.Attempt)
	}
	_, err := m.exec(ctx, "INSERT INTO %s (job, lane, %s) VALUES %s", strings.Join(markerNumbers, ", "), strings.Join(values, ", "))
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
	return connector.Epoch{Generation: n[1], Attempt: n[2]}, &mark{n[3], n[4], n[5]}, errors.Join(err, stored.CheckVersion("marker", int(n[0]), markerVersion))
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
		if err := m.insert(ctx, epoch, row); err != nil {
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
