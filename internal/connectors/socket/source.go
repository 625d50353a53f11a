package socket

import (
	"context"
	_ "embed"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var sourceNotes string

// Source returns the Socket source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: name, Summary: "Connects to a TCP server and reads its lines.", Notes: sourceNotes},
		New:  func() connector.SourceConfig { return new(source) },
	}
}

type source struct {
	server
	readTimeout time.Duration
	maxLine     int

	streaming bool
	table     *table.Table
}

func (s *source) Declare(set *option.Set) {
	s.declare(set)
	set.Duration(&s.readTimeout, time.Millisecond, "read_timeout_ms", "How long the server may be silent before the connection counts as broken; 0 is for ever.").
		Default("0").Min(0)
	set.Int(&s.maxLine, "max_line_bytes", "The longest line, without its ending. It is at most 64 MiB.").Default("16777216").Min(1).Max(format.MaxRecord)
}

func (s *source) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s.streaming = env.Streaming
	s.table = &table.Table{ID: env.DefaultID, Catalog: name, Columns: []table.Column{{Name: "value", Type: table.Of(table.String)}}}
	return s, s.loadTLS(env.Env)
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Unbounded: s.streaming, Single: true, Guarantee: connector.AtMostOnce}
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	return pool.Add(ctx, nil, connector.Split{ID: "connection", Unbounded: s.streaming})
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, env: env, batch: connector.NewBatcher(env, s.table, nil)}, nil
}
