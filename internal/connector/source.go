package connector

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/culvert-sync/culvert/internal/table"
)

// ErrOffline is what [SourceConfig.Plan] returns, when [Env.Offline] is set, if
// its tables cannot be known without its input.
var ErrOffline = errors.New("the schema is not known without connecting")

// Source is a planned source. Its enumerator and readers may run in different
// processes, so they share nothing but splits.
type Source interface {
	// Tables returns the tables that it reads, with distinct ids.
	Tables() []*table.Table
	Traits() SourceTraits
	// Enumerate adds splits to the pool as it finds them; lanes read meanwhile.
	// Returning nil says that there will be no more. It is called again after a
	// retry and at every restore, and goes on from the pool's state.
	Enumerate(ctx context.Context, pool Pool) error
	// Open returns a reader for one attempt of one lane.
	Open(ctx context.Context, env ReaderEnv) (Reader, error)
}

// SourceTraits tells the engine what a source is like.
type SourceTraits struct {
	// Unbounded is set if it never ends, so that a batch job cannot use it.
	Unbounded bool
	// Guarantee is the most that resuming from its positions allows.
	Guarantee Guarantee
	// Repeaters names the senders, if any, whose rows it can give only at least once.
	Repeaters string
	// Remembers is set if each job goes on from the one before; see [Pool.Previous].
	Remembers bool
	// Forgets is set if its upstream cannot wait for the job's end to be acknowledged, and
	// never gives a later job what was. The job is then [Env.Periodic].
	Forgets bool
	// Overlaps is set if a job reads again some rows that the one before it read.
	Overlaps bool
	// Evolves is set if it follows a log of changes. Its tables may then differ from
	// one run to the next, and a batch has the columns that its table had at the time,
	// which need not be the planned ones. One version of a table keeps one pointer.
	Evolves bool
	// Sparse is set if the job accepts that its sinks get nulls for the cells that
	// UPDATE_BEFORE and DELETE rows lack. Transforms and keys need what they always do.
	Sparse bool
	// Staged keeps its unbounded splits from the lanes until Enumerate has returned in
	// this run, so that it can first add and drain bounded ones, and then amend them.
	Staged bool
	// Single is set if it has one split, so that more lanes than one would idle.
	Single bool
}

// Snapshotter is a [Source] that follows tables which can also simply be read.
type Snapshotter interface {
	// Snapshot returns a bounded source of the rows that its tables now hold, for a
	// preview or a comparison. It leaves nothing in the upstream.
	Snapshot() Source
}

// Resnapshotter is a [Source] that can read one of its tables afresh.
type Resnapshotter interface {
	// Resnapshot asks that this run do so. It is called before Enumerate.
	Resnapshot(id table.ID) error
}

// Retirer is a [Source] that keeps something in its upstream between runs.
type Retirer interface {
	// Retire removes that, and returns a line for each thing removed. It refuses
	// while a job is using it.
	Retire(ctx context.Context) (removed []string, err error)
}

// Concluder is a [Source] whose upstream can wait for the job's end to learn how far it read.
type Concluder interface {
	// Conclude gets the bounded splits at their last positions, once all rows are
	// visible. A crash may repeat it.
	Conclude(ctx context.Context, splits []Split) error
}

// Split is a piece of a source's work.
type Split struct {
	ID   string // unique within the source
	Spec []byte // what to read; stored, so versioned by the source and free of secrets
	// Position is where to go on from, as last given in a settled [Chunk]. It is
	// empty at the start.
	Position []byte
	// Size weighs the split in the progress bar, in a unit that the source
	// chooses, such as bytes. It is 0 if unknown.
	Size int64
	// Unbounded splits are dealt evenly to the lanes and read side by side.
	// Bounded ones are claimed one at a time, in the order added.
	Unbounded bool
}

// Pool is the enumerator's side of the ledger.
type Pool interface {
	// State returns the state given to the last Add, in this run or an earlier one.
	State() []byte
	// Previous returns the state with which the last finished job of this name
	// left this source, if it Remembers. It is empty if there is none.
	Previous() []byte
	// Add durably stores the splits and the state together. A split whose id is
	// already known is left as it is. Each call costs a disk sync.
	Add(ctx context.Context, state []byte, splits ...Split) error
	// Drain waits until every bounded split added so far has been read and has
	// settled, and returns them with their last positions.
	Drain(ctx context.Context) ([]Split, error)
	// Generation is the same for all attempts of one run, and higher in the next. It is 0 if
	// the rows are only looked at. Nothing is then stored, and a split may be read only in part.
	Generation() int64
	// Find returns a split at its settled position, or nil.
	Find(ctx context.Context, id string) (*Split, error)
	// IDs returns the ids of all the splits, in the order added.
	IDs(ctx context.Context) ([]string, error)
	// Remove durably deletes bounded splits that have nothing left to read, so that a
	// source which never ends keeps the ledger small. Their ids are not to be used again.
	Remove(ctx context.Context, ids ...string) error
	// Amend durably stores the state, with a new Spec and Position for an unbounded
	// split. Only a source that is [SourceTraits.Staged] may.
	Amend(ctx context.Context, state []byte, split Split) error
}

