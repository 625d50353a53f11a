package mysql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
)

func (d *database) Prepare(ctx context.Context, conn dialect.Conn, p cdc.Preparation) (cdc.Position, error) {
	session := jdbc.SessionOf(conn)
	s, err := d.survey(ctx, session)
	if err != nil {
		return "", err
	}
	if p.From != "" {
		return s.resume(ctx, session, p)
	}
	// The upper half of the range is far from the ids that people choose.
	m := memory{Job: 1<<31 + rand.Uint32N(1<<31-1)}
	var at binlog.Position
	if p.Again || !slices.Contains([]string{earliest, specific, timestamp}, d.Startup) {
		at, err = s.present(ctx, session)
	} else if at, err = d.findStart(ctx, s, session); err == nil {
		m.Early, err = s.findEarly(ctx, at, p.Fresh)
	}
	return position{at, s.identity, m.encode()}.encode(), err
}

// resume fails unless the log goes on from the job's position.
func (s *server) resume(ctx context.Context, session jdbc.Session, p cdc.Preparation) (cdc.Position, error) {
	at, err := decodePosition(p.From)
	if err != nil {
		return "", err
	}
	m, err := decodeMemory(at.memory)
	if err != nil {
		return "", err
	}
	if err := s.admit(ctx, session, at); err != nil {
		return "", err
	}
	for _, v := range p.Fresh {
		m.Early = slices.DeleteFunc(m.Early, func(e early) bool { return e.ID == s.fold(v.Table.ID) })
	}
	at.memory = m.encode()
	// The server looks at the offset after it has described the file.
	_, err = s.scan(ctx, at.Position, func(_ *binlog.Stream, e *binlog.Event) (bool, error) {
		return e.Type != replication.ROTATE_EVENT && e.Type != replication.FORMAT_DESCRIPTION_EVENT, nil
	})
	return at.encode(), err
}

// admit checks that a position from another server means something on this one.
func (s *server) admit(ctx context.Context, session jdbc.Session, at position) error {
	switch {
	case at.server == s.identity:
		return nil
	case at.GTIDs == nil || !s.hasGTIDs:
		return diag.ChangesLost.Errorf("%s is now the server %s, and the job's position %s is in the binlog of %s; without GTIDs it means nothing elsewhere", s.login.Address, s.identity, at.Position, at.server).
			Fix("lead the URL back to that server, or %s. With gtid_mode = ON a job follows a promoted replica", startOver)
	}
	sql := "SELECT @@global.gtid_executed AS gtids"
	if s.MariaDB {
		sql = "SELECT @@global.gtid_binlog_pos AS gtids"
	}
	rows, err := session.Records(ctx, sql)
	if err != nil {
		return err
	}
	has, err := binlog.ParseGTIDs(rows[0]["gtids"], s.MariaDB)
	if err == nil && !binlog.Reaches(has, at.GTIDs) {
		return diag.ChangesLost.Errorf("%s is now the server %s, which lacks transactions that the job has read: it has %q, and the job %q", s.login.Address, s.identity, has, at.GTIDs).
			Fix("if it is a replica that is behind, resume the job when it has caught up; otherwise %s", startOver)
	}
	return err
}

// findStart finds where a startup.mode that lies in the past begins.
func (d *database) findStart(ctx context.Context, s *server, session jdbc.Session) (binlog.Position, error) {
	starts, err := files(ctx, session)
	if err != nil {
		return binlog.Position{}, err
	}
	switch {
	case d.Startup == earliest:
		return s.seek(ctx, starts[0], func(*binlog.Tx) bool { return true })
	case d.Startup == timestamp:
		return s.seekTime(ctx, starts, time.UnixMilli(d.startMillis))
	case d.startGTIDs != "" && !s.hasGTIDs:
		return binlog.Position{}, diag.BadOption.Errorf("startup.specific-offset.gtid-set needs a server with gtid_mode = ON").Fix("give only the file and the offset")
	case d.startGTIDs != "":
		gtids, err := binlog.ParseGTIDs(d.startGTIDs, s.MariaDB)
		if err != nil {
			return binlog.Position{}, diag.BadOption.Errorf("startup.specific-offset.gtid-set: %w", err)
		}
		return binlog.Position{GTIDs: gtids}, nil
	}
	return s.seekOffset(ctx, starts, d.start.position())
}

