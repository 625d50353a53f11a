package http

import (
	"context"
	_ "embed"
	"net/url"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/httpclient"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var sourceNotes string

// Source returns the Http source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: "Http", Summary: "Reads a web API, page by page, once or again and again.", Notes: sourceNotes},
		New:  func() connector.SourceConfig { return new(sourceConfig) },
	}
}

type source struct {
	*sourceConfig
	client *httpclient.Client
	table  *table.Table
	layout layout
	polls  bool
}

func (c *sourceConfig) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s := &source{sourceConfig: c, client: c.newClient(env.Env), table: message.ContentTable(env.DefaultID), polls: env.Streaming}
	if c.schema != nil {
		if s.table = c.schema.Table(env.DefaultID, "Http"); len(s.table.Columns) == 0 {
			c.set.Report("schema", diag.BadSchema.Errorf("the schema has no columns").Fix("list them in fields, or remove it to read each answer as text"))
		}
	}
	s.layout = c.layout(s.table)
	for _, p := range c.params {
		s.client.ConcealNamed(p.Key, p.Value)
	}
	s.checkBody()
	return s, nil
}

// checkBody conceals the credentials in the body, and refuses JSON that the page or a form
// would have to be made from and cannot.
func (s *source) checkBody() {
	if !strings.HasPrefix(strings.TrimSpace(s.body), "{") {
		fields, _ := url.ParseQuery(s.body)
		for name, values := range fields {
			s.client.ConcealNamed(name, values[0])
		}
		return
	}
	body, err := jsonl.Check([]byte(s.filler("").json(s.body)))
	if err == nil {
		s.concealFields(body)
	} else if s.paging != nil || s.contentType() == formType {
		s.set.Report("body", diag.BadOption.Errorf("body is not JSON").Fix("put its keys and strings in double quotes, or write it as an object: body { key = value }"))
	}
}

func (s *source) concealFields(value []byte) {
	for key, member := range jsonl.Members(value) {
		if s.concealFields(member); key != nil && member[0] == '"' {
			s.client.ConcealNamed(textOf(string(key)), textOf(string(member)))
		}
	}
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (s *source) Traits() connector.SourceTraits {
	if s.polls {
		return connector.SourceTraits{Single: true, Unbounded: true, Guarantee: connector.AtLeastOnce}
	}
	return connector.SourceTraits{Single: true, Guarantee: connector.ExactlyOnce}
}

// Snapshot implements [connector.Snapshotter] with one poll.
func (s *source) Snapshot() connector.Source {
	once := *s
	once.polls = false
	return &once
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	return pool.Add(ctx, nil, connector.Split{ID: "pages", Unbounded: s.polls})
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, env: env}, nil
}

// Probe implements [connector.Prober]. It asks for the first page, and finds the rows in it.
func (s *source) Probe(ctx context.Context) error {
	defer s.client.Rest()
	_, err := s.fetch(ctx, s.client.Try, s.start())
	return err
}
