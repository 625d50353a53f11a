package connector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/culvert-sync/culvert/internal/table"
)

// Sink is a planned sink, for all the tables that reach it. Its methods may be
// called from several goroutines and several processes.
//
// What else it implements makes it one of three kinds:
//
//   - two-phase, if it is a [Publisher];
//   - open transaction, if its traits say so and its writers are [Transactor]s;
//   - flush, otherwise: Prepare makes the writes durable. A token is then only kept,
//     and comes back in [Lane.Settled] or [Lane.Pending].
type Sink interface {
	Traits() SinkTraits
	// Open returns a writer for one attempt of one lane. A sink that fences its
	// lanes raises the fence to lane.Epoch here, so that no earlier attempt can
	// write any more. Recovery also opens writers, and writes nothing to them.
	Open(ctx context.Context, lane Lane) (Writer, error)
}

// SinkTraits tells the engine what a sink is like.
type SinkTraits struct {
	// Guarantee is the most that the sink gives.
	Guarantee Guarantee
	// Transactional is set if its writers are [Transactor]s. A lane has at most
	// one open transaction; see [Lane.Transaction].
	Transactional bool
	// OneWriter names a target that takes one transaction at a time. The sources
	// of such a sink run one lane each.
	OneWriter string
	// AtEnd is set if no row is visible before [Finisher.Finish].
	AtEnd bool
	// Keyed is set if a row that comes again overwrites itself.
	Keyed bool
	// Rewrites is set if a [Mirror] replaces a whole row at each update, so that it can do
	// without old cells, but not without unchanged ones.
	Rewrites bool
	// Strict is set if the job demands exactly once of the sink.
	Strict bool
	// LowLatency asks for a checkpoint whenever the flush timer finds rows waiting.
	LowLatency bool
	// OneCheckpoint asks that each lane checkpoint only at its end, because every
	// Prepare would start another file. Only a job that is not periodic can.
	OneCheckpoint bool
	// Untimed asks a job that is not periodic not to checkpoint merely because time
	// has passed. It still does for a savepoint and when a lane runs out of splits.
	Untimed bool
	// RefusesNUL is set if it refuses text with a NUL character in it.
	RefusesNUL bool
	// Exclusive names outputs that no other sink of the job may also name.
	Exclusive []string
}

// Job identifies a job across all its runs.
type Job struct {
	ID int64
	// Incarnation is ten random hex digits that tell apart jobs of one id. It
	// belongs in every name that a sink leaves in its target.
	Incarnation string
	// Ancestors are the lives whose savepoints the job was imported from, oldest
	// first. Its tokens may be theirs, and what they left is its to remove.
	Ancestors []Life
	// AncestorWaits and CoheirWaits are set when the job is cancelled, if one of its
	// ancestors, or another job that was started from one, can still go on.
	AncestorWaits, CoheirWaits bool
	Log                        *slog.Logger
}

// Life is one incarnation of a job, up to a savepoint. It is stored.
type Life struct {
	ID          int64  `json:"job"`
	Incarnation string `json:"incarnation"`
	Generation  int64  `json:"generation"`
	Checkpoints int64  `json:"checkpoints"` // of all its lanes together
}

// Life returns the job's present life.
func (j Job) Life() Life { return Life{ID: j.ID, Incarnation: j.Incarnation} }

// Lives returns the job's ancestors, and last its present life.
func (j Job) Lives() []Life { return append(slices.Clone(j.Ancestors), j.Life()) }

// Spent returns the lives whose staged work no job needs once this one has ended.
func (j Job) Spent() []Life {
	if j.AncestorWaits || j.CoheirWaits {
		return []Life{j.Life()}
	}
	return j.Lives()
}

// Origin returns the life that the job began with. It names what must outlast an import.
func (j Job) Origin() Life { return j.Lives()[0] }

// Epoch orders the attempts of a lane. The generation rises whenever the job
// starts or stops, and the attempt with each retry.
type Epoch struct {
	Generation int64
	Attempt    int64
}

// Compare returns -1, 0 or 1 as e is lower than, equal to or higher than o.
func (e Epoch) Compare(o Epoch) int {
	return cmp.Or(cmp.Compare(e.Generation, o.Generation), cmp.Compare(e.Attempt, o.Attempt))
}

