package nats

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var sourceNotes string

// Source returns the NatsJetStream source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: pluginName, Summary: "Reads the messages of a NATS JetStream stream.", Notes: sourceNotes},
		New:  func() connector.SourceConfig { return new(source) },
	}
}

type source struct {
	server
	set                       *option.Set
	stream, subject, consumer string
	startMode, onLoss         string
	startSequence, startTime  int64
	schema                    *schema.Config
	messages                  message.Options

	table     *table.Table
	streaming bool
	log       *slog.Logger
}

func (s *source) Declare(set *option.Set) {
	s.set = set
	s.server.Declare(set)
	set.String(&s.stream, "stream", "The stream to read. By default it is the one that covers `subject`.")
	set.String(&s.subject, "subject", "Read only the messages of this subject, which may have the wildcards `*` and `>`.")
	set.String(&s.consumer, "consumer", "A durable pull consumer to read through and acknowledge to. It is created if it is missing.")
	option.Enum(set, &s.startMode, "start_mode", "Where a new job starts, unless its `consumer` exists.", "earliest", "latest", "sequence", "timestamp").Default("earliest")
	set.Int64(&s.startSequence, "start_mode.sequence", "For `sequence`: that of the first message.").Min(1)
	set.Int64(&s.startTime, "start_mode.timestamp", "For `timestamp`: the time of the first message, in milliseconds since 1970.").Min(0)
	option.Enum(set, &s.onLoss, "on_data_loss", "What to do if the stream has removed messages that the job has not read.", "fail", "warn").Default("fail")
	option.Object(set, &s.schema, "schema", "The columns of a message. Without it, each is one string `content`. `native` takes none.")
	s.messages.DeclareSource(set, append(message.Readable(), message.Native)...)
	set.Check(func() {
		if s.stream == "" && s.subject == "" {
			set.Report("stream", diag.MissingOption.Errorf("the source needs a stream or a subject"))
		}
		if problem := checkSubject(diag.BadOption, s.subject, true); s.subject != "" && problem != nil {
			set.Report("subject", problem)
		}
		for name, value := range map[string]string{"stream": s.stream, "consumer": s.consumer} {
			if strings.ContainsAny(value, ".*>/\\ \t\r\n") {
				set.Report(name, diag.BadOption.Errorf("%q cannot be the name of a %s", value, name).Fix("leave out spaces, dots, slashes and wildcards"))
			}
		}
		for _, mode := range []string{"sequence", "timestamp"} {
			if name := "start_mode." + mode; set.Has(name) != (s.startMode == mode) {
				set.Report(name, diag.BadOption.Errorf("start_mode = %s and %s go together", mode, name).Fix("set both or neither"))
			}
		}
	})
}

func (s *source) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s.plan(env.Env)
	s.table, s.streaming, s.log = s.schema.Table(env.DefaultID, pluginName), env.Streaming, env.Log
	switch format := s.messages.Format; {
	case format == message.Native && len(s.table.Columns) > 0:
		s.set.Report("schema", diag.BadOption.Errorf("format native has columns of its own").Fix("remove the schema's fields, or choose another format"))
	case format == message.Native:
		s.table = nativeTable(s.table.ID)
	case len(s.table.Columns) > 0:
		if _, err := s.messages.NewDecoder(s.table); err != nil {
			s.set.Report("format", diag.From(err, diag.BadOption))
		}
	case format == message.JSON || format == message.Text:
		s.table, s.schema = message.ContentTable(s.table.ID), nil
	default:
		s.set.Report("format", diag.MissingOption.Errorf("format %s needs a schema", format))
	}
	return s, nil
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{
		Guarantee: connector.ExactlyOnce, Unbounded: s.streaming, Single: true,
		Evolves: s.messages.Format.Changes(), Forgets: s.consumer != "",
	}
}

// Probe implements [connector.Prober].
func (s *source) Probe(ctx context.Context) error {
	_, err := s.locate(ctx)
	return err
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	if len(pool.State()) > 0 {
		return nil
	}
	found, err := s.locate(ctx)
	if err != nil {
		return err
	}
	split := connector.Split{ID: "stream", Spec: storedSpec.Encode(found), Unbounded: s.streaming}
	if !s.streaming && found.End >= found.Start.Next {
		split.Size = int64(found.End - found.Start.Next + 1)
	}
	return pool.Add(ctx, split.Spec, split)
}

// locate finds where a job that starts now begins and ends.
func (s *source) locate(ctx context.Context) (found spec, err error) {
	l, err := s.connect(ctx, s.log)
	if err != nil {
		return found, err
	}
	defer l.conn.Close()
	if found = (spec{Stream: s.stream, Subject: s.subject, Consumer: s.consumer}); s.stream == "" {
		if found.Stream, err = l.streamOf(ctx, s.subject); err != nil {
			return found, err
		}
	}
	info, err := l.streamInfo(ctx, found.Stream)
	if err != nil {
		return found, err
	}
	if s.consumer == "" && info.Config.Retention != jetstream.LimitsPolicy {
		return found, diag.MissingOption.Errorf("stream %s removes messages once they are acknowledged, which only a durable consumer may do", found.Stream).
			At(s.set.Pos("consumer")).Fix("set consumer to a name")
	}
	state := info.State
	found.End, found.Start = state.LastSeq, position{Next: max(state.FirstSeq, 1), Time: nanos(state.LastTime)}
	if s.consumer != "" {
		switch durable, err := l.consumerInfo(ctx, found.Stream, s.consumer); {
		case err == nil:
			found.Start.Next = max(found.Start.Next, durable.AckFloor.Stream+1)
			return found, s.checkConsumer(durable)
		case !errors.Is(err, jetstream.ErrConsumerNotFound):
			return found, err
		}
	}
	switch s.startMode {
	case "latest":
		found.Start.Next = state.LastSeq + 1
	case "sequence":
		if found.Start.Next = uint64(s.startSequence); found.Start.Next > state.LastSeq+1 {
			return found, diag.BadOption.Errorf("stream %s ends at sequence %d", found.Stream, state.LastSeq).At(s.set.Pos("start_mode.sequence"))
		}
	case "timestamp":
		// Only a consumer can find a time.
		config := passingConsumer(s.subject)
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, new(time.UnixMilli(s.startTime))
		made, err := l.createConsumer(ctx, found.Stream, config)
		if err != nil {
			return found, err
		}
		l.deleteConsumer(made)
		found.Start.Next = max(found.Start.Next, min(made.Delivered.Stream, state.LastSeq)+1)
	}
	return found, nil
}

// checkConsumer refuses a durable consumer that would lose or withhold messages.
func (s *source) checkConsumer(info *jetstream.ConsumerInfo) error {
	var fault string
	switch c := info.Config; {
	case c.DeliverSubject != "":
		fault = "pushes its messages"
	case c.AckPolicy != jetstream.AckExplicitPolicy:
		fault = "does not have the ack policy explicit"
	case c.HeadersOnly:
		fault = "delivers only headers"
	case c.MaxDeliver > 0:
		fault = fmt.Sprintf("gives up on a message after %d deliveries, which restarts of the job could use up", c.MaxDeliver)
	case s.subject != "" && s.subject != c.FilterSubject:
		fault = fmt.Sprintf("has the filter %q, not the job's subject", c.FilterSubject)
	default:
		return nil
	}
	return diag.BadOption.Errorf("consumer %s %s", info.Name, fault).At(s.set.Pos("consumer")).Fix("change it, or name a new one, which the job creates")
}

func nanos(t time.Time) int64 {
	if t.Unix() <= 0 {
		return 0
	}
	return t.UnixNano()
}
