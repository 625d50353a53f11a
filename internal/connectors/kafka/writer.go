package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
)

// The most that a batch adds to its one record, and a record to each of its headers.
const (
	batchOverhead  = 128
	headerOverhead = 10
)

// writer produces for one lane.
type writer struct {
	*sink
	lane   connector.Lane
	client *client
	txn    *transaction // nil if it flushes instead
	// life ends at the first failure, which is its cause. That also fails what the client holds.
	life context.Context
	fail context.CancelCauseFunc

	layouts connector.PerTable[*layout]
	targets map[string]*target
	// batchLimits has each target's limit, for the client's goroutines.
	batchLimits sync.Map
	space       arena
}

// target is a topic that has been written to.
type target struct {
	name       string
	partitions int
	limit      int // bytes of a batch
	described  time.Time
}

// targetLife is how long a topic's description is used before it is asked for again.
const targetLife = 5 * time.Minute

func (s *sink) Open(ctx context.Context, lane connector.Lane) (connector.Writer, error) {
	w := &writer{sink: s, lane: lane, targets: map[string]*target{}}
	options := append(s.producerOptions(), kgo.RecordPartitioner(partitioner{}), kgo.ProducerBatchMaxBytesFn(w.batchLimit))
	transactional := s.semantics == exactlyOnce && lane.Transaction
	if transactional {
		options = append(options, kgo.TransactionalID(s.transactionalID(lane)), kgo.TransactionTimeout(s.transactionTimeout))
	}
	var err error
	if w.client, err = s.open(options...); err != nil {
		return nil, err
	}
	if transactional {
		if w.txn, err = openTransaction(ctx, w.client, s.transactionalID(lane), lane, s.log); err != nil {
			w.client.Close()
			return nil, err
		}
	}
	w.life, w.fail = context.WithCancelCause(context.Background())
	return w, nil
}

func (w *writer) batchLimit(topic string) int32 {
	if limit, ok := w.batchLimits.Load(topic); ok {
		return int32(limit.(int))
	}
	return defaultMaxRequest
}

// target describes a topic at its first use, and asks the brokers to create it if need be.
func (w *writer) target(ctx context.Context, name string) (*target, error) {
	if t := w.targets[name]; t != nil {
		return t, nil
	}
	topics, err := w.client.topics(ctx, []string{name}, true)
	if err != nil {
		if diag.From(err, nil).Code == codeNoSuchTopic {
			err = codeNoSuchTopic.Errorf("topic %s does not exist, and the brokers did not create it", name).Fix("create it, and resume the job")
		}
		return nil, err
	}
	t := &target{name: name, partitions: len(topics[name].leaders), limit: cmp.Or(w.maxRequest, defaultMaxRequest), described: time.Now()}
	// A topic's limit holds after compression, so a job that compresses may ask for more.
	if w.maxRequest == 0 || w.compression == "none" {
		t.limit = max(1024, int(min(int64(t.limit), w.client.setting(ctx, kmsg.ConfigResourceTypeTopic, name, "max.message.bytes", int64(t.limit)))))
	}
	w.targets[name] = t
	w.batchLimits.Store(name, t.limit)
	return t, nil
}

func (w *writer) bind(t *table.Table) (*layout, error) {
	l, problem := newLayout(w.configs[t.ID], t)
	if problem != nil {
		return nil, problem.err
	}
	return l, nil
}

// await runs work that waits for the brokers, and returns the writer's first failure.
func (w *writer) await(ctx context.Context, work func() error) error {
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	defer time.AfterFunc(w.deliveryTimeout, func() {
		w.fail(w.explain("send messages", fmt.Errorf("the brokers did not take them within delivery.timeout.ms, %s", w.deliveryTimeout)))
	}).Stop()
	err := work()
	return cmp.Or(context.Cause(w.life), err)
}

