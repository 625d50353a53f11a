package nats

import (
	"context"
	_ "embed"
	"log/slog"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed sink.md
var sinkNotes string

// Sink returns the NatsJetStream sink plugin.
func Sink() connector.SinkPlugin {
	return connector.SinkPlugin{
		Info:    connector.Info{Name: pluginName, Summary: "Publishes each row to a NATS JetStream stream.", Notes: sinkNotes},
		Options: func() option.Declarer { return new(sinkConfig) },
		Plan:    planSink,
	}
}

type sinkConfig struct {
	server
	set      *option.Set
	subject  string
	messages message.Options
	fields   []option.Entry
	rowKind  bool
	ids      bool
}

func (c *sinkConfig) Declare(s *option.Set) {
	c.set = s
	c.server.Declare(s)
	s.String(&c.subject, "subject", "Where to publish; a stream must cover it. For `native`, it serves the rows that name none.")
	c.messages.DeclareSink(s, append(message.Readable(), message.Native)...)
	s.Map(&c.fields, "native_format_fields", "For `native`: the columns that hold a message's `data` (bytes), `subject`, `id` and `headers` (a map of strings). "+
		"By default each is the column of its own name.")
	s.Bool(&c.rowKind, "include_row_kind_header", "For `native`: add the header `"+rowKindHeader+"`, such as `INSERT`.").Default("true")
	s.Bool(&c.ids, "message_ids", "Give each message that has no id one, by which the stream drops replays.").Default("true")
	s.Check(func() {
		if c.subject = strings.TrimSpace(c.subject); c.subject == "" && c.messages.Format != message.Native {
			s.Report("subject", diag.MissingOption.Errorf("format %s needs a subject", c.messages.Format))
		}
		for _, field := range c.fields {
			if !slices.Contains(nativeKeys, field.Key) {
				s.Report("native_format_fields", diag.BadOption.Errorf("%q is not a part of a message", field.Key).Fix("use %s", strings.Join(nativeKeys, ", ")))
			}
		}
	})
}

type sink struct {
	index   int
	log     *slog.Logger
	configs map[table.ID]*sinkConfig
	first   *sinkConfig // whose server is that of all
	numbers bool        // messages get ids
}

func planSink(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
	s := &sink{index: env.Index, log: env.Log, configs: map[table.ID]*sinkConfig{}, first: new(sinkConfig)}
	for i, t := range env.Tables {
		c := new(sinkConfig)
		if !env.Decode(t, c) {
			return s, nil
		}
		if c.plan(env.Env); i == 0 {
			s.first = c
		} else if c.server != s.first.server {
			c.set.Report("url", diag.BadOption.Errorf("all tables of a sink must have one server and login").Fix("keep table placeholders to subject"))
		}
		if problem := checkSubject(diag.BadOption, c.subject, false); c.subject != "" && problem != nil {
			c.set.Report("subject", problem)
		}
		if _, err := c.bind(t); err != nil {
			c.set.Report("format", diag.From(err, diag.BadOption))
		}
		if env.Changes[t.ID] >= connector.KeylessChanges {
			c.messages.CheckKinds(c.set, t.ID)
		}
		s.configs[t.ID] = c
	}
	// The replay of a change log can differ from its first reading. Were some of it dropped
	// and some stored, an old version of a row could come last.
	s.numbers = s.first.ids && !env.Evolves
	return s, nil
}

func (s *sink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.AtLeastOnce}
}

// UsesMeta implements [connector.MetaUser].
func (s *sink) UsesMeta() []table.MetaKey { return s.first.messages.Format.Meta() }

// Probe implements [connector.Prober].
func (s *sink) Probe(ctx context.Context) error {
	l, err := s.first.connect(ctx, s.log)
	if err != nil {
		return err
	}
	defer l.conn.Close()
	for _, c := range s.configs {
		if c.subject != "" && err == nil {
			_, err = l.streamOf(ctx, c.subject)
		}
	}
	return err
}

func (s *sink) Open(_ context.Context, lane connector.Lane) (_ connector.Writer, err error) {
	w := &writer{sink: s, lane: lane}
	if s.numbers {
		w.ids, err = newIDs(s.index, lane)
	}
	return w, err
}
