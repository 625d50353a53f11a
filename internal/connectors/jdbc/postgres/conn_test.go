//go:build unix

package postgres

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestSessionsDoNotDependOnTheDatabasesSettings(t *testing.T) {
	r := newRig(t)
	for _, setting := range []string{"DateStyle = 'German'", "IntervalStyle = sql_standard", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -5",
		"client_encoding = LATIN1", "standard_conforming_strings = off", "synchronous_commit = off", "default_transaction_isolation = serializable"} {
		r.do("ALTER DATABASE " + r.db.Name + " SET " + setting)
	}
	c := open(t, r.db, "?currentSchema=a,b&ApplicationName=night%20load", dialect.Settings{Writing: true})
	c.check(c.Begin(t.Context()))
	got := c.value(`SELECT to_timestamp(0), '1 day'::interval, 1 / 3::float8, length('上\n'), current_setting('synchronous_commit'), current_setting('lock_timeout'),
		current_setting('search_path'), current_setting('application_name'), current_setting('transaction_isolation')`)
	if want := "1970-01-01 00:00:00+00|1 day|0.3333333333333333|3|on|1min|a,b|night load|read committed"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEnvironmentDoesNotRedirectAJob(t *testing.T) {
	db := dbtest.Postgres(t)
	for name, value := range map[string]string{"PGHOST": t.TempDir(), "PGPORT": "x", "PGDATABASE": "postgres", "PGUSER": "other", "PGPASSWORD": dbtest.Password,
		"PGOPTIONS": "-c search_path=other", "PGTZ": "Asia/Tokyo", "PGSSLMODE": "verify-full", "PGSSLROOTCERT": "absent", "PGTARGETSESSIONATTRS": "standby",
		"PGCHANNELBINDING": "require", "PGREQUIREAUTH": "gss", "PGCONNECT_TIMEOUT": "x"} {
		t.Setenv(name, value)
	}
	if got := open(t, db, "", dialect.Settings{}).value("SELECT current_database(), current_schema(), user"); got != db.Name+"|public|"+db.User {
		t.Errorf("reached %s", got)
	}
	_, err := serverAt(t, db.URL, dialect.Settings{User: db.User}).Connect(t.Context(), db.Name)
	expectCode(t, err, diag.ConnectFailed, false)
}

// deadHost returns the address of a server that hangs up at once.
func deadHost(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			_ = c.Close()
		}
	}()
	return listener.Addr().String()
}

func TestHostsAreTriedInTurnForTheWantedRole(t *testing.T) {
	r := newRig(t)
	dead := deadHost(t)
	for rest, works := range map[string]bool{"%s,%s/": true, "%s,%s/?targetServerType=primary": true, "%s,%s/?targetServerType=preferSecondary": true,
		"%.0s%s/?targetServerType=secondary": false, "%s%.0s/": false} {
		c, err := serverAt(t, "jdbc:postgresql://"+fmt.Sprintf(rest, dead, r.db.Server.Address()), dialect.Settings{}).Connect(t.Context(), r.db.Name)
		if !works {
			expectCode(t, err, diag.ConnectFailed, true)
			continue
		}
		r.check(err)
		r.check(c.Close())
	}
}

func TestTLSModes(t *testing.T) {
	t.Parallel()
	db := dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres, TLS: true, Unsynced: true})
	certs, der := db.Server.Certs, filepath.Join(t.TempDir(), "key.pk8")
	key, err := os.ReadFile(certs.ClientKey)
	if block, _ := pem.Decode(key); err != nil || os.WriteFile(der, block.Bytes, 0o600) != nil {
		t.Fatal("cannot write the key in DER")
	}
	byName, plain := strings.Replace(db.URL, db.Server.Host, "localhost", 1), dbtest.Postgres(t)
	const refused = "refused"
	for url, want := range map[string]string{
		db.URL: "t|f", db.URL + "?sslmode=disable": "f|f", db.URL + "?sslmode=allow": "f|f", db.URL + "?sslmode=require&channelBinding=require": "t|f",
		db.URL + "?ssl=true": refused, db.URL + "?ssl=true&sslrootcert=" + certs.CA: "t|f",
		db.URL + "?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory": "t|f",
		db.URL + "?sslmode=verify-ca&sslrootcert=" + certs.OtherCA:              refused,
		db.URL + "?sslmode=verify-ca&sslrootcert=absent":                        refused,
		byName + "?sslmode=verify-ca&sslrootcert=" + certs.CA:                   "t|f",
		byName + "?sslmode=verify-full&sslrootcert=" + certs.CA:                 refused,
		db.URL + "?sslcert=" + certs.ClientCert + "&sslkey=" + certs.ClientKey:  "t|t",
		db.URL + "?sslcert=" + certs.ClientCert + "&sslkey=" + der:              "t|t",
		plain.URL: "f|f", plain.URL + "?sslmode=require": refused,
	} {
		c, err := serverAt(t, url, dialect.Settings{}).Connect(t.Context(), "")
		switch {
		case want == refused:
			expectCode(t, err, diag.ConnectFailed, false)
		case err != nil:
			t.Errorf("%s: %v", url, err)
		default:
			r := &rig{t, c.(*conn), db}
			if got := r.value("SELECT ssl, client_dn IS NOT NULL FROM pg_stat_ssl WHERE pid = pg_backend_pid()"); got != want {
				t.Errorf("%s gave %s, want %s", url, got, want)
			}
			r.check(c.Close())
		}
	}
}

