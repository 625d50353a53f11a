package kafka

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
)

// cursor is a split that is being read.
type cursor struct {
	span
	at       position
	tables   []*tableReader
	assigned bool      // the client is fetching it
	awaited  bool      // its topic is gone, and the job has said so
	visible  int64     // the end of the log, as last heard
	newest   time.Time // of the last message read
	result   chan error

	mu   sync.Mutex
	send connector.Send // nil once its Read has returned
}

var errAbandoned = errors.New("the split is no longer read")

func (c *cursor) bounded() bool { return c.End != noEnd }

func (c *cursor) finished() bool { return c.bounded() && c.at.Next >= c.End }

// pass sends rows with the position after them.
func (c *cursor) pass(chunk connector.Chunk) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.send == nil {
		return errAbandoned
	}
	chunk.Position, chunk.Progress = storedPosition.Encode(c.at), max(0, min(c.at.Next, c.End)-c.Start)
	return c.send(chunk)
}

// replacedBy reports whether a topic of that id is another than the one read so far.
func (c *cursor) replacedBy(topicID string) bool {
	return topicID != "" && c.at.TopicID != "" && topicID != c.at.TopicID
}

// report shows how far the cursors are behind.
func (r *reader) report() {
	if len(r.cursors) == 0 {
		return
	}
	report := connector.Report{Phase: "streaming"}
	var behind int64
	for _, c := range r.cursors {
		end := c.visible
		if c.bounded() {
			report.Phase, end = "reading", c.End
		}
		if behind += max(0, end-c.at.Next); end > c.at.Next && c.newest.UnixMilli() > 0 {
			report.Lag = max(report.Lag, time.Since(c.newest))
		}
		if len(r.cursors) == 1 {
			report.Position = fmt.Sprintf("%s at %d", c.partition, c.at.Next)
		}
	}
	if len(r.cursors) > 1 {
		report.Position = fmt.Sprintf("%d partitions", len(r.cursors))
	}
	if report.Position += fmt.Sprintf(", %d behind", behind); r.offline {
		report.Phase = "reconnecting"
	}
	r.env.Report(report)
}
