package kafka

import (
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
)

// All that the connector keeps in the ledger, and its marker in Kafka.
var (
	storedState    = stored.Format[discovered]{Name: "state", Version: 1}
	storedSpan     = stored.Format[span]{Name: "split", Version: 1}
	storedPosition = stored.Format[position]{Name: "position", Version: 1}
	storedMark     = stored.Format[mark]{Name: "marker", Version: 1}
	storedToken    = stored.Format[token]{Name: "token", Version: 1}
)

// discovered is the enumerator's state. Partitions is nil until it has first been stored.
type discovered struct {
	// Partitions have splits, by topic.
	Partitions map[string][]int32 `json:"partitions"`
	// Asked holds the names and patterns that have been looked for.
	Asked []string `json:"asked"`
}

// noEnd is the end of a split that is read for ever.
const noEnd = -1

// span is a split: a partition, and the offsets to read.
type span struct {
	partition
	TopicID string `json:"topic_id,omitempty"`
	Start   int64  `json:"start"`
	End     int64  `json:"end"`
	// Oldest is set if the job asked for whatever is oldest, which Start was at the time.
	Oldest bool `json:"oldest,omitempty"`
}

// position is where a split goes on.
type position struct {
	Next int64 `json:"next"`
	// Epoch is the leader's when it wrote the message before Next, or -1. It lets a
	// broker tell whether the log was cut back since.
	Epoch   int32  `json:"epoch"`
	TopicID string `json:"topic_id,omitempty"`
}

// mark names one transaction of a lane. It is the note of the offset that the transaction commits.
type mark struct {
	Life       string `json:"life"` // the job's incarnation
	Generation int64  `json:"generation"`
	Attempt    int64  `json:"attempt"`
	Checkpoint int64  `json:"checkpoint"`
}

func (m mark) epoch() connector.Epoch {
	return connector.Epoch{Generation: m.Generation, Attempt: m.Attempt}
}

// token is the sink's token.
type token struct {
	mark
	// ID is the transactional id, and the group that holds the marker.
	ID string `json:"id"`
	// Prepared is in seconds since 1970.
	Prepared int64 `json:"prepared"`
	// Home is the topic whose first partition the marker is an offset of.
	Home string `json:"home,omitempty"`
}

// place returns a split's span, and where in it to go on.
func place(split connector.Split) (span, position, error) {
	s, err := storedSpan.Decode(split.Spec)
	if err != nil {
		return s, position{}, err
	}
	at, err := storedPosition.DecodeOr(split.Position, position{s.Start, -1, s.TopicID})
	return s, at, err
}
