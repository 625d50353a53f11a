//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// site is all that the jobs run on. They reach each other system through a relay.
type site struct {
	dir           string
	server, agent *service
	api           *client.Client
	edgeAddress   string
	edgeRelay     *testkit.Relay
	// The databases are the target, and then the sources.
	databases []*database

	ledgerDisk, filesDisk, walDisk, tablesDisk *disk
}

// database is a server with one database. The soak itself goes past the relay.
type database struct {
	*dbtest.DB
	name   string
	config dbtest.Config
	server *dbtest.Server
	relay  *testkit.Relay
}

func (s *site) target() *database    { return s.databases[0] }
func (s *site) sources() []*database { return s.databases[1:] }

// open makes the site, and starts neither server nor agent. It needs closing after an error too.
func (s *site) open(culvert string, mysql bool) error {
	var errs [8]error
	s.ledgerDisk, errs[0] = mountDisk(filepath.Join(s.dir, "state"), "ledger.db")
	s.filesDisk, errs[1] = mountDisk(filepath.Join(s.dir, "files"), "")
	s.walDisk, errs[2] = mountDisk(filepath.Join(s.dir, "wal"), "wal.db")
	s.tablesDisk, errs[3] = mountDisk(filepath.Join(s.dir, "tables"), "")
	s.server, s.agent = &service{name: "server", dir: s.dir}, &service{name: "agent", dir: s.dir}
	s.server.address, errs[4] = lastingAddress()
	s.agent.address, errs[5] = lastingAddress()
	s.edgeAddress, errs[6] = lastingAddress()
	s.edgeRelay, errs[7] = testkit.StartRelay(s.edgeAddress)
	err := errors.Join(errs[:]...)
	if err != nil {
		return err
	}
	s.server.command = []string{culvert, "server", "--listen", s.server.address, "--state-dir", s.ledgerDisk.dir}
	s.agent.command = []string{culvert + "-agent", "-c", "agent.yaml", "--metrics-listen", s.agent.address}
	if s.api, err = client.New("http://"+s.server.address, client.Options{HTTPClient: web}); err != nil {
		return err
	}

	// Processes are killed and the machine is not, so a write need only reach the system.
	s.databases = []*database{
		{name: "target", config: dbtest.Config{Kind: dbtest.KindPostgres, Unsynced: true}},
		{name: "postgres", config: dbtest.Config{Kind: dbtest.KindPostgres, Unsynced: true, Settings: []string{"wal_level=logical"}}},
	}
	if mysql {
		s.databases = append(s.databases, &database{name: "mysql", config: dbtest.Config{Kind: dbtest.KindMySQL, Unsynced: true, Settings: []string{
			"innodb-flush-log-at-trx-commit=2", "gtid-mode=ON", "enforce-gtid-consistency=ON", "performance-schema=OFF",
		}}})
	}
	var starts errgroup.Group
	for _, db := range s.databases {
		starts.Go(db.start)
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	return s.target().keepTablesIn(s.tablesDisk.path("space"))
}

func (s *site) close() {
	s.server.kill()
	s.agent.kill()
	if s.edgeRelay != nil {
		s.edgeRelay.Close()
	}
	for _, db := range slices.DeleteFunc(s.databases, func(db *database) bool { return db.server == nil }) {
		if db.relay != nil {
			db.relay.Close()
		}
		_ = os.WriteFile(filepath.Join(s.dir, db.name+".log"), []byte(db.server.Log()), 0o644) // it only helps to explain a failure
		db.server.Stop()
	}
}

func (db *database) start() (err error) {
	if db.server, err = dbtest.Start(db.config); err != nil {
		return err
	}
	if db.DB, err = db.server.Create(); err != nil {
		return err
	}
	db.SQL.SetMaxIdleConns(1)
	db.relay, err = testkit.StartRelay(db.server.Address())
	return err
}

// keepTablesIn has PostgreSQL put new tables in a folder. Its own log stays where it has room.
func (db *database) keepTablesIn(dir string) error {
	home, err := os.Stat(db.server.Dir)
	if err != nil {
		return err
	}
	owner := home.Sys().(*syscall.Stat_t)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, int(owner.Uid), int(owner.Gid))); err != nil {
		return err
	}
	return db.exec(fmt.Sprintf("CREATE TABLESPACE small LOCATION '%s'", dir), "ALTER DATABASE "+db.Name+" SET default_tablespace = small")
}

// options leads a job's block to the database.
func (db *database) options() string {
	return fmt.Sprintf("url = %q, username = %q, password = %q", strings.Replace(db.URL, db.server.Address(), db.relay.Address(), 1), db.User, db.Password)
}

func (db *database) exec(statements ...string) error {
	for _, statement := range statements {
		if _, err := db.SQL.Exec(statement); err != nil {
			return fmt.Errorf("%s: %w: %.200s", db.name, err, statement)
		}
	}
	return nil
}

func (db *database) number(query string) (n int64, err error) {
	err = db.SQL.QueryRow(query).Scan(&n)
	return n, err
}

// rows returns a query's rows, each as the database spells it.
func (db *database) rows(query string) ([]string, error) {
	text, err := db.Text(query)
	if text == "" {
		return nil, err
	}
	return strings.Split(text, "\n"), err
}

func (db *database) sessions() (int64, error) {
	if db.Kind == dbtest.KindMySQL {
		return db.number("SELECT count(*) FROM information_schema.processlist")
	}
	return db.number("SELECT count(*) FROM pg_stat_activity WHERE client_port IS NOT NULL")
}
