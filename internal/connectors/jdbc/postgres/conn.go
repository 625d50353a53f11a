package postgres

import (
	"context"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// conn is one session. It prepares no named statement, so a rollback or a changed
// table leaves nothing stale on the server.
type conn struct {
	server   *server
	pg       *pgconn.PgConn
	database string

	currency *currency
	targets  map[table.ID]*target
	stages   map[string]string // the temporary table for each list of columns
	types    map[string]bool   // whether the database has them
	buffer   []byte
}

var (
	_ dialect.BulkDescriber = (*conn)(nil)
	_ dialect.LazyCommitter = (*conn)(nil)
	_ dialect.Screener      = (*conn)(nil)
	_ dialect.Slicer        = (*conn)(nil)
	_ dialect.Snapshotter   = (*conn)(nil)
)

// run runs statements, which outside a transaction succeed or fail together.
func (c *conn) run(ctx context.Context, sql string) error {
	_, err := c.Exec(ctx, dialect.Query{SQL: sql})
	return err
}

// query returns a few rows as text, with nulls empty.
func (c *conn) query(ctx context.Context, sql string, params ...string) ([][]string, error) {
	values := make([][]byte, len(params))
	for i, p := range params {
		values[i] = []byte(p)
	}
	var rows [][]string
	result := c.pg.ExecParams(ctx, sql, values, nil, nil, nil)
	for result.NextRow() {
		var row []string
		for _, cell := range result.Values() {
			row = append(row, string(cell))
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, c.failure(ctx, err)
}

// describe parses a statement, which stays the unnamed one until the next.
func (c *conn) describe(ctx context.Context, sql string, paramTypes []uint32) (*pgconn.StatementDescription, error) {
	if err := checkSQL(sql); err != nil {
		return nil, err
	}
	d, err := c.pg.Prepare(ctx, "", sql, paramTypes)
	return d, c.failure(ctx, err)
}

func checkSQL(sql string) error {
	if strings.Contains(sql, "\x00") {
		return diag.StatementFailed.Errorf("a statement or a name in it holds a NUL character")
	}
	return nil
}

func paramsOf(q dialect.Query) [][]byte {
	values := make([][]byte, len(q.Params))
	for i, p := range q.Params {
		values[i] = []byte(p.Text)
	}
	return values
}

func (c *conn) Exec(ctx context.Context, q dialect.Query) (int64, error) {
	if err := checkSQL(q.SQL); err != nil {
		return 0, err
	}
	if len(q.Params) > 0 {
		tag, err := c.pg.ExecParams(ctx, q.SQL, paramsOf(q), nil, nil, nil).Close()
		return tag.RowsAffected(), c.failure(ctx, err)
	}
	doomed := c.pg.TxStatus() == 'E'
	var tag pgconn.CommandTag
	results := c.pg.Exec(ctx, q.SQL)
	for results.NextResult() {
		tag, _ = results.ResultReader().Close() // results has the error too
	}
	if err := results.Close(); err != nil {
		return 0, c.failure(ctx, err)
	}
	// The server answers the COMMIT of a failed transaction with a rollback and no error.
	if doomed && strings.EqualFold(strings.Trim(q.SQL, "; \n"), "COMMIT") {
		return 0, diag.StatementFailed.Errorf("the transaction had failed, and was rolled back")
	}
	return tag.RowsAffected(), nil
}

func (c *conn) Begin(ctx context.Context) error {
	return c.run(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE")
}

// direct is a condition that is false behind a pooler, which has its own process ids.
func (c *conn) direct() string { return fmt.Sprintf("pg_backend_pid() = %d", c.pg.PID()) }

// unsynced lets a transaction commit before its log is on disk. The log is written in order,
// so a later commit that waits covers it too, unless a pooler has hidden a crash in between.
func (c *conn) unsynced() string {
	return "SELECT set_config('synchronous_commit', 'off', true) WHERE " + c.direct() + "; "
}

func (c *conn) CommitLazily(ctx context.Context) error { return c.run(ctx, c.unsynced()+"COMMIT") }

// Usurp marks a session with a shared advisory lock, which never waits. Behind a
// pooler a server's session may be someone else's by now.
func (c *conn) Usurp(ctx context.Context, tag string) error {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(tag))
	key, direct := hash.Sum64()>>1, c.direct()
	err := c.run(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND classid = '%d' AND objid = '%d' AND objsubid = 1 AND pid <> pg_backend_pid() AND %s
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, key>>32, uint32(key), direct))
	if err := ignoring(err, noPrivilege); err != nil {
		return err
	}
	return c.run(ctx, fmt.Sprintf("SELECT pg_try_advisory_lock_shared(%d::bigint) WHERE %s", key, direct))
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if !c.pg.IsClosed() {
		deadline, _ := ctx.Deadline()
		_ = c.pg.Conn().SetDeadline(deadline)
		_ = c.pg.Close(context.Background()) // the server rolls back however the session ends
	}
	// After a failure the driver cancels the statement in the background.
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
		_ = c.pg.Conn().Close()
	}
	return nil
}

// started tells apart the lives of a server, which reuse the names of snapshots.
const started = "extract(epoch FROM pg_postmaster_start_time())::text"

func (c *conn) Export(ctx context.Context) (string, error) {
	if err := c.run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return "", err
	}
	rows, err := c.query(ctx, "SELECT pg_export_snapshot() || '@' || "+started)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

func (c *conn) Within(ctx context.Context, view string, read func() error) (bool, error) {
	snapshot, life, _ := strings.Cut(view, "@")
	err := c.run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(snapshot))
	var same [][]string
	if err == nil {
		same, err = c.query(ctx, "SELECT 1 WHERE $1 = "+started, life)
	}
	if err := ignoring(err, "22023", "42704", "55000", "0A000"); err != nil {
		return false, err
	}
	if len(same) == 0 {
		return false, c.run(ctx, "ROLLBACK")
	}
	return true, c.end(ctx, read())
}

