package ledger

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Run is the right to write a job's state during one generation.
type Run struct {
	ledger     *Ledger
	Job        int64
	Generation int64
}

// Start begins a new generation of a job, which shuts out all earlier writers.
// The outline is that of the plan that is about to run.
func (l *Ledger) Start(ctx context.Context, job int64, o Outline) (Run, error) {
	return l.StartInTurn(ctx, job, 0, o)
}

// StartInTurn is [Ledger.Start] for one of several that a scheduler may have set going.
// It is refused once a later turn has been taken; see [Submission.Turn].
func (l *Ledger) StartInTurn(ctx context.Context, job, turn int64, o Outline) (Run, error) {
	r := Run{ledger: l, Job: job}
	err := l.write(ctx, func(tx *tx) error {
		if turn != 0 && !takeTurn(tx, job, turn) || !tx.row(`UPDATE jobs SET generation = generation + 1, shape = $2, digest = $3, footing = $4
			WHERE id = $1 AND phase <> $5 RETURNING generation`,
			job, o.Shape, o.Digest, tx.json(o.Footing), Closed).into(&r.Generation) {
			return fenced(job)
		}
		r.fenceAll(tx, Scheduled)
		return nil
	})
	return r, err
}

// TakeOver shuts out the lanes and whoever had an earlier turn, and leaves the job in
// its state. The ledger need not know the job, and it may be closed.
func (l *Ledger) TakeOver(ctx context.Context, job, turn int64) (Run, error) {
	r := Run{ledger: l, Job: job}
	err := l.write(ctx, func(tx *tx) error {
		if turn != 0 && !takeTurn(tx, job, turn) {
			return fenced(job)
		}
		var state State
		if tx.row(`UPDATE jobs SET generation = generation + 1 WHERE id = $1 AND phase <> $2 RETURNING generation, state`, job, Closed).into(&r.Generation, &state) {
			r.fenceAll(tx, state)
		}
		return nil
	})
	return r, err
}

// Join returns the right that another process got by starting a generation.
func (l *Ledger) Join(job, generation int64) Run {
	return Run{ledger: l, Job: job, Generation: generation}
}

// Check fails if the generation is no longer the job's.
func (r Run) Check(ctx context.Context) error {
	return r.write(ctx, func(*tx) error { return nil })
}

// Begin returns unfinished splits to the pool and lets the enumerators add more.
// Every old lane must have been recovered. The job runs in the generation returned.
func (r Run) Begin(ctx context.Context) (Run, error) {
	return r.advance(ctx, Running, func(tx *tx) {
		tx.exec(`UPDATE splits SET lane = NULL WHERE job = $1 AND NOT finished`, r.Job)
		tx.exec(`UPDATE enumerators SET sealed = FALSE WHERE job = $1`, r.Job)
	})
}

// Stop shuts out this generation's lanes and enumerators, and returns the next
// generation, in which the lanes can be recovered.
func (r Run) Stop(ctx context.Context, state State) (Run, error) {
	return r.advance(ctx, state, func(*tx) {})
}

// advance returns the next generation, or on an error this one.
func (r Run) advance(ctx context.Context, state State, also func(*tx)) (Run, error) {
	next := Run{ledger: r.ledger, Job: r.Job, Generation: r.Generation + 1}
	err := r.write(ctx, func(tx *tx) error {
		tx.exec(`UPDATE jobs SET generation = $2 WHERE id = $1`, r.Job, next.Generation)
		next.fenceAll(tx, state)
		also(tx)
		return nil
	})
	if err != nil {
		return r, err
	}
	return next, nil
}

// fenceAll raises every epoch to just below attempt 1 of this generation.
func (r Run) fenceAll(tx *tx, state State) {
	tx.exec(`UPDATE lanes SET generation = $2, attempt = 0 WHERE job = $1`, r.Job, r.Generation)
	tx.exec(`UPDATE enumerators SET generation = $2, attempt = 0 WHERE job = $1`, r.Job, r.Generation)
	r.setState(tx, state, "")
}

func (r Run) write(ctx context.Context, body func(*tx) error) error {
	return r.ledger.write(ctx, func(tx *tx) error {
		if tx.exec(`UPDATE jobs SET generation = $2 WHERE id = $1 AND generation = $2`, r.Job, r.Generation) == 0 {
			return fenced(r.Job)
		}
		return body(tx)
	})
}

// SetState notes the job's state, and why it failed if it did.
func (r Run) SetState(ctx context.Context, state State, failure string) error {
	return r.write(ctx, func(tx *tx) error {
		r.setState(tx, state, failure)
		return nil
	})
}

func (r Run) setState(tx *tx, state State, failure string) {
	tx.exec(`UPDATE jobs SET state = $2, failure = $3, updated_ms = $4 WHERE id = $1`, r.Job, state, storable(failure), time.Now().UnixMilli())
}

// storable makes any text one that PostgreSQL takes.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// LaneID names a lane within its job.
type LaneID struct {
	Source int
	Index  int
}