func (w *writer) delivered(r *kgo.Record, err error) {
	if err != nil && w.life.Err() == nil {
		w.fail(w.explain("send a message to topic "+r.Topic, err))
	}
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	l, err := w.layouts.Get(b.Table, w.bind)
	if err != nil {
		return err
	}
	return w.await(ctx, func() error {
		var to *target
		delivered, now := w.delivered, time.Now()
		for row := range b.Rows {
			r := w.space.record()
			r.Timestamp = now
			if to, err = w.route(l, b, row, to); err == nil {
				r.Topic = to.name
				err = cmp.Or(l.fill(r, b, row, to.partitions, &w.space), checkSize(r, to))
			}
			if err != nil {
				if _, bad := errors.AsType[*format.RecordError](err); bad {
					err = w.lane.Reject(connector.Unwritable(b, row, err))
				}
			} else if err = w.txn.begin(to.name); err == nil {
				w.client.Produce(w.life, r, delivered)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// route returns a row's topic, given that of the row before it.
func (w *writer) route(l *layout, b *table.Batch, row int, previous *target) (to *target, err error) {
	name := l.topic
	if l.topicColumn == nil && previous != nil {
		return previous, nil
	}
	if l.topicColumn != nil {
		text, err := l.topicOf(b, row, &w.space)
		if err != nil {
			return nil, err
		}
		if known := w.targets[string(text)]; known != nil {
			return known, l.checkPartitions(known.name, known.partitions)
		}
		name = string(text)
		if illegal := checkTopicName(name); illegal != nil {
			return nil, &format.RecordError{Column: l.topicField, Err: diag.UnwritableValue.Errorf("%s", illegal.Message()).Fix("mend it in a transform")}
		}
	}
	if to, err = w.target(w.life, name); err != nil {
		return nil, err
	}
	return to, l.checkPartitions(name, to.partitions)
}

func checkSize(r *kgo.Record, to *target) error {
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	if size <= to.limit {
		return nil
	}
	return &format.RecordError{Err: diag.RecordTooLarge.Errorf("the message takes %d bytes, and the limit for topic %s is %d", size, to.name, to.limit).
		Fix("raise max.request.size in kafka.config, and the topic's max.message.bytes")}
}

// Change implements [connector.Changer]. Each message has the columns of its own time, so
// only a truncate needs anything.
func (w *writer) Change(_ context.Context, c *table.Change) error {
	return connector.KeepRows(w.log, c)
}

func (w *writer) Prepare(ctx context.Context, checkpoint int64) (connector.Token, error) {
	if err := w.await(ctx, func() error { return w.explain("send messages", w.client.Flush(w.life)) }); err != nil {
		return nil, err
	}
	maps.DeleteFunc(w.targets, func(_ string, t *target) bool { return time.Since(t.described) > targetLife })
	return w.txn.prepare(ctx, checkpoint)
}

// Commit implements [connector.Transactor].
func (w *writer) Commit(ctx context.Context, data connector.Token) error {
	t, err := storedToken.Decode(data)
	if err != nil {
		return err
	}
	if w.txn != nil && t.Life == w.lane.Job.Incarnation && t.epoch() == w.lane.Epoch {
		return w.txn.commit(ctx)
	}
	// The token names its transactional id, so it is resolved even if the options have changed.
	c := w.client
	if w.txn == nil || w.txn.id != t.ID {
		if c, err = w.open(kgo.TransactionalID(t.ID), kgo.TransactionTimeout(w.transactionTimeout)); err != nil {
			return err
		}
		defer c.Close()
		if _, _, err := c.fence(ctx, t.ID); err != nil {
			return err
		}
	}
	err = c.outcome(ctx, t)
	if err != nil && w.txn == nil && diag.From(err, nil).Code == codeTransactionUnknown {
		diag.Log(w.log, codeTransactionUnknown.Warnf("the messages of checkpoint %d are sent again, and may be repeated", t.Checkpoint).Fix("set semantics back once the job has gone on"))
		return connector.ErrRolledBack
	}
	return err
}

func (w *writer) Close() error {
	w.fail(kgo.ErrClientClosed)
	w.client.Close()
	return nil
}
