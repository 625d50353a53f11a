package ledger

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
)

// NewIncarnation returns a [connector.Job.Incarnation].
func NewIncarnation() string {
	b := make([]byte, 5)
	rand.Read(b)
	return hex.EncodeToString(b)
}

var incarnationForm = regexp.MustCompile(`^[0-9a-f]{10}$`)

// Validate checks a snapshot that comes from outside. Sinks put incarnations in
// SQL and in paths as they are.
func (s *Snapshot) Validate() error {
	switch {
	case slices.ContainsFunc(s.lives(), func(l connector.Life) bool { return !incarnationForm.MatchString(l.Incarnation) }):
		return errors.New("an incarnation is not ten hex digits")
	case s.Phase != Moving && s.Phase != Drained:
		return errors.New("its job cannot resume")
	case slices.ContainsFunc(s.Lanes, func(l savedLane) bool { return l.Source < 0 || l.Lane < 0 || l.Settled == nil }):
		return errors.New("a lane is malformed")
	}
	return nil
}

func (s Stamp) lives() []connector.Life { return append(slices.Clone(s.Ancestors), s.Life) }

// After reports whether s is a later state than o. Clocks decide only between two
// of which neither leads to the other.
func (s Stamp) After(o Stamp) bool {
	switch {
	case s.Incarnation == o.Incarnation:
		return s.Generation > o.Generation
	case s.descends(o):
		return true
	case o.descends(s):
		return false
	}
	return s.Updated.After(o.Updated)
}

// descends reports whether s goes on from all that o has done. A run of o that
// made no checkpoint has done nothing, and a closed job has forgotten its own.
func (s Stamp) descends(o Stamp) bool {
	return slices.ContainsFunc(s.Ancestors, func(a connector.Life) bool {
		return a.Incarnation == o.Incarnation && (o.Generation <= a.Generation || o.Checkpoints == a.Checkpoints)
	})
}

// Import makes a snapshot the state of a job, in place of any that it has. The
// job gets a new incarnation, since the old one may still be run from another
// ledger. Generations and checkpoints go on counting.
func (l *Ledger) Import(ctx context.Context, s *Snapshot, job int64) error {
	return l.write(ctx, func(tx *tx) error {
		// It must also shut out whatever is left of the state that it replaces.
		generation := max(s.Generation, single[int64](tx.row(`DELETE FROM jobs WHERE id = $1 RETURNING generation`, job))) + 1
		for _, name := range append([]string{"counts"}, workTables...) {
			tx.exec(`DELETE FROM `+name+` WHERE job = $1`, job)
		}
		tx.exec(`INSERT INTO jobs (id, name, incarnation, ancestors, shape, digest, footing, state, phase, generation, failure, created_ms, updated_ms)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, '', $11, $11)`,
			job, s.Name, NewIncarnation(), tx.json(s.lives()), s.Shape, s.Digest, tx.json(s.Footing), SavepointDone, s.Phase, generation, time.Now().UnixMilli())
		s.writeSources(tx, job, generation)
		s.writeSinks(tx, job, generation)
		return nil
	})
}

func (s *Snapshot) writeSources(tx *tx, job, generation int64) {
	for _, e := range s.Enumerators {
		tx.exec(`INSERT INTO enumerators (job, source, generation, attempt, state, sealed, splits) VALUES ($1, $2, $3, 0, $4, $5, $6)`,
			job, e.Source, generation, e.State, e.Sealed, e.Splits)
	}
	for _, m := range s.Memories {
		tx.exec(`INSERT INTO memories (name, source, state) VALUES ($1, $2, $3) ON CONFLICT (name, source) DO UPDATE SET state = excluded.state`,
			s.Name, m.Source, m.State)
	}
	for _, p := range s.Splits {
		tx.exec(`INSERT INTO splits (job, source, seq, finished, `+splitColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			job, p.Source, p.Seq, p.Finished, string(p.ID), p.Spec, p.Unbounded, p.Size, p.Position, p.Progress)
	}
	for _, p := range s.Inbox {
		tx.exec(`INSERT INTO inbox (job, source, number, parcel) VALUES ($1, $2, $3, $4)`, job, p.Source, p.Number, p.Parcel)
	}
}

func (s *Snapshot) writeSinks(tx *tx, job, generation int64) {
	for _, t := range s.Initialized {
		tx.exec(`INSERT INTO initialized (job, sink, table_id) VALUES ($1, $2, $3)`, job, t.Sink, t.Table)
	}
	for _, l := range s.Lanes {
		tx.exec(`INSERT INTO lanes (job, source, lane, generation, attempt, checkpoint, settled) VALUES ($1, $2, $3, $4, 0, $5, $6)`,
			job, l.Source, l.Lane, generation, l.Checkpoint, tx.json(l.Settled))
	}
	for _, t := range s.Held {
		tx.exec(`INSERT INTO held (job, sink, source, lane, checkpoint, token) VALUES ($1, $2, $3, $4, $5, $6)`,
			job, t.Sink, t.Source, t.Lane, t.Checkpoint, t.Token)
	}
	for _, c := range s.Counts {
		addCount(tx, job, c)
	}
}
