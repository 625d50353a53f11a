package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

const plugin = "pgoutput"

// slot is a row of pg_replication_slots.
type slot struct {
	database, plugin string
	// holder is the process that is using it, if any.
	holder    string
	confirmed pglogrepl.LSN
	lost      bool
	// end is how far the server has written its log.
	end pglogrepl.LSN
}

// findSlot returns nil if there is none.
func (d *database) findSlot(ctx context.Context, conn dialect.Conn) (*slot, error) {
	rows, err := query(ctx, conn, `SELECT database, plugin, active_pid, confirmed_flush_lsn,
			to_jsonb(s) ->> 'wal_status' = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
			CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END
		FROM pg_replication_slots s WHERE slot_name = $1`, d.slot)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	row := rows[0]
	s := &slot{database: row[0], plugin: row[1], holder: row[2], lost: row[4] == "t"}
	s.confirmed, _ = pglogrepl.ParseLSN(row[3]) // it has none while it is being created
	s.end, _ = pglogrepl.ParseLSN(row[5])
	return s, nil
}

func parsePosition(at cdc.Position) (pglogrepl.LSN, error) {
	lsn, err := pglogrepl.ParseLSN(string(at))
	if err != nil {
		return 0, diag.StateDamaged.Errorf("the stored position %.40q is not one of PostgreSQL", at)
	}
	return lsn, nil
}

// reaches fails unless the slot still has every change after a position. The job
// confirms only what has settled, so a slot that is further on is not the same one.
func (d *database) reaches(s *slot, at pglogrepl.LSN) error {
	var what string
	switch {
	case s == nil:
		what = "no longer exists"
	case s.lost:
		what = "was invalidated by the server, as when it holds back more than max_slot_wal_keep_size"
	case s.confirmed > at:
		what = fmt.Sprintf("is at %s, so it was replaced or another reader has used it", s.confirmed)
	case s.end < at:
		what = fmt.Sprintf("is on a server whose log ends at %s", s.end)
	default:
		return nil
	}
	return diag.ChangesLost.Errorf("changes were lost: the job is at %s, and the replication slot %q %s", at, d.slot, what).
		Fix("take a new snapshot: resume the job with --resnapshot TABLE for each of its tables, or run it afresh into an empty target")
}

// releaseWait is how long the server gets to notice that the last reader of a slot has gone.
const releaseWait = 5 * time.Second

// idleSlot is findSlot for a slot that nobody must be using.
func (d *database) idleSlot(ctx context.Context, conn dialect.Conn) (*slot, error) {
	for began := time.Now(); ; {
		s, err := d.findSlot(ctx, conn)
		if err != nil || s == nil || s.holder == "" {
			return s, err
		}
		if time.Since(began) > releaseWait {
			return nil, diag.LogInUse.Errorf("the replication slot %q is in use by the server's process %s", d.slot, s.holder).
				Fix("stop the job that reads it, or give this one its own slot.name")
		}
		if err := retry.Sleep(ctx, slotPause); err != nil {
			return nil, err
		}
	}
}

// slotPause is the wait between two looks at a slot that is in use.
const slotPause = 50 * time.Millisecond

func (d *database) Prepare(ctx context.Context, conn dialect.Conn, p cdc.Preparation) (cdc.Position, error) {
	if p.From != "" {
		return p.From, d.resume(ctx, conn, p)
	}
	s, err := d.idleSlot(ctx, conn)
	if err != nil {
		return "", err
	}
	goesOn := s != nil && !p.Again && (d.Startup == earliest || d.Startup == committedOffset)
	if goesOn {
		if err := d.reaches(s, s.confirmed); err != nil {
			return "", err
		}
	} else if s != nil && s.lost {
		if err := d.dropSlot(ctx, conn); err != nil {
			return "", err
		}
		s = nil
	}
	// The publication comes first, since changes are decoded by the catalog of their time.
	if err := d.publish(ctx, conn, p); err != nil || goesOn {
		return positionOf(s), err
	}
	if err := d.outlast(ctx, conn); err != nil {
		return "", err
	}
	var at cdc.Position
	if s != nil {
		at, err = d.End(ctx, conn)
	} else {
		at, err = d.createSlot(ctx, conn)
	}
	if err != nil {
		return "", err
	}
	// A commit is logged before it can be seen, and the snapshot must see all before the position.
	return at, d.outlast(ctx, conn)
}

