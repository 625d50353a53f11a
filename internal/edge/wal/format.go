// Package wal is the agent's durable queue: one SQLite file that holds batches of
// events, and the file positions that they were read up to.
//
//	agent_state     one row of JSON: the format's version, the ids, the cursors and the counts
//	agent_batch     a row for each batch; its payload is a wire.Blob
//	agent_position  the tailer's state, by key
//
// Invariants:
//
//  1. Events and the positions that follow them are stored in one synced transaction.
//  2. A batch is sent only once it is stored, and its number is never used again.
//  3. Every row has a checksum, and the state counts the rows, so any loss is noticed.
//  4. A batch's status follows from the cursors, so sending rewrites no batch. The stored
//     cursors may lag, which can cause a resend but no loss. That is why a WAL on a full
//     disk can still be sent.
//
// SQLite uses a rollback journal here, not its own write-ahead log. A batch is then
// written once instead of twice, the journal stays small and is allocated in advance,
// and all that was committed lies in the one file, from which it can be salvaged.
package wal

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

const (
	formatVersion = 1
	applicationID = 0x43564c54 // "CVLT"
	pageSize      = 8192
)

// Salvage tells the rows of the tables apart by their number of columns.
var schema = fmt.Sprintf(`
PRAGMA application_id = %d;
CREATE TABLE agent_state (checksum INTEGER NOT NULL, state BLOB NOT NULL);
CREATE TABLE agent_position (checksum INTEGER NOT NULL, key TEXT NOT NULL UNIQUE, value BLOB NOT NULL);
CREATE TABLE agent_batch (
	number INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, first_event INTEGER NOT NULL, events INTEGER NOT NULL,
	refusals INTEGER NOT NULL, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, payload BLOB NOT NULL);
CREATE INDEX agent_batch_dead ON agent_batch (number) WHERE refusals > 0;`, applicationID)

// Status is where a batch stands.
type Status string

// The statuses, in the order in which a batch meets them.
const (
	Pending Status = "PENDING" // stored
	Sending Status = "SENDING" // sent, or being sent, and not yet settled
	Acked   Status = "ACKED"   // settled, and about to be deleted
	Dead    Status = "DEAD"    // refused for good, and kept for an operator
)

// Statuses lists every status.
var Statuses = []Status{Pending, Sending, Acked, Dead}

// Cursors say how far sending has come.
type Cursors struct {
	Sent    int64     `json:"sent"`
	Settled wire.Mark `json:"settled"`
	// Delivered is the last event that was sent by itself and confirmed, as the classic protocol does.
	Delivered int64 `json:"delivered"`
	// Link describes the connection, for an operator.
	Link string `json:"link,omitempty"`
}

// Tally counts batches.
type Tally struct {
	Batches int64 `json:"batches"`
	Events  int64 `json:"events"`
	Bytes   int64 `json:"bytes"` // compressed
}

// Add adds a tally, or with the sign -1 takes it away.
func (t *Tally) Add(o Tally, sign int64) {
	t.Batches, t.Events, t.Bytes = t.Batches+sign*o.Batches, t.Events+sign*o.Events, t.Bytes+sign*o.Bytes
}

// Identity holds the ids of agent.yaml.
type Identity struct {
	Agent  string `json:"agent_id"`
	Input  string `json:"input_id"`
	Output string `json:"output_id"`
}

// State is all that a WAL knows besides its rows.
type State struct {
	Version int    `json:"version"`
	ID      string `json:"wal_id"` // names one sequence of batch numbers
	Identity
	Cursors
	LastBatch int64 `json:"last_batch"`
	LastEvent int64 `json:"last_event"`
	Stamped   int64 `json:"stamped,omitempty"` // the last ACKED batch whose retention has begun

	Live      Tally `json:"live"` // stored, and not DEAD
	Dead      Tally `json:"dead"`
	Positions int64 `json:"positions"`
	// Reread says that positions were lost, so that files without one are read from their start.
	Reread bool `json:"reread,omitempty"`

	Dropped int64 `json:"dropped_events"` // for want of room
	Lost    int64 `json:"lost_events"`    // to damage
	Repairs int64 `json:"repairs"`
}

func (s *State) tally(b Batch) *Tally {
	if b.Refusals > 0 {
		return &s.Dead
	}
	return &s.Live
}

func decodeState(sum int64, text []byte) (s State, err error) {
	if int64(crc32.ChecksumIEEE(text)) != sum {
		return s, fmt.Errorf("%w: its state has a wrong checksum", ErrDamaged)
	}
	err = json.Unmarshal(text, &s)
	if s.Version > formatVersion {
		return s, diag.WALFailed.Errorf("it has format %d, and this agent knows %d", s.Version, formatVersion).
			Fix("use the later culvert-agent that wrote it")
	}
	if err != nil || s.Version < 1 {
		return s, fmt.Errorf("%w: its state cannot be read", ErrDamaged)
	}
	return s, nil
}

// Batch is one row.
type Batch struct {
	Number int64
	// FirstEvent is the id of its first event in the classic protocol; the others count on.
	FirstEvent       int64
	Events           int64
	Refusals         int64 // above 0 only if it is DEAD
	Created, Updated time.Time
	Blob             wire.Blob
	Info             wire.BlobInfo

	checksum int64
}

const batchColumns = "number, checksum, first_event, events, refusals, created_at, updated_at, payload"

// Mark names the batch to the source.
func (b Batch) Mark() wire.Mark { return wire.Mark{Number: b.Number, Checksum: b.Info.Checksum} }

// Lines inflates the events, each with its LF, into buf if that has room.
func (b Batch) Lines(buf []byte) ([]byte, error) {
	lines, err := b.Blob.Events(buf, b.Info.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%w: batch %d: %w", ErrDamaged, b.Number, err)
	}
	return lines, nil
}

func (b Batch) tally() Tally { return Tally{1, b.Events, int64(len(b.Blob))} }

func (b Batch) sum() int64 {
	var fields []byte
	for _, n := range []int64{b.Number, b.FirstEvent, b.Events, b.Refusals, int64(b.Info.Checksum)} {
		fields = binary.BigEndian.AppendUint64(fields, uint64(n))
	}
	return int64(crc32.ChecksumIEEE(fields))
}

// check verifies a row that was read, and fills in its Info.
func (b *Batch) check() (err error) {
	if b.Info, err = b.Blob.Check(); err != nil || b.sum() != b.checksum {
		return fmt.Errorf("%w: batch %d has a wrong checksum", ErrDamaged, b.Number)
	}
	return nil
}

func positionSum(p tail.Position) int64 {
	return int64(crc32.Update(crc32.ChecksumIEEE([]byte(p.Key)), crc32.IEEETable, p.Value))
}
