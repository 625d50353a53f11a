package socket

import (
	"context"
	_ "embed"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed sink.md
var sinkNotes string

// Sink returns the Socket sink plugin.
func Sink() connector.SinkPlugin {
	return connector.SinkPlugin{
		Info:    connector.Info{Name: name, Summary: "Connects to a TCP server and writes each row as JSON.", Notes: sinkNotes},
		Options: func() option.Declarer { return new(sink) },
		Plan: func(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
			s := new(sink)
			if !env.Decode(nil, s) { // no option depends on the table
				return s, nil
			}
			return s, s.loadTLS(env.Env)
		},
	}
}

type sink struct {
	server
	retries   int
	delimiter string
}

func (s *sink) Declare(set *option.Set) {
	s.declare(set)
	set.Int(&s.retries, "max_retries", "How often to connect again, half a second apart, before the lane restarts. Below 0 it is for ever.").Default("3")
	set.String(&s.delimiter, "row_delimiter", "What follows each row. By default nothing does, as in SeaTunnel; `\"\\n\"` gives JSON lines.")
}

func (*sink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.AtLeastOnce}
}

// Open does not connect, since recovery opens writers too, and a server may take only one connection.
func (s *sink) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	policy := retry.Policy{Attempts: s.retries + 1, First: reconnectWait, Longest: reconnectWait, Log: lane.Job.Log}
	if s.retries < 0 {
		policy.Attempts = retry.Endless
	}
	return &writer{sink: s, lane: lane, policy: policy}, nil
}

// mostUnconfirmed is how many bytes a writer sends before it waits for them to arrive.
const mostUnconfirmed = 8 << 20

// writer keeps rows until the server's machine has them, and sends them again on a new
// connection if the old one breaks before that.
type writer struct {
	*sink
	lane     connector.Lane
	policy   retry.Policy
	encoders connector.PerTable[*message.Encoder]

	conn        *connection // nil if there is none
	unconfirmed []byte      // whole rows
	sent        int         // of those bytes, on this connection
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	e, err := w.encoders.Get(b.Table, message.NewJSONEncoder)
	if err != nil {
		return err
	}
	if w.conn != nil {
		if arrived, err := w.conn.arrived(); arrived && err == nil {
			w.forget()
		}
	}
	for row := range b.Rows {
		if w.unconfirmed, err = e.Append(w.unconfirmed, b, row); err != nil {
			return err
		}
		w.unconfirmed = append(w.unconfirmed, w.delimiter...)
	}
	return w.deliver(ctx, len(w.unconfirmed) >= mostUnconfirmed)
}

func (w *writer) forget() { w.unconfirmed, w.sent = w.unconfirmed[:0], 0 }

func (w *writer) deliver(ctx context.Context, confirm bool) error {
	if len(w.unconfirmed) == 0 {
		return nil
	}
	return w.policy.Do(ctx, name, func() error {
		if w.conn == nil {
			conn, err := w.dial(ctx)
			if err != nil {
				return err
			}
			w.conn, w.sent = newConnection(conn), 0
		}
		if err := w.transmit(ctx, confirm); err != nil {
			_ = w.Close()
			return w.failure(err)
		}
		return nil
	})
}

func (w *writer) transmit(ctx context.Context, confirm bool) error {
	defer interrupt(ctx, w.conn.Conn)()
	if _, err := w.conn.Write(w.unconfirmed[w.sent:]); err != nil {
		return w.conn.explain(err)
	}
	w.sent = len(w.unconfirmed)
	// A server that has stopped sending has most often gone, which is best learnt at once.
	if !confirm && !w.conn.silent() {
		return nil
	}
	err := w.conn.await(ctx)
	if err == nil {
		w.forget()
	}
	return err
}

// Change implements [connector.Changer]. Each row names its own columns.
func (w *writer) Change(_ context.Context, c *table.Change) error {
	if c.Truncates() {
		diag.Log(w.lane.Job.Log, diag.ChangeSkipped.Warnf("%s was emptied, which the server at %s is not told", c.Before.ID, w.address()))
	}
	return nil
}

func (w *writer) Prepare(ctx context.Context, _ int64) (connector.Token, error) {
	return nil, w.deliver(ctx, true)
}

func (w *writer) Close() error {
	if w.conn != nil {
		w.conn.close()
		w.conn = nil
	}
	return nil
}
