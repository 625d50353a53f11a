package kafka

import (
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	connectortest.Stored(t, storedState)
	connectortest.Stored(t, storedSpan)
	connectortest.Stored(t, storedPosition)
	connectortest.Stored(t, storedMark)
	connectortest.Stored(t, storedToken)
}

// A later release fences an earlier one's producer, and finds its marker, by this name.
func TestTheTransactionalIDStaysTheSame(t *testing.T) {
	s := &sink{sinkConfig: &sinkConfig{prefix: "p"}, index: 2}
	job := connector.Job{ID: 8, Incarnation: "bbbbbbbbbb", Ancestors: []connector.Life{{ID: 7, Incarnation: "aaaaaaaaaa"}}}
	if got := s.transactionalID(connector.Lane{Job: job, Source: 1, Index: 3}); got != "p-7-aaaaaaaaaa-2-1-3" {
		t.Errorf("it is %s", got)
	}
}
