package kafka

import (
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	connectortest.Stored(t, storedState)
	connectortest.Stored(t, storedSpan)
	connectortest.Stored(t, storedPosition)
	connectortest.Stored(t, storedMark)
	connectortest.Stored(t, storedToken)
}
