package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// Snapshot is the settled state of one job, apart from any ledger. Its JSON is the
// body of a savepoint file, whose version covers it.
type Snapshot struct {
	Stamp
	Name    string            `json:"name"`
	Phase   Phase             `json:"phase"`
	Shape   string            `json:"shape"`
	Digest  string            `json:"digest"`
	Footing map[string]string `json:"footing"`

	Initialized []savedTable      `json:"initialized"`
	Enumerators []savedEnumerator `json:"enumerators"`
	Memories    []savedMemory     `json:"memories"`
	Splits      []savedSplit      `json:"splits"`
	Lanes       []savedLane       `json:"lanes"`
	Held        []savedToken      `json:"held"`
	Inbox       []savedParcel     `json:"inbox"`
	Counts      []Count           `json:"counts"`
}

// Stamp places a job's state in its history.
type Stamp struct {
	connector.Life
	Ancestors []connector.Life `json:"ancestors"`
	Updated   time.Time        `json:"updated"`
}

type savedTable struct {
	Sink  int    `json:"sink"`
	Table string `json:"table"`
}

type savedEnumerator struct {
	Source int    `json:"source"`
	State  []byte `json:"state"`
	Sealed bool   `json:"sealed"`
	Splits int64  `json:"splits"`
}

type savedMemory struct {
	Source int    `json:"source"`
	State  []byte `json:"state"`
}

type savedSplit struct {
	Source    int    `json:"source"`
	ID        []byte `json:"id"` // it may hold a file name that is not UTF-8
	Seq       int64  `json:"seq"`
	Spec      []byte `json:"spec"`
	Unbounded bool   `json:"unbounded,omitempty"`
	Size      int64  `json:"size"`
	Position  []byte `json:"position"`
	Progress  int64  `json:"progress"`
	Finished  bool   `json:"finished,omitempty"`
}

type savedLane struct {
	Source     int                     `json:"source"`
	Lane       int                     `json:"lane"`
	Checkpoint int64                   `json:"checkpoint"`
	Settled    map[int]connector.Token `json:"settled"`
}

type savedToken struct {
	Sink       int    `json:"sink"`
	Source     int    `json:"source"`
	Lane       int    `json:"lane"`
	Checkpoint int64  `json:"checkpoint"`
	Token      []byte `json:"token"`
}

type savedParcel struct {
	Source int    `json:"source"`
	Number int64  `json:"number"`
	Parcel []byte `json:"parcel"`
}

// Stamp returns where a job stands, or nil if the ledger has no such job.
func (l *Ledger) Stamp(ctx context.Context, job int64) (stamp *Stamp, err error) {
	err = l.read(ctx, func(tx *tx) error {
		stamp = stampOf(tx, job)
		return nil
	})
	return stamp, err
}

func stampOf(tx *tx, job int64) *Stamp {
	s := &Stamp{Life: connector.Life{ID: job}}
	var ancestors []byte
	var updated int64
	if !tx.row(`SELECT incarnation, generation, ancestors, updated_ms,
		(SELECT CAST(COALESCE(SUM(checkpoint), 0) AS BIGINT) FROM lanes WHERE job = $1) FROM jobs WHERE id = $1`, job).
		into(&s.Incarnation, &s.Generation, &ancestors, &updated, &s.Checkpoints) {
		return nil
	}
	s.Updated, tx.err = time.UnixMilli(updated).UTC(), json.Unmarshal(ancestors, &s.Ancestors)
	return s
}

// Export returns the state of a job that is not running and can resume.
func (l *Ledger) Export(ctx context.Context, job int64) (*Snapshot, error) {
	s := &Snapshot{}
	return s, l.read(ctx, func(tx *tx) error {
		stamp := stampOf(tx, job)
		if stamp == nil {
			return diag.UnknownJob.Errorf("there is no job %d", job)
		}
		s.Stamp = *stamp
		var state State
		var footing []byte
		if tx.row(`SELECT name, state, phase, shape, digest, footing FROM jobs WHERE id = $1`, job).
			into(&s.Name, &state, &s.Phase, &s.Shape, &s.Digest, &footing) {
			tx.err = json.Unmarshal(footing, &s.Footing)
		}
		switch {
		case state == Finished:
			return diag.JobFinished.Errorf("job %d has finished, so it has no state left", job)
		case s.Phase == Closed:
			return diag.JobCanceled.Errorf("job %d was cancelled, so it has no state left", job)
		case unsettled(tx, job):
			return diag.SavepointFailed.Errorf("job %d has a checkpoint that is not complete", job).
				Fix("restore it under its own id, which completes it, and take a savepoint")
		}
		s.readSources(tx)
		s.readSinks(tx)
		return nil
	})
}

func (s *Snapshot) readSources(tx *tx) {
	s.Enumerators = collect(tx, func(row cursor) (e savedEnumerator) {
		row.into(&e.Source, &e.State, &e.Sealed, &e.Splits)
		return e
	}, `SELECT source, state, sealed, splits FROM enumerators WHERE job = $1 ORDER BY source`, s.ID)
	// A source that has stored a state has taken what it needs from the job before.
	s.Memories = collect(tx, func(row cursor) (m savedMemory) {
		row.into(&m.Source, &m.State)
		return m
	}, `SELECT source, state FROM memories WHERE name = $2
		AND source NOT IN (SELECT source FROM enumerators WHERE job = $1 AND state IS NOT NULL) ORDER BY source`, s.ID, s.Name)
	s.Splits = collect(tx, func(row cursor) (p savedSplit) {
		row.into(&p.Source, &p.Seq, &p.Finished, &p.ID, &p.Spec, &p.Unbounded, &p.Size, &p.Position, &p.Progress)
		return p
	}, `SELECT source, seq, finished, `+splitColumns+` FROM splits WHERE job = $1 ORDER BY source, seq`, s.ID)
	s.Inbox = collect(tx, func(row cursor) (p savedParcel) {
		row.into(&p.Source, &p.Number, &p.Parcel)
		return p
	}, `SELECT source, number, parcel FROM inbox WHERE job = $1 ORDER BY source, number`, s.ID)
}

func (s *Snapshot) readSinks(tx *tx) {
	s.Initialized = collect(tx, func(row cursor) (t savedTable) {
		row.into(&t.Sink, &t.Table)
		return t
	}, `SELECT sink, table_id FROM initialized WHERE job = $1 ORDER BY sink, table_id`, s.ID)
	s.Lanes = collect(tx, func(row cursor) (l savedLane) {
		var settled []byte
		if row.into(&l.Source, &l.Lane, &l.Checkpoint, &settled) {
			tx.err = json.Unmarshal(settled, &l.Settled)
		}
		return l
	}, `SELECT source, lane, checkpoint, settled FROM lanes WHERE job = $1 ORDER BY source, lane`, s.ID)
	s.Held = collect(tx, func(row cursor) (t savedToken) {
		row.into(&t.Sink, &t.Source, &t.Lane, &t.Checkpoint, &t.Token)
		return t
	}, `SELECT sink, source, lane, checkpoint, token FROM held WHERE job = $1 ORDER BY sink, source, lane, checkpoint`, s.ID)
	s.Counts = countsOf(tx, s.ID)
}
