package nats

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector/stored"
)

var (
	storedSpec     = stored.Format[spec]{Name: "split", Version: 1}
	storedPosition = stored.Format[position]{Name: "position", Version: 1}
	storedToken    = stored.Format[sent]{Name: "token", Version: 1}
)

// spec is the source's one split.
type spec struct {
	Stream   string   `json:"stream"`
	Subject  string   `json:"subject,omitempty"`
	Consumer string   `json:"consumer,omitempty"`
	Start    position `json:"start"`
	// End is the stream's last sequence when the job began, at which a batch job stops.
	End uint64 `json:"end"`
}

// position is a place in a stream.
type position struct {
	// Next is the sequence after the highest that was read.
	Next uint64 `json:"next"`
	// Time, in nanoseconds since 1970, is no earlier than any message before Next. A
	// stream that has a later one there is another stream of the same name.
	Time int64 `json:"time,omitempty"`
	// Taken holds what a durable consumer must not give again, should its acknowledgement be lost.
	Taken spans `json:"taken,omitempty"`
}

// sent is the sink's token: how many rows of each table the lane has published.
type sent map[string]uint64

// spans is a set of sequences, as ascending pairs of first and last that do not touch.
type spans [][2]uint64

// reaching returns the place of the first pair that ends at or after a sequence.
func (s spans) reaching(sequence uint64) int {
	i, _ := slices.BinarySearchFunc(s, sequence, func(pair [2]uint64, sequence uint64) int {
		if pair[1] < sequence {
			return -1
		}
		return 1
	})
	return i
}

func (s spans) has(sequence uint64) bool {
	i := s.reaching(sequence)
	return i < len(s) && s[i][0] <= sequence
}

func (s spans) with(first, last uint64) spans {
	from := s.reaching(max(first, 1) - 1)
	to := from
	for ; to < len(s) && s[to][0] <= last+1; to++ {
		first, last = min(first, s[to][0]), max(last, s[to][1])
	}
	return slices.Replace(s, from, to, [2]uint64{first, last})
}
