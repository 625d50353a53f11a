package wire

import "time"

// Version is the highest version of the extension.
const Version = 1

// Silence is how many heartbeats may be missed before a connection counts as dead.
const Silence = 3

// MaxNameBytes limits each name in a [Hello].
const MaxNameBytes = 255

// Message is one frame of the extension.
type Message interface{ frameType() byte }

// Mark names one batch of a WAL. The zero Mark comes before all batches.
type Mark struct {
	Number   int64  `json:"number"`
	Checksum uint32 `json:"checksum"` // [BlobInfo.Checksum]
}

// Hello is the agent's first frame.
type Hello struct {
	Agent string `json:"agent"`
	Host  string `json:"host"`
	// WAL is random, and names one sequence of batch numbers. It is not empty.
	WAL string `json:"wal"`
	// Settled is the last batch that the agent knows to have settled.
	Settled Mark `json:"settled"`
}

// Welcome is the source's answer to [Hello].
type Welcome struct {
	Accepted Mark `json:"accepted"`
	Settled  Mark `json:"settled"`
	// MaxBytes is the most that a batch may inflate to.
	MaxBytes        int   `json:"max_bytes"`
	HeartbeatMillis int64 `json:"heartbeat_ms"`
}

// Heartbeat is the longest that either side may go without sending.
func (w Welcome) Heartbeat() time.Duration {
	return time.Duration(min(max(w.HeartbeatMillis, 10), 3_600_000)) * time.Millisecond
}

// Continues reports whether the source's history is that of a WAL, which has settled
// up to a mark and can look up the checksums of the batches that it still holds.
// A source that is behind that mark is a new job, and takes whatever follows it.
func (w Welcome) Continues(settled Mark, held func(number int64) (checksum uint32, ok bool)) bool {
	for _, mark := range []Mark{w.Settled, w.Accepted} {
		if mark.Number == settled.Number && mark != settled {
			return false
		}
		if mark.Number > settled.Number {
			if sum, ok := held(mark.Number); !ok || sum != mark.Checksum {
				return false
			}
		}
	}
	return true
}

// Batch carries a [Blob] from the agent.
type Batch struct {
	Number    int64
	Encrypted bool // Data comes from [Key.SealBatch]
	Data      []byte
}

// Progress tells the agent how far its batches have come. It is the source's heartbeat too.
type Progress struct {
	Accepted Mark `json:"accepted"`
	Settled  Mark `json:"settled"`
}

// Refused says that no event of a batch was taken, through a fault of that batch.
type Refused struct {
	Number int64  `json:"number"`
	Reason string `json:"reason"`
	// Events lists, from 0, the events that do not fit the job's schema. It is empty
	// if the batch as a whole is at fault, or if there are too many to list.
	Events []int `json:"events,omitempty"`
}

// Failed is the last frame of a source that ends the connection. It counts against no
// batch. With the code [DecryptFailed] the agent's settings are wrong; after [Retry]
// or any other, it should connect again later.
type Failed struct {
	Code   Reply  `json:"code"`
	Reason string `json:"reason"`
}

// Heartbeat says that the agent is alive.
type Heartbeat struct{}

// Hurry asks for an early checkpoint of the batches sent so far, because the WAL is
// filling with batches that wait only to settle, or because they end a backlog.
type Hurry struct{}

// The frame types. The agent sends capitals.
const (
	typeHello     = 'H'
	typeBatch     = 'B'
	typeEncrypted = 'E'
	typeHeartbeat = 'K'
	typeHurry     = 'U'
	typeWelcome   = 'w'
	typeProgress  = 'p'
	typeRefused   = 'r'
	typeFailed    = 'f'
)

func (Hello) frameType() byte     { return typeHello }
func (Heartbeat) frameType() byte { return typeHeartbeat }
func (Hurry) frameType() byte     { return typeHurry }
func (Welcome) frameType() byte   { return typeWelcome }
func (Progress) frameType() byte  { return typeProgress }
func (Refused) frameType() byte   { return typeRefused }
func (Failed) frameType() byte    { return typeFailed }

func (b Batch) frameType() byte {
	if b.Encrypted {
		return typeEncrypted
	}
	return typeBatch
}
