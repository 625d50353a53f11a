// Package edgesocket is the EdgeSocket source, which listens for edge agents.
// docs/edge-protocol.md specifies what it says to them.
//
// Events reach the lane by two ways:
//
//	culvert-agent  ─► session ─► queue of decoded batches ─┐
//	                                                       ├─► reader ─► lane
//	classic client ─► classic ─► inbox in the ledger ──────┘
//
// An agent keeps a batch until it has settled, so its way is only through memory. A
// classic client forgets a record at RECEIVED, so its way is over the disk. The one
// split's position says how far the lane has come on both.
package edgesocket

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"io/fs"
	"net"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const name = "EdgeSocket"

//go:embed notes.md
var notes string

// Source returns the EdgeSocket plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: name, Summary: "Listens for log events from `culvert-agent` and from SeaTunnel's Edge Agent.", Notes: notes},
		New:  func() connector.SourceConfig { return new(config) },
	}
}

type source struct {
	*config
	tls    *tls.Config  // nil for plain TCP
	events *table.Table // the columns that come from an event
	table  *table.Table // those, and then the ones that name its sender
	plain  bool         // an event is one column of text, and not JSON
}

func (c *config) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s := &source{config: c, plain: c.schema == nil}
	if s.plain {
		s.events = &table.Table{ID: table.ID{Name: name}, Catalog: name, Columns: []table.Column{{Name: "value", Type: table.Of(table.String)}}}
	} else if s.events = c.schema.Table(env.DefaultID, name); len(s.events.Columns) == 0 {
		c.set.Report("schema", diag.BadSchema.Errorf("the schema has no columns").Fix("add fields { payload = string }, or remove the schema"))
	}
	whole := *s.events
	s.table, whole.Columns = &whole, slices.Clone(whole.Columns)
	s.addColumn("agent_id_column", c.agentColumn)
	s.addColumn("host_column", c.hostColumn)

	var err error
	if s.tls, err = c.loadTLS(env.Confine); err != nil {
		problem := diag.BadOption.Errorf("%w", err)
		problem.Warning = env.Offline && errors.Is(err, fs.ErrNotExist)
		c.set.Report("tls_cert_file", problem)
	}
	return s, nil
}

func (s *source) addColumn(key, column string) {
	if column == "" {
		return
	}
	if s.table.Index(column) >= 0 {
		s.set.Report(key, diag.BadOption.Errorf("%s: there is already a column %q", key, column).Fix("choose a name that the schema does not have"))
	}
	s.table.Columns = append(s.table.Columns, table.Column{Name: column, Type: table.Of(table.String)})
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Unbounded: true, Single: true, Guarantee: connector.ExactlyOnce, Repeaters: "classic clients such as SeaTunnel's agent"}
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	return pool.Add(ctx, nil, connector.Split{ID: "listener", Unbounded: true})
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return newReader(s, env), nil
}

// Probe tries whether the port is free.
func (s *source) Probe(ctx context.Context) error {
	listener, err := s.bind(ctx)
	if err != nil {
		return err
	}
	return listener.Close()
}

// bind listens with TCP keep-alives, which find the classic clients that have vanished.
func (s *source) bind(ctx context.Context) (net.Listener, error) {
	settings := net.ListenConfig{KeepAliveConfig: net.KeepAliveConfig{Enable: true}}
	listener, err := settings.Listen(ctx, "tcp", s.address())
	if err != nil {
		return nil, codeListenFailed.Errorf("%w", err).Fix("stop whatever uses port %d, or change port or bind_address", s.port)
	}
	return listener, nil
}
