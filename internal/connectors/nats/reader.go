package nats

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// reader reads the source's one split.
type reader struct {
	*source
	env  connector.ReaderEnv
	link *link
	seen *jetstream.StreamInfo // the stream, when it was last looked up
	// debts is set once a durable consumer is open. It outlives Read, which can end before its rows settle.
	debts atomic.Pointer[debts]
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, env: env}, nil
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) (err error) {
	c := &cursor{reader: r, send: send, bounded: !split.Unbounded}
	if c.spec, err = storedSpec.Decode(split.Spec); err != nil {
		return err
	}
	if r.stream != "" && r.stream != c.spec.Stream || r.subject != c.spec.Subject || r.consumer != c.spec.Consumer {
		return diag.JobChanged.Errorf("the job began with stream %q, subject %q and consumer %q", c.spec.Stream, c.spec.Subject, c.spec.Consumer).
			Fix("restore those options, or run it as a new job")
	}
	if c.at, err = storedPosition.DecodeOr(split.Position, c.spec.Start); err != nil {
		return err
	}
	if c.rows, err = r.newRows(r.env); err != nil {
		return err
	}
	if r.link, err = r.connect(ctx, r.env.Log); err != nil {
		return err
	}
	if err := c.checkRetention(ctx); err != nil {
		return err
	}
	consumer, err := r.openConsumer(ctx, c.spec.Stream, c.at.Next)
	if err != nil {
		return err
	}
	if c.debts = r.debts.Load(); c.debts == nil {
		defer r.link.deleteConsumer(consumer)
	}
	if c.puller, err = r.link.newPuller(ctx, consumer); err != nil {
		return err
	}
	return c.run(ctx)
}

func (r *reader) openConsumer(ctx context.Context, stream string, next uint64) (*jetstream.ConsumerInfo, error) {
	limits := r.seen.Config
	acknowledged := limits.Retention != jetstream.LimitsPolicy
	if r.consumer == "" || r.env.Job.ID == 0 {
		if acknowledged {
			return nil, diag.NotSupported.Errorf("the messages of stream %s cannot be looked at without taking them", stream).Fix("run the job instead")
		}
		config := passingConsumer(r.subject)
		config.OptStartSeq = next
		return r.link.createConsumer(ctx, stream, config)
	}
	if acknowledged && (limits.MaxAge > 0 || limits.Discard == jetstream.DiscardOld && max(limits.MaxMsgs, limits.MaxBytes, limits.MaxMsgsPerSubject) > 0) {
		diag.Log(r.env.Log, codeStreamOvertook.Warnf("the limits of stream %s can remove messages before they are read, and the job cannot tell those from acknowledged ones", stream).
			Fix("give it no max_age, and the discard policy new"))
	}
	info, err := r.openDurable(ctx, stream, next)
	if err == nil {
		r.debts.Store(newDebts(r.link, info.Config))
	}
	return info, err
}

// Acknowledge implements [connector.Acknowledger].
func (r *reader) Acknowledge(ctx context.Context, split connector.Split) error {
	debts := r.debts.Load()
	if debts == nil || len(split.Position) == 0 {
		return nil
	}
	settled, err := storedPosition.Decode(split.Position)
	if err != nil {
		return err
	}
	return debts.pay(ctx, settled.Taken)
}

func (r *reader) Close() error {
	if r.link != nil {
		r.link.conn.Close()
	}
	if debts := r.debts.Load(); debts != nil {
		debts.close()
	}
	return nil
}
