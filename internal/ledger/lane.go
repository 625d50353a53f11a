package ledger

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Record is one checkpoint of a lane.
type Record struct {
	Checkpoint int64      `json:"checkpoint"`
	Positions  []Position `json:"positions"`
	Tokens     []Token    `json:"tokens"`
	Counts     []Count    `json:"counts"` // since the checkpoint before
}

// Position is where a split stands at a checkpoint.
type Position struct {
	Split    string `json:"split"`
	At       []byte `json:"at"`
	Progress int64  `json:"progress"`
	Finished bool   `json:"finished"`
}

// Token is what one sink prepared, with what is still to be done about it.
type Token struct {
	Sink int             `json:"sink"`
	Next Action          `json:"next"`
	Data connector.Token `json:"data"`
}

// Action is what a recorded [Token] needs.
type Action string

// The actions.
const (
	Commit  Action = "commit"  // an open transaction, which may have died
	Publish Action = "publish" // staged work, before the record settles
	Hold    Action = "hold"    // staged work, for the committer at the job's end
)

// Lane is the right of one attempt to write a lane's state. Claim may overlap
// the other methods, which one goroutine calls.
type Lane struct {
	run   Run
	id    LaneID
	Epoch connector.Epoch
	// Checkpoint is the number of the last record, whatever became of it.
	Checkpoint int64
	// Pending is the record that has not settled, if there is one.
	Pending *Record
	// Settled is each sink's last settled token.
	Settled map[int]connector.Token
}

// RegisterLane admits an attempt that is newer than any before it, and returns
// what the lane's earlier attempts left.
func (r Run) RegisterLane(ctx context.Context, id LaneID, attempt int64) (*Lane, error) {
	l := &Lane{run: r, id: id, Epoch: connector.Epoch{Generation: r.Generation, Attempt: attempt}}
	return l, r.write(ctx, func(tx *tx) error {
		var pending, settled []byte
		if !tx.row(`INSERT INTO lanes (job, source, lane, generation, attempt) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (job, source, lane) DO UPDATE SET attempt = excluded.attempt WHERE lanes.attempt < excluded.attempt
			RETURNING checkpoint, pending, settled`, r.Job, id.Source, id.Index, r.Generation, attempt).into(&l.Checkpoint, &pending, &settled) {
			return fenced(r.Job)
		}
		tx.err = errors.Join(json.Unmarshal(pending, &l.Pending), json.Unmarshal(settled, &l.Settled))
		return nil
	})
}

const thisLane = ` WHERE job = $1 AND source = $2 AND lane = $3`

// args puts the values for thisLane before the others.
func (l *Lane) args(others ...any) []any {
	return append([]any{l.run.Job, l.id.Source, l.id.Index}, others...)
}

func (l *Lane) write(ctx context.Context, body func(*tx)) error {
	return l.run.ledger.write(ctx, func(tx *tx) error {
		if tx.exec(`UPDATE lanes SET attempt = $5`+thisLane+` AND generation = $4 AND attempt = $5`, l.args(l.Epoch.Generation, l.Epoch.Attempt)...) == 0 {
			return fenced(l.run.Job)
		}
		body(tx)
		return nil
	})
}

// Record stores a checkpoint, which is then pending.
func (l *Lane) Record(ctx context.Context, r *Record) error {
	err := l.write(ctx, func(tx *tx) {
		tx.exec(`UPDATE lanes SET checkpoint = $4, pending = $5`+thisLane, l.args(r.Checkpoint, tx.json(r))...)
	})
	if err == nil {
		l.Checkpoint, l.Pending = r.Checkpoint, r
	}
	return err
}

// Drop forgets the pending record, so that the one before it stands.
func (l *Lane) Drop(ctx context.Context) error {
	err := l.write(ctx, func(tx *tx) { tx.exec(`UPDATE lanes SET pending = 'null'`+thisLane, l.args()...) })
	if err == nil {
		l.Pending = nil
	}
	return err
}

// Settle makes the pending record count: its splits move on, its rows are
// counted, and its held tokens pass to the committer.
func (l *Lane) Settle(ctx context.Context) error {
	r, finished := l.Pending, false
	err := l.write(ctx, func(tx *tx) {
		for _, p := range r.Positions {
			tx.exec(`UPDATE splits SET resume_at = $5, progress = $6, finished = $7`+thisLane+` AND id = $4`,
				l.args(p.Split, p.At, p.Progress, p.Finished)...)
			finished = finished || p.Finished
		}
		for _, t := range r.Tokens {
			if l.Settled[t.Sink] = t.Data; t.Next == Hold {
				tx.exec(`INSERT INTO held (job, source, lane, sink, checkpoint, token) VALUES ($1, $2, $3, $4, $5, $6)`,
					l.args(t.Sink, r.Checkpoint, []byte(t.Data))...)
			}
		}
		for _, c := range r.Counts {
			addCount(tx, l.run.Job, c)
		}
		tx.exec(`UPDATE lanes SET pending = 'null', settled = $4`+thisLane, l.args(tx.json(l.Settled))...)
	})
	if err != nil {
		return err
	}
	if l.Pending = nil; finished {
		l.run.ledger.notify()
	}
	return nil
}

// Held returns the lane's tokens that wait for a sink's committer. It checks the
// epoch, since a stale answer would let the caller discard them.
func (l *Lane) Held(ctx context.Context, sink int) (tokens []connector.Token, err error) {
	err = l.write(ctx, func(tx *tx) {
		tokens = collect(tx, tokenOf, `SELECT token FROM held`+thisLane+` AND sink = $4`, l.args(sink)...)
	})
	return tokens, err
}

// Owned returns the unfinished splits that earlier attempts of this generation
// claimed, at their settled positions.
func (l *Lane) Owned(ctx context.Context) (splits []Split, err error) {
	err = l.write(ctx, func(tx *tx) {
		splits = collect(tx, splitOf, `SELECT `+splitColumns+` FROM splits`+thisLane+` AND NOT finished ORDER BY seq`, l.args()...)
	})
	return splits, err
}

// Claim takes the oldest free split that this lane, one of lanes, may have: any
// bounded one, or an unbounded one that is dealt to it. Those of a staged source
// wait until it is sealed. With none to take, more says whether one may yet come.
// It may: the enumerator need not have started.
func (l *Lane) Claim(ctx context.Context, lanes int, staged bool) (split *Split, more bool, err error) {
	err = l.write(ctx, func(tx *tx) {
		// Writing the enumerator's row makes claims and Add take turns.
		sealed := single[bool](tx.row(`UPDATE enumerators SET sealed = sealed WHERE job = $1 AND source = $2 RETURNING sealed`, l.run.Job, l.id.Source))
		claimed := collect(tx, splitOf, `UPDATE splits SET lane = $3 WHERE job = $1 AND source = $2 AND id = (
				SELECT id FROM splits WHERE job = $1 AND source = $2 AND lane IS NULL AND NOT finished
				AND (NOT unbounded OR CAST($5 AS BOOLEAN) AND seq % CAST($4 AS INTEGER) = CAST($3 AS INTEGER)) ORDER BY seq LIMIT 1)
			RETURNING `+splitColumns, l.args(lanes, sealed || !staged)...)
		if more = !sealed; len(claimed) > 0 {
			split = &claimed[0]
		}
	})
	return split, more, err
}

func (t *tx) json(v any) string {
	text, err := json.Marshal(v)
	t.err = errors.Join(t.err, err)
	return string(text)
}
