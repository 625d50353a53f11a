package mysql

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
)

// view holds the transactions that one server logged before a place.
type view struct {
	d      *database
	server string
	place  uint64
}

func (s *server) view(at binlog.Position) string {
	return s.identity + " " + strconv.FormatUint(at.Place(), 10)
}

func (d *database) ParseView(text string) (cdc.View, error) {
	identity, place, ok := strings.Cut(text, " ")
	if !ok {
		return nil, errUnreadable(errors.New("a chunk's view has no place"))
	}
	return view{d, identity, number(place)}, nil
}

// Holds cannot compare the places of two servers. It then lets all changes through,
// which repeats some and loses none.
func (v view) Holds(tx *cdc.Tx) cdc.Verdict {
	if s := v.d.followed.Load(); tx.Place < v.place && (s == nil || s.identity == v.server) {
		return cdc.Seen
	}
	return cdc.Past
}

// head returns the end of the log, and on MySQL some of the GTIDs before it. Every
// transaction that can be seen is before it.
func (s *server) head(ctx context.Context, session jdbc.Session) (at binlog.Position, gtids string, err error) {
	rows, err := session.Records(ctx, s.status)
	if err != nil {
		return at, "", err
	}
	if len(rows) == 0 {
		return at, "", s.errNoLog()
	}
	return binlog.Position{File: rows[0]["File"], Offset: number(rows[0]["Position"])}, rows[0]["Executed_Gtid_Set"], nil
}

// visibleHead returns an end of the log before which every transaction can be seen.
//
// MySQL logs a transaction first and shows it later, by seconds if it waits for a replica.
// Meanwhile it counts as under way. Transactions are shown in the order logged, so those
// before the head all are once no more are under way than have been logged after it.
func (s *server) visibleHead(ctx context.Context, session jdbc.Session) (at binlog.Position, gtids string, err error) {
	if s.MariaDB {
		found, err := variables(ctx, session, "SHOW STATUS LIKE 'binlog_snapshot_%'")
		return binlog.Position{File: found["binlog_snapshot_file"], Offset: number(found["binlog_snapshot_position"])}, "", err
	}
	at, gtids, err = s.head(ctx, session)
	for newest, after, pause := at, uint64(0), time.Duration(0); err == nil; pause = min(pause+time.Millisecond/4, 50*time.Millisecond) {
		var underWay uint64
		if underWay, err = countUnderWay(ctx, session); underWay <= after {
			break
		}
		time.Sleep(pause)
		before := newest
		if newest, _, err = s.head(ctx, session); newest != before {
			after, pause = after+1, 0
		}
	}
	return at, gtids, err
}

func countUnderWay(ctx context.Context, session jdbc.Session) (uint64, error) {
	found, err := variables(ctx, session, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'; SELECT 'gtid_owned' AS Variable_name, @@global.gtid_owned AS Value")
	return number(found["ongoing_anonymous_transaction_count"]) + uint64(strings.Count(found["gtid_owned"], "#")), err
}

// Within reads in a consistent snapshot, which takes no lock. MariaDB says where in the
// log that is. Of MySQL it is only known to lie between two heads.
func (d *database) Within(ctx context.Context, conn dialect.Conn, read func() error) (sight cdc.Sight, err error) {
	session := jdbc.SessionOf(conn)
	s, err := d.surveyOnce(ctx, session)
	if err != nil {
		return sight, err
	}
	var low, high binlog.Position
	step := func(do func()) {
		if err == nil {
			do()
		}
	}
	exec := func(sql string) { step(func() { _, err = conn.Exec(ctx, dialect.Query{SQL: sql}) }) }
	findLow := func() { low, _, err = s.visibleHead(ctx, session); high = low }
	findHigh := func() { high, _, err = s.head(ctx, session) }

	if !s.MariaDB {
		step(findLow)
	}
	exec("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	if s.MariaDB {
		step(findLow)
	} else {
		step(findHigh)
	}
	step(func() { err = read() })
	if d.unversioned.Load() {
		step(findHigh)
	}
	exec("COMMIT")

	const erRebuiltSince = 1412
	if jdbc.ErrorNumber(err) == erRebuiltSince {
		err = diag.Transient(err)
	}
	if err != nil {
		_, _ = conn.Exec(ctx, dialect.Query{SQL: "ROLLBACK"}) // the first error says more
		return sight, err
	}
	if sight.View = s.view(low); high != low {
		sight.Doubt = &cdc.Range{From: position{Position: low, server: s.identity}.encode(), Until: position{Position: high, server: s.identity}.encode(), Aside: true}
		sight.Patched = s.view(high)
	}
	return sight, nil
}
