package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func (l *link) streamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := ask(ctx, l, "look up stream "+name, func(ctx context.Context) (jetstream.Stream, error) { return l.js.Stream(ctx, name) })
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func (l *link) consumerInfo(ctx context.Context, stream, name string) (*jetstream.ConsumerInfo, error) {
	return ask(ctx, l, "look up consumer "+name, func(ctx context.Context) (*jetstream.ConsumerInfo, error) {
		consumer, err := l.js.Consumer(ctx, stream, name)
		if errors.Is(err, jetstream.ErrNotPullConsumer) {
			pushing, err := l.js.PushConsumer(ctx, stream, name)
			if err != nil {
				return nil, err
			}
			return pushing.CachedInfo(), nil
		}
		if err != nil {
			return nil, err
		}
		return consumer.CachedInfo(), nil
	})
}

func (l *link) createConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (*jetstream.ConsumerInfo, error) {
	consumer, err := ask(ctx, l, "create a consumer of stream "+stream, func(ctx context.Context) (jetstream.Consumer, error) {
		return l.js.CreateConsumer(ctx, stream, config)
	})
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// deleteConsumer does not wait, since the server removes an idle passing consumer anyway.
func (l *link) deleteConsumer(c *jetstream.ConsumerInfo) {
	_ = l.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+c.Stream+"."+c.Name, l.conn.NewInbox(), nil)
	_ = l.conn.FlushTimeout(time.Second)
}

// passingConsumer is one that keeps nothing: the job's position says where the next starts.
func passingConsumer(subject string) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Description: "culvert", FilterSubject: subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 10 * time.Minute,
	}
}

// delivery is a message with its place.
type delivery struct {
	*nats.Msg
	*nats.MsgMetadata
}

// pullRequest asks for what is there, or with Expires for the first that comes.
type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	Expires  time.Duration `json:"expires,omitempty"`
	NoWait   bool          `json:"no_wait"`
}

// puller takes messages from a consumer. The library's own ways either read ahead, out of
// reach of the job's acknowledgements, or cannot bound both bytes and waiting.
type puller struct {
	*link
	consumer *jetstream.ConsumerInfo
	inbox    string
	replies  *nats.Subscription
	pulls    int
	got      []delivery
}

func (l *link) newPuller(ctx context.Context, consumer *jetstream.ConsumerInfo) (_ *puller, err error) {
	p := &puller{link: l, consumer: consumer, inbox: l.conn.NewInbox() + "."}
	if p.replies, err = l.conn.SubscribeSync(p.inbox + "*"); err == nil {
		err = p.replies.SetPendingLimits(-1, -1) // each request has its own
	}
	if err != nil {
		return nil, l.failure(ctx, "subscribe", err)
	}
	return p, nil
}

// pull returns up to most messages, of about so many bytes. They are valid until the next call.
func (p *puller) pull(ctx context.Context, most, bytes int, wait time.Duration) ([]delivery, error) {
	const envelope = 16 << 10 // more than a message's subject and reply
	c, what := &p.consumer.Config, "read stream "+p.consumer.Stream
	text, _ := json.Marshal(pullRequest{
		Batch: within(most, c.MaxRequestBatch), MaxBytes: within(max(bytes, int(p.conn.MaxPayload())+envelope), c.MaxRequestMaxBytes),
		Expires: within(wait, c.MaxRequestExpires), NoWait: true,
	})
	p.pulls++
	reply := p.inbox + strconv.Itoa(p.pulls)
	err := p.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+p.consumer.Stream+"."+p.consumer.Name, reply, text)
	limited, cancel := p.bounded(ctx)
	defer cancel()
	for p.got = p.got[:0]; err == nil && len(p.got) < within(most, c.MaxRequestBatch); {
		var m *nats.Msg
		if m, err = p.replies.NextMsgWithContext(limited); err != nil {
			break
		}
		if m.Reply != "" {
			var place *nats.MsgMetadata
			if place, err = m.Metadata(); err == nil {
				p.got = append(p.got, delivery{m, place})
			}
			continue
		}
		status, why := m.Header.Get("Status"), m.Header.Get("Description")
		switch full := strings.Contains(why, "MaxBytes"); {
		case m.Subject != reply: // the end of an earlier request
		case status == "404", status == "408", len(p.got) > 0:
			return p.got, nil
		case full:
			return nil, codeStreamRefused.Errorf("%s: the next message is larger than the server's max_payload or the consumer's max_bytes", what).Fix("raise that limit")
		default:
			err = fmt.Errorf("consumer %s answers %s %s", p.consumer.Name, status, why)
		}
	}
	// A request whose bytes are used up exactly may end without a word.
	if err == nil || len(p.got) > 0 && errors.Is(err, context.DeadlineExceeded) {
		return p.got, nil
	}
	return nil, p.failure(ctx, what, err)
}

// within applies a limit that is off unless it is positive.
func within[T int | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}
