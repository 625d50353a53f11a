//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

var logicalConfig = dbtest.Config{Kind: dbtest.KindPostgres, Unsynced: true, Settings: []string{
	"wal_level=logical", "max_replication_slots=100", "max_wal_senders=100",
}}

// logicalServer goes a moment after the process.
var logicalServer = sync.OnceValues(func() (*dbtest.Server, error) { return dbtest.Start(logicalConfig) })

// slotSite is a desk with a PostgreSQL database to follow, and one to write to. The
// slot has the name of the first.
type slotSite struct {
	*desk
	from, to *dbtest.DB
}

func newSlotSite(t *testing.T) *slotSite {
	s := &slotSite{desk: newDesk(t), to: dbtest.Postgres(t)}
	server, err := logicalServer()
	s.check(err)
	s.from = dbtest.On(t, server)
	return s
}

// newPrivateSlotSite has a server that the test may stop and set up as it likes.
func newPrivateSlotSite(t *testing.T, settings ...string) *slotSite {
	config := logicalConfig
	config.Settings = append(config.Settings[:len(config.Settings):len(config.Settings)], settings...)
	return &slotSite{desk: newDesk(t), to: dbtest.Postgres(t), from: dbtest.Private(t, config)}
}

// source is a Postgres-CDC block for some tables, which are separated by spaces.
func (s *slotSite) source(tables, options string) string {
	var names []string
	for name := range strings.FieldsSeq(tables) {
		names = append(names, fmt.Sprintf("%q", s.from.Path(name)))
	}
	if names != nil {
		options += "\ntable-names = [" + strings.Join(names, ", ") + "]"
	}
	return fmt.Sprintf("Postgres-CDC {\n%sslot.name = %s\n%s\n}", s.from.Options(), s.from.Name, options)
}

func (s *slotSite) sink(options string) string {
	return fmt.Sprintf("Jdbc {\n%sgenerate_sink_sql = true, database = %s\n%s\n}", s.to.Options(), s.to.Name, options)
}

const slotEnv = "job.mode = STREAMING, checkpoint.interval = 200\n"

// mirror writes a job that keeps a copy of some tables.
func (s *slotSite) mirror(tables, options string) {
	s.job(slotEnv, s.source(tables, options), s.sink(""))
}

func (s *slotSite) savepoint(p *process) {
	s.Helper()
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(patience):
		s.Fatalf("the job did not stop:\n%s", &p.stderr)
	}
	p.says("savepoint")
}

// awaitText waits until a query gives a result.
func (s *slotSite) awaitText(p *process, db *dbtest.DB, query, want string) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		ended := p.ended()
		got, err := db.Text(query)
		if err == nil && got == want {
			return
		}
		if ended || time.Now().After(deadline) {
			s.Fatalf("%s\ngave %.600s (%v)\nwant %.600s\n%s", query, got, err, want, &p.stderr)
		}
	}
}

// awaitCopy waits until the target has the source's rows in these tables.
func (s *slotSite) awaitCopy(p *process, tables string) {
	s.Helper()
	for name := range strings.FieldsSeq(tables) {
		query := fmt.Sprintf(`SELECT count(*), md5(string_agg(t::text, ';' ORDER BY t::text COLLATE "C")), left(max(t::text COLLATE "C"), 200) FROM %s t`, name)
		s.awaitText(p, s.to, query, s.from.Query(query))
	}
}

func (s *slotSite) slot(column string) string {
	return fmt.Sprintf("SELECT %s FROM pg_replication_slots WHERE slot_name = '%s'", column, s.from.Name)
}

// awaitStreaming waits until the job reads its slot.
func (s *slotSite) awaitStreaming(p *process) *process {
	s.Helper()
	s.awaitText(p, s.from, s.slot("count(*)")+" AND active_pid IN (SELECT pid FROM pg_stat_replication)", "1")
	return p
}

// awaitSettled waits until the slot is past all that has been written.
func (s *slotSite) awaitSettled(p *process) {
	s.Helper()
	end := s.from.Query("SELECT pg_current_wal_flush_lsn()")
	s.awaitText(p, s.from, s.slot("count(*)")+" AND confirmed_flush_lsn >= '"+end+"'", "1")
}
