package nats

import (
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"

	"github.com/culvert-sync/culvert/internal/connector"
)

// ids names the messages of one lane. An id holds the row's number among those of its
// table in the lane, and a hash of the message. No two rows of the job's settled history
// have one number, so equal rows are all kept; and a replay that brings another row to a
// number has another hash, so that is kept too. A stream drops only true repeats.
type ids struct {
	prefix string
	sent   sent
	moved  bool // since the last token
	text   []byte
}

func newIDs(sink int, lane connector.Lane) (_ *ids, err error) {
	n := &ids{prefix: fmt.Sprintf("%s-%d-%d-%d-", lane.Job.Incarnation, sink, lane.Source, lane.Index)}
	token := lane.Pending
	if len(token) == 0 {
		token = lane.Settled
	}
	if n.sent, err = storedToken.Decode(token); n.sent == nil {
		n.sent = sent{}
	}
	return n, err
}

// reserve numbers some rows of a table, and returns the first number.
func (n *ids) reserve(table string, rows int) uint64 {
	first := n.sent[table]
	n.sent[table], n.moved = first+uint64(rows), true
	return first
}

func (n *ids) of(table string, number uint64, m *nats.Msg) string {
	const odd = 0x9e3779b97f4a7c15 // keeps the parts from trading places
	hash := (xxhash.Sum64String(table)*odd+xxhash.Sum64String(m.Subject))*odd + xxhash.Sum64(m.Data)
	for name, values := range m.Header {
		n.text = append(append(append(n.text[:0], name...), ':'), values[0]...)
		hash += xxhash.Sum64(n.text) * odd
	}
	n.text = strconv.AppendUint(append(n.text[:0], n.prefix...), number, 10)
	n.text = strconv.AppendUint(append(n.text, '-'), hash, 36)
	return string(n.text)
}

func (n *ids) token() connector.Token {
	if n == nil || !n.moved {
		return nil
	}
	n.moved = false
	return storedToken.Encode(n.sent)
}