// ReaderEnv is the setting in which a reader runs.
type ReaderEnv struct {
	Lane int // from 0
	// BatchRows and BatchBytes are where a batch should end. They are small under
	// a read limit or in a preview, and checkpoints wait for the end of a batch.
	BatchRows  int
	BatchBytes int
	Log        *slog.Logger
	// Job is zero, and Inbox nil, if the rows are only looked at, as in a preview.
	// The reader must then take nothing from its upstream, and leave nothing in it.
	Job   Job
	Inbox Inbox
	// Epoch is that of this attempt of the lane.
	Epoch      Epoch
	Downstream Downstream
	// Report, which is never nil, replaces what the job's progress shows of this reader.
	Report func(Report)
}

// Downstream says what the sinks of a lane do with its rows. Most readers need not
// care. It is for those that must choose between failing on a row and mending it,
// or that must take rows back.
type Downstream struct {
	// SetsAside is set if the job has a dead-letter sink. If not, [Chunk.Bad] fails it.
	SetsAside bool
	// RefusesNUL is set if a sink has [SinkTraits.RefusesNUL].
	RefusesNUL bool
	// KeepsUnsettled is set if a sink keeps the rows that an earlier attempt sent past its last checkpoint.
	KeepsUnsettled bool
}

// Report is what a reader that follows something says of itself.
type Report struct {
	Phase    string // a few words: "snapshot", "streaming", "listening"
	Position string // for people: "binlog.000012:4410", "[::]:9876, 3 agents"
	// Lag is how old the newest row read was upstream. It is 0 once caught up.
	Lag time.Duration
	// Listens is the address that it has bound, if any.
	Listens string
	// Peers are the senders that are connected. The slice is not changed afterwards.
	Peers []Peer
}

// Peer is a sender that is connected to a reader.
type Peer struct {
	ID, Host string // as it gave them, if it did
	Address  string
	Since    time.Time
}

// Inbox is durable room in the ledger for what an upstream hands over and then
// forgets. A source has one, so only one of its readers may use it. Its methods may
// overlap, and fail once a newer attempt of the lane has begun.
type Inbox interface {
	// Append stores a parcel under a number above all before it. It costs a disk sync.
	Append(ctx context.Context, number int64, parcel []byte) error
	// Next returns the parcel with the lowest number above after, or the number 0.
	Next(ctx context.Context, after int64) (number int64, parcel []byte, err error)
	// Forget deletes the parcels up to and including a number.
	Forget(ctx context.Context, through int64) error
}

// Reader reads the splits of one lane.
type Reader interface {
	// Read sends a split's rows, from its position on, and returns nil at its
	// end. It returns promptly once ctx ends or send fails. Calls for bounded
	// splits come one after another; each unbounded split has its own goroutine.
	Read(ctx context.Context, split Split, send Send) error
	// Close is called once, after every Read has returned.
	Close() error
}

// Send passes a chunk to the lane, and blocks while the lane's queue is full.
type Send func(Chunk) error

// Chunk is the next part of a split. The reader must not touch it once sent.
type Chunk struct {
	// Events may be empty, to move the position of an idle split.
	Events []table.Event
	// Bad holds the rows of this part that could not be read. The engine fails
	// the job or sets them aside, so a reader sends them at once and goes on.
	Bad []BadRow
	// Position is where a Read would go on after these events. Like Split.Spec it
	// is stored. If it is empty the split cannot resume here, and the lane takes
	// no checkpoint until the next position or the split's end.
	Position []byte
	// Progress is how much of Split.Size is behind Position.
	Progress int64
	// Hurry asks for a checkpoint as soon as the flush interval allows, because the upstream
	// can send no more until what it has sent has settled.
	Hurry bool
	// Echo marks rows that only take back what an earlier attempt may have left in a sink;
	// see [Downstream.KeepsUnsettled]. Sinks that keep nothing past a checkpoint do not get them.
	Echo bool
}

// Acknowledger is a [Reader] that tells its upstream what may be forgotten.
type Acknowledger interface {
	// Acknowledge reports that everything up to split.Position has settled. It
	// may overlap Read. A crash can skip it, so Read should also acknowledge the
	// position that it starts from.
	Acknowledge(ctx context.Context, split Split) error
}
