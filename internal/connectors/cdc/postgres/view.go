package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
)

// view is a transaction's snapshot. It is stored as "xmin:xmax:running,... LSN".
type view struct {
	// next is the first id that had not ended, and running those below it that had not either.
	next    uint32
	running []uint32
	// end is past the commit of all that it holds. So ids are compared only with those of
	// their own time, and may wrap around.
	end pglogrepl.LSN
}

func (d *database) Within(ctx context.Context, conn dialect.Conn, read func() error) (cdc.Sight, error) {
	if err := exec(ctx, conn, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return cdc.Sight{}, err
	}
	rows, err := query(ctx, conn, "SELECT txid_current_snapshot() || ' ' || pg_current_wal_insert_lsn()")
	if err == nil {
		err = read()
	}
	if ended := exec(ctx, conn, "ROLLBACK"); err != nil || ended != nil {
		return cdc.Sight{}, cmp.Or(err, ended)
	}
	return cdc.Sight{View: rows[0][0]}, nil
}

func (d *database) ParseView(text string) (cdc.View, error) {
	snapshot, end, _ := strings.Cut(text, " ")
	fields := strings.FieldsFunc(snapshot, func(r rune) bool { return r == ':' || r == ',' })
	if len(fields) < 2 {
		return nil, errors.New("not a snapshot")
	}
	ids := make([]uint32, len(fields))
	for i, field := range fields {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil, err
		}
		ids[i] = uint32(id) // the log has ids without their epoch
	}
	lsn, err := pglogrepl.ParseLSN(end)
	return &view{next: ids[1], running: ids[2:], end: lsn}, err
}

func (v *view) Holds(tx *cdc.Tx) cdc.Verdict {
	switch id := uint32(tx.Number); {
	case tx.Place >= uint64(v.end):
		return cdc.Past
	case !precedes(id, v.next) || slices.Contains(v.running, id):
		return cdc.Unseen
	}
	return cdc.Seen
}

// precedes orders transaction ids, which lie on a circle.
func precedes(a, b uint32) bool { return int32(a-b) < 0 }
