// Package connectors lists the plugins that culvert is built with.
package connectors

import (
	"io"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/assert"
	"github.com/culvert-sync/culvert/internal/connectors/console"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/connectors/file"
)

// All returns every plugin. Console prints to out.
func All(out io.Writer) connector.Registry {
	return connector.Registry{
		Sources: []connector.SourcePlugin{fake.Source(), file.LocalSource()},
		Sinks:   []connector.SinkPlugin{assert.Sink(), console.Sink(out), file.LocalSink()},
	}
}