// present returns the position of a snapshot that is about to be taken.
func (s *server) present(ctx context.Context, session jdbc.Session) (binlog.Position, error) {
	at, gtids, err := s.visibleHead(ctx, session)
	if err != nil || !s.hasGTIDs {
		return at, err
	}
	if s.MariaDB {
		rows, err := session.Records(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d) AS gtids", session.Literal(at.File), at.Offset))
		if err != nil {
			return at, err
		}
		gtids = rows[0]["gtids"]
	}
	at.GTIDs, err = binlog.ParseGTIDs(gtids, s.MariaDB)
	return at, err
}

// seek returns the position of the first transaction that suits, or else the end of the log.
func (s *server) seek(ctx context.Context, from binlog.Position, suits func(*binlog.Tx) bool) (binlog.Position, error) {
	return s.scan(ctx, from, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
		return e.Kind == binlog.Begin && suits(&stream.Tx), nil
	})
}

// seekOffset reads from the start of the file, which yields the GTIDs and a whole transaction.
func (s *server) seekOffset(ctx context.Context, starts []binlog.Position, want binlog.Position) (binlog.Position, error) {
	file := slices.IndexFunc(starts, func(p binlog.Position) bool { return p.File == want.File })
	if file < 0 {
		return want, diag.ChangesLost.Errorf("the server has no binlog file %q; its files run from %s to %s", want.File, starts[0].File, starts[len(starts)-1].File).
			Fix("correct startup.specific-offset.file, or take a snapshot with startup.mode = initial")
	}
	var last binlog.Position // between transactions, and no later than is wanted
	end, err := s.scan(ctx, starts[file], func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
		passed := stream.At.Place() > want.Place() && stream.Tx.Start.File != "" // the events that head a file give its GTIDs
		if !passed && (stream.Between() || e.Kind == binlog.Begin) {
			last = stream.At.Clone()
		}
		return passed, nil
	})
	if err == nil && end.Place() < want.Place() {
		err = diag.BadOption.Errorf("startup.specific-offset.pos is %d, and the binlog ends at %s", want.Offset, end)
	}
	return last, err
}

func (s *server) seekTime(ctx context.Context, starts []binlog.Position, want time.Time) (at binlog.Position, err error) {
	if s.MariaDB { // whose log has whole seconds
		want = want.Truncate(time.Second)
	}
	later := sort.Search(len(starts), func(i int) bool {
		if err == nil {
			at, err = s.scan(ctx, starts[i], func(stream *binlog.Stream, _ *binlog.Event) (bool, error) { return stream.At.Born != 0, nil })
		}
		return err != nil || int64(at.Born) >= want.Unix()
	})
	if err != nil {
		return at, err
	}
	if later == 0 && int64(at.Born) > want.Unix() && !strings.HasSuffix(starts[0].File, ".000001") {
		return at, diag.ChangesLost.Errorf("startup.timestamp is %s, and the binlog before %s has been purged", want.UTC().Format(time.RFC3339), time.Unix(int64(at.Born), 0).UTC().Format(time.RFC3339)).
			Fix("give a later time, or set startup.mode to earliest or initial")
	}
	return s.seek(ctx, starts[max(later-1, 0)], func(tx *binlog.Tx) bool { return !tx.Time.Before(want) })
}

func (d *database) End(ctx context.Context, conn dialect.Conn) (cdc.Position, error) {
	session := jdbc.SessionOf(conn)
	s, err := d.surveyOnce(ctx, session)
	if err != nil {
		return "", err
	}
	end := d.stop.position()
	if d.Stop == latest {
		end, _, err = s.head(ctx, session)
	}
	return position{Position: end, server: s.identity}.encode(), err
}