func (r *rig) awaitSleepers(want string) {
	r.Helper()
	const sleepers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
	for deadline := time.Now().Add(time.Minute); r.db.Query(sleepers) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("there were never %s sleeping statements", want)
		}
	}
}

func TestStatementsStopOnTheServerToo(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.run(ctx, "SELECT pg_sleep(600)") }()
	r.awaitSleepers("1")
	if cancel(); !errors.Is(<-done, context.Canceled) {
		t.Error("the statement was not cancelled")
	}
	r.awaitSleepers("0")

	enough := errors.New("enough")
	shape := &table.Table{Columns: []table.Column{{Type: table.Of(table.Int)}}}
	into := dialect.NewReceiver(shape, 1, 1, func(*table.Batch, []connector.BadRow) error { return enough })
	if err := r.Read(t.Context(), dialect.Query{SQL: "SELECT generate_series(1, 10000) UNION ALL SELECT 1 FROM pg_sleep(600)"}, into); !errors.Is(err, enough) {
		t.Errorf("the read gave %v", err)
	}
	r.awaitSleepers("0")

	timed := open(t, r.db, "", dialect.Settings{SocketTimeout: time.Second})
	expectCode(t, timed.run(t.Context(), "SELECT pg_sleep(600)"), diag.ConnectFailed, true)
	r.check(timed.Close())
	r.awaitSleepers("0")
}

func TestFailuresHaveCodes(t *testing.T) {
	r := newRig(t)
	other := open(t, r.db, "", dialect.Settings{})
	r.do("CREATE TABLE t (id int)")
	other.do("BEGIN; LOCK t")
	expectCode(t, r.run(t.Context(), "SET LOCAL lock_timeout = 1; SELECT * FROM t"), diag.DatabaseBusy, true)
	expectCode(t, r.run(t.Context(), "SELECT * FROM absent"), diag.NoSuchTable, false)
	expectCode(t, r.run(t.Context(), "BEGIN; SELECT 1 / 0"), diag.StatementFailed, false)
	expectCode(t, r.run(t.Context(), "COMMIT"), diag.StatementFailed, false)
}

func TestUsurpEndsOnlyTheSessionWithItsTag(t *testing.T) {
	r := newRig(t)
	same, different := open(t, r.db, "", dialect.Settings{}), open(t, r.db, "", dialect.Settings{})
	r.check(errors.Join(same.Usurp(t.Context(), "a"), different.Usurp(t.Context(), "b"), r.Usurp(t.Context(), "a"), r.Usurp(t.Context(), "a")))
	expectCode(t, same.run(t.Context(), "SELECT pg_sleep(60)"), diag.ConnectFailed, true)
	different.do("SELECT")
}

func TestCommitsAreLazyOnlyWhereACrashCannotBeHidden(t *testing.T) {
	r := newRig(t)
	r.do(`CREATE TABLE a (n int); CREATE TABLE seen (n int, setting text); SET synchronous_commit = on;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
			$$BEGIN INSERT INTO seen VALUES (new.n, current_setting('synchronous_commit')); RETURN NULL; END$$;
		CREATE CONSTRAINT TRIGGER note AFTER INSERT ON a INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
	r.do("BEGIN; INSERT INTO a VALUES (1)")
	r.check(r.CommitLazily(t.Context()))

	// A pooler tells its clients process ids of its own making.
	pooled, err := r.pg.Hijack()
	r.check(err)
	pooled.PID++
	r.pg, err = pgconn.Construct(pooled)
	r.check(err)
	r.do("BEGIN; INSERT INTO a VALUES (2)")
	r.check(r.CommitLazily(t.Context()))
	r.db.Expect("SELECT string_agg(setting, ' ' ORDER BY n) FROM seen", "off on")
}
