package postgres

import (
	"context"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// watchPace is how often the catalog is asked about what the log is silent on.
const watchPace = 10 * time.Second

// watch fails if a captured table no longer reaches the slot, and warns once of tables that
// have gone or that the job's pattern would now match.
func (s *stream) watch(ctx context.Context) error {
	if time.Since(s.watched) < watchPace {
		return nil
	}
	s.watched = time.Now()
	defer s.catalog.Close()
	err := s.catalog.Do(ctx, s.name, func(conn dialect.Conn) error { return s.inspect(ctx, conn) })
	if diag.IsTransient(err) {
		return nil // the stream has a connection of its own, which may be sound
	}
	return err
}

func (s *stream) inspect(ctx context.Context, conn dialect.Conn) error {
	// Both come from one view of the catalog, in which a table cannot be half renamed.
	var pub *publication
	var rows [][]string
	var all []table.ID
	_, err := s.Within(ctx, conn, func() (err error) {
		if pub, err = s.findPublication(ctx, conn); err == nil {
			rows, err = query(ctx, conn, "SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p')")
		}
		if err == nil {
			all, err = s.Tables(ctx, conn)
		}
		return err
	})
	if err != nil {
		return err
	}
	oids := map[table.ID]uint32{}
	for _, row := range rows {
		oids[table.ID{Database: s.name, Schema: row[1], Name: row[2]}] = uint32(number(row[0]))
	}
	for oid, r := range s.decoder.relations {
		id := r.table.Version.Table.ID
		if _, published := pub.tables[id]; oids[id] == 0 {
			s.warnOnce(id, diag.ChangeSkipped.Warnf("%s was dropped or renamed", id).Fix("take it out of the job before that is next resumed"))
		} else if !published || oids[id] != oid {
			return unpublished(id, pub)
		}
	}
	for _, id := range all {
		if s.Matches(id) && s.feed.Table(id) == nil {
			s.warnOnce(id, diag.ChangeSkipped.Warnf("the new table %s is not captured yet", id).Fix("stop the job and resume it"))
		}
	}
	return nil
}

func (s *stream) warnOnce(id table.ID, warning *diag.Error) {
	if _, told := s.warned.LoadOrStore(id, true); !told {
		diag.Log(s.Log, warning)
	}
}

func unpublished(id table.ID, pub *publication) error {
	return diag.ChangesLost.Errorf("%s was replaced, or is no longer in the publication %q, so changes to it were lost", id, pub.name).
		Fix("resume the job with --resnapshot %s", id)
}
