package console_test

import (
	"bytes"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/console"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestConsolePassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(*testing.T, *table.Table) connectortest.Fixture {
		var out bytes.Buffer
		return connectortest.Fixture{
			Registry: connector.NewRegistry(console.Sink(&out)),
			Sink:     "Console {}",
			Count:    func() int { return bytes.Count(out.Bytes(), []byte("\nsubtaskIndex=")) },
		}
	}})
}