// Compare orders lanes by source, and then by index.
func (id LaneID) Compare(other LaneID) int {
	return cmp.Or(cmp.Compare(id.Source, other.Source), cmp.Compare(id.Index, other.Index))
}

// Lanes lists every lane that the job has ever had.
func (r Run) Lanes(ctx context.Context) (lanes []LaneID, err error) {
	err = r.ledger.read(ctx, func(tx *tx) error {
		lanes = collect(tx, func(row cursor) (id LaneID) {
			row.into(&id.Source, &id.Index)
			return id
		}, `SELECT source, lane FROM lanes WHERE job = $1 ORDER BY source, lane`, r.Job)
		return nil
	})
	return lanes, err
}

// Initialized lists the tables for which a sink's save modes have run.
func (r Run) Initialized(ctx context.Context, sink int) (tables []string, err error) {
	err = r.ledger.read(ctx, func(tx *tx) error {
		tables = collect(tx, single[string], `SELECT table_id FROM initialized WHERE job = $1 AND sink = $2`, r.Job, sink)
		return nil
	})
	return tables, err
}

// NoteInitialized notes that a sink's save modes have run for these tables.
func (r Run) NoteInitialized(ctx context.Context, sink int, tables []string) error {
	return r.write(ctx, func(tx *tx) error {
		for _, id := range tables {
			tx.exec(`INSERT INTO initialized (job, sink, table_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, r.Job, sink, id)
		}
		return nil
	})
}

// Unsettled reports whether any lane has a record that has not settled.
func (r Run) Unsettled(ctx context.Context) (found bool, err error) {
	err = r.ledger.read(ctx, func(tx *tx) error {
		found = unsettled(tx, r.Job)
		return nil
	})
	return found, err
}

func unsettled(tx *tx, job int64) bool {
	return tx.row(`SELECT lane FROM lanes WHERE job = $1 AND pending <> 'null' LIMIT 1`, job).into(new(int))
}

// StartOverIfIdle forgets the job's splits if no row has reached a sink, so that
// its input is looked at anew. Every lane must have been recovered.
func (r Run) StartOverIfIdle(ctx context.Context) error {
	return r.write(ctx, func(tx *tx) error {
		if !tx.row(`SELECT vertex FROM counts WHERE job = $1 AND side <> $2 LIMIT 1`, r.Job, Read).into(new(int)) {
			for _, name := range []string{"splits", "enumerators", "counts"} {
				tx.exec(`DELETE FROM `+name+` WHERE job = $1`, r.Job)
			}
		}
		return nil
	})
}

// Drain notes that every lane has ended, so that none need ever open again.
func (r Run) Drain(ctx context.Context) error {
	return r.write(ctx, func(tx *tx) error {
		tx.exec(`UPDATE jobs SET phase = $2 WHERE id = $1`, r.Job, Drained)
		return nil
	})
}

// Held returns the tokens that wait for a sink's committer, lane by lane in order.
func (r Run) Held(ctx context.Context, sink int) (tokens []connector.Token, err error) {
	err = r.ledger.read(ctx, func(tx *tx) error {
		tokens = collect(tx, tokenOf, `SELECT token FROM held WHERE job = $1 AND sink = $2 ORDER BY source, lane, checkpoint`, r.Job, sink)
		return nil
	})
	return tokens, err
}

func tokenOf(row cursor) connector.Token { return single[[]byte](row) }

// NotePublished forgets a sink's held tokens and counts their rows as written.
func (r Run) NotePublished(ctx context.Context, sink int) error {
	return r.write(ctx, func(tx *tx) error {
		for _, c := range countsOf(tx, r.Job) {
			if c.Side == Staged && c.Vertex == sink {
				c.Side = Written
				addCount(tx, r.Job, c)
			}
		}
		tx.exec(`DELETE FROM counts WHERE job = $1 AND side = $2 AND vertex = $3`, r.Job, Staged, sink)
		tx.exec(`DELETE FROM held WHERE job = $1 AND sink = $2`, r.Job, sink)
		return nil
	})
}

// Close ends the job for good in the given state. Only its summary and counts
// stay, and for the next job of its name the state of the sources to remember.
func (r Run) Close(ctx context.Context, state State, remember ...int) error {
	return r.write(ctx, func(tx *tx) error {
		for _, source := range remember {
			tx.exec(`INSERT INTO memories (name, source, state)
				SELECT j.name, e.source, e.state FROM jobs j, enumerators e WHERE j.id = $1 AND e.job = $1 AND e.source = $2
				ON CONFLICT (name, source) DO UPDATE SET state = excluded.state`, r.Job, source)
		}
		for _, name := range workTables {
			tx.exec(`DELETE FROM `+name+` WHERE job = $1`, r.Job)
		}
		tx.exec(`DELETE FROM counts WHERE job = $1 AND side = $2`, r.Job, Staged)
		tx.exec(`UPDATE jobs SET phase = $2, generation = generation + 1, footing = '{}' WHERE id = $1`, r.Job, Closed)
		r.setState(tx, state, "")
		return nil
	})
}