// Lane identifies one attempt of a lane. Source and Index together are unique
// in the job and mean the same lane in every run.
type Lane struct {
	Job    Job
	Source int // the source's place in the job file, from 0
	Index  int // among that source's lanes, from 0
	Epoch  Epoch
	// Settled is the last token of this sink that settled in this lane, if any.
	// The target must not be behind it.
	Settled Token
	// Pending is the token of a record that has not settled. Recovery is about to
	// commit it; only an open transaction can turn out to be lost.
	Pending Token
	// Transaction is set if this writer may keep a transaction open until Commit.
	// If not, a Transactional sink flushes instead and returns no token.
	Transaction bool
	// Reject takes a row that the target cannot hold, during Write or Prepare. If
	// it returns nil the row has been set aside and the writer goes on without it.
	Reject func(BadRow) error
}

// Token stands for work that is prepared and not yet visible, or is what a flush sink
// must remember of a checkpoint. It is stored, so it is versioned by the sink and free
// of secrets. It is empty if there is no work.
type Token []byte

// Writer writes for one attempt of one lane, from one goroutine. After any error
// only Close is called, since a call that failed may have taken effect.
type Writer interface {
	// Write takes a batch, which it must not change. It returns promptly once ctx ends.
	Write(ctx context.Context, b *table.Batch) error
	// Prepare makes all that was written since the last Prepare durable, or ready
	// to commit. Checkpoint numbers rise from 1 in a lane, but an attempt may
	// reuse one that an earlier attempt prepared and never recorded.
	Prepare(ctx context.Context, checkpoint int64) (Token, error)
	// Close releases files and connections. It never commits and never deletes
	// what was prepared.
	Close() error
}

// Changer is a [Writer] that follows schema changes. A change that reaches any
// other writer fails the job.
type Changer interface {
	// Change runs right after a checkpoint. Recovery may repeat it, and a repeat
	// must change nothing.
	Change(ctx context.Context, c *table.Change) error
}

// ErrRolledBack is what [Transactor.Commit] returns for a transaction that is
// proven never to commit. The engine then drops the record that holds its token.
var ErrRolledBack = errors.New("the transaction was rolled back")

// Transactor is a [Writer] whose token names a transaction that is still open.
type Transactor interface {
	// Commit commits the writer's own transaction. Given the token of an earlier
	// attempt, it returns nil if that transaction committed and [ErrRolledBack]
	// if it did not.
	Commit(ctx context.Context, token Token) error
}

// Publisher is a [Sink] whose tokens outlive the process that prepared them.
type Publisher interface {
	// Publish durably makes prepared work visible. It gets one lane's token at a
	// checkpoint, or all tokens at the end of a job that is not periodic. A token
	// may come again, even at the same time, and the repeat must change nothing.
	// Work that has vanished is an error unless it is proven published.
	Publish(ctx context.Context, job Job, tokens []Token) error
	// Discard removes what attempts of this lane with a lower epoch have staged,
	// except the work of the tokens in keep.
	Discard(ctx context.Context, lane Lane, keep []Token) error
}

// Initializer is a [Sink] with save modes.
type Initializer interface {
	// Initialize readies the target for tables that the job has not written
	// before. It runs before any lane, and again only if a crash kept the ledger
	// from noting it. After a restore that adds tables, it gets only those.
	Initialize(ctx context.Context, job Job, tables []*table.Table) error
}

// Verifier is a [Sink] that judges the job's totals.
type Verifier interface {
	// Verify runs when all lanes have ended, before held work is published. It
	// gets the rows that the sink took over all runs, by table id.
	Verify(ctx context.Context, rows map[string]int64) error
}

// Finisher is a [Sink] with something to do when a job ends for good.
type Finisher interface {
	// Finish runs when everything is published, or with complete unset when the
	// job was cancelled and cannot resume. No lane will open again, so it removes
	// all that the sink kept for the job. A crash may repeat it.
	Finish(ctx context.Context, job Job, complete bool) error
}

// Rereader is a [Sink] whose target can be read back, to verify it or to replay
// the bad rows in it.
type Rereader interface {
	// Reread returns a bounded source of what the target now holds. Its tables have
	// the ids of the sink's own, and those of their columns that the sink writes,
	// by the same names but in the target's types. PrimaryKey is the key that rows
	// are written by. Tables that share a target appear once, as the first of them;
	// as maps every id to the one that it is read as.
	Reread(ctx context.Context) (source Source, as map[table.ID]table.ID, err error)
}