func positionOf(s *slot) cdc.Position {
	if s == nil {
		return ""
	}
	return cdc.Position(s.confirmed.String())
}

func (d *database) resume(ctx context.Context, conn dialect.Conn, p cdc.Preparation) error {
	at, err := parsePosition(p.From)
	if err != nil {
		return err
	}
	s, err := d.findSlot(ctx, conn)
	if err == nil {
		err = d.reaches(s, at)
	}
	if err == nil {
		err = d.publish(ctx, conn, p)
	}
	if err != nil || len(p.Fresh) == 0 {
		return err
	}
	// What a transaction wrote before its table was published is only in the snapshot.
	return d.outlast(ctx, conn)
}

func (d *database) createSlot(ctx context.Context, conn dialect.Conn) (cdc.Position, error) {
	rows, err := query(ctx, conn, "SELECT lsn FROM pg_create_logical_replication_slot($1, $2)", d.slot, plugin)
	if err != nil {
		return "", err
	}
	d.Log.Info(fmt.Sprintf("created the replication slot %q, which keeps the server's log until the job reads it or is retired", d.slot))
	return cdc.Position(rows[0][0]), nil
}

func (d *database) dropSlot(ctx context.Context, conn dialect.Conn) error {
	_, err := query(ctx, conn, "SELECT pg_drop_replication_slot($1)", d.slot)
	return err
}

// outlast waits until the transactions that are now writing in this database have ended.
// Each holds a lock on its own id, and on any table that it wrote to.
func (d *database) outlast(ctx context.Context, conn dialect.Conn) error {
	const patience = 5 * time.Second
	const writing = `SELECT array_agg(transactionid::text), string_agg(DISTINCT pid::text, ', ') FROM pg_locks l WHERE locktype = 'transactionid' AND granted AND mode = 'ExclusiveLock'
		AND virtualtransaction IN (SELECT virtualtransaction FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()))`
	rows, err := query(ctx, conn, writing)
	for began, told := time.Now(), false; err == nil && rows[0][0] != ""; {
		if !told && time.Since(began) > patience {
			told = true
			d.Log.Info("waiting for open transactions to end, in the server's processes " + rows[0][1])
		}
		if err = retry.Sleep(ctx, slotPause); err == nil {
			rows, err = query(ctx, conn, writing+" AND transactionid::text = ANY ($1::text[])", rows[0][0])
		}
	}
	return err
}

// End commits a transaction, so that all before its position is flushed and gets sent.
func (d *database) End(ctx context.Context, conn dialect.Conn) (cdc.Position, error) {
	if err := exec(ctx, conn, "BEGIN; SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'culvert', ''); COMMIT"); err != nil {
		return "", err
	}
	rows, err := query(ctx, conn, "SELECT pg_current_wal_flush_lsn()")
	if err != nil {
		return "", err
	}
	return cdc.Position(rows[0][0]), nil
}

// Retire implements [cdc.Retirer].
func (d *database) Retire(ctx context.Context, conn dialect.Conn) (removed []string, err error) {
	s, err := d.idleSlot(ctx, conn)
	if err != nil {
		return nil, err
	}
	if s != nil && s.database == d.name {
		if err := d.dropSlot(ctx, conn); err != nil {
			return nil, err
		}
		removed = append(removed, "the replication slot "+d.slot)
	}
	pub, err := d.findPublication(ctx, conn)
	if err != nil || !pub.own {
		return removed, err
	}
	if err := exec(ctx, conn, "DROP PUBLICATION "+quote(pub.name)); err != nil {
		return removed, err
	}
	return append(removed, "the publication "+pub.name), nil
}