// end commits the open transaction, or after a failure rolls it back.
func (c *conn) end(ctx context.Context, failure error) error {
	if failure != nil {
		_ = c.run(ctx, "ROLLBACK") // fails only if the session is to be closed
		return failure
	}
	return c.run(ctx, "COMMIT")
}

// reading keeps a job's own SQL from writing. A setting of the session would do so too, but
// behind a pooler it would stay for the next client.
func (c *conn) reading(ctx context.Context, read func() error) error {
	if !c.server.ReadOnly {
		return read()
	}
	var err error
	if c.pg.TxStatus() != 'I' { // in a shared view, which is read only
		err = read()
	} else if err = c.run(ctx, "BEGIN READ ONLY"); err == nil {
		err = c.end(ctx, read())
	}
	if hasState(err, readOnlyTransaction) {
		return dialect.WouldWrite(err)
	}
	return err
}

// Slices divides by page. Before version 14 each slice would scan the whole table.
func (c *conn) Slices(ctx context.Context, name table.ID, n int) ([]string, string, error) {
	rows, err := c.query(ctx, `SELECT pg_relation_size(c.oid) / current_setting('block_size')::int, c.oid || '/' || pg_relation_filenode(c.oid) `+relation+`
		AND c.relkind IN ('r', 'm') AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND has_table_privilege(c.oid, 'SELECT')
		AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AND current_setting('server_version_num')::int >= 140000`, name.Schema, name.Name)
	if err != nil || len(rows) == 0 {
		return nil, "", err
	}
	pages, _ := strconv.ParseInt(rows[0][0], 10, 64)
	count := max(1, min(int64(n), pages))
	conditions := make([]string, count)
	for i := range count {
		conditions[i] = fmt.Sprintf("ctid >= '(%d,0)'", pages*i/count)
		if i < count-1 {
			conditions[i] += fmt.Sprintf(" AND ctid < '(%d,0)'", pages*(i+1)/count)
		}
	}
	return conditions, rows[0][1], nil
}
