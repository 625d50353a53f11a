package fake

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestFakeSourcePassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{New: func(_ *testing.T, of *table.Table) connectortest.Fixture {
		return connectortest.Fixture{
			Registry: connector.NewRegistry(Source()),
			Source:   fmt.Sprintf("FakeSource { row.num = %d, split.num = 2, %s }", connectortest.Rows, connectortest.Schema(of)),
		}
	}})
}

func TestStoredFormatsKeepOpening(t *testing.T) {
	connectortest.Stored(t, storedState)
	connectortest.Stored(t, storedSpec)
	connectortest.Stored(t, storedPosition)
}
