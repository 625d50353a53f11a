package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// quietAfter is how long a poll waits before the reader asks why nothing comes.
const quietAfter = time.Second

// reader reads all of a lane's partitions through one client. Each Read only hands its
// split to the polling goroutine, which owns the decoders and the cursors.
type reader struct {
	*source
	env    connector.ReaderEnv
	client *client
	group  *committer // nil if it commits nothing
	stop   context.CancelFunc
	ended  chan struct{} // closed when polling has, after err is set
	err    error

	mu        sync.Mutex
	joining   []*cursor
	interrupt context.CancelFunc // ends the poll in progress

	cursors map[partition]*cursor
	rows    *assembler
	watched time.Time // when the topics were last looked at
	offline bool      // that look failed
}

func (s *source) Open(ctx context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	c, err := s.open(append(s.consumerOptions(), kgo.WithPools(new(recordPool)))...)
	if err != nil {
		return nil, err
	}
	r := &reader{source: s, env: env, client: c, ended: make(chan struct{}), interrupt: func() {}, cursors: map[partition]*cursor{}, watched: time.Now()}
	r.rows = newAssembler(s, env)
	if s.periodic && s.commitsOffsets() && env.Inbox != nil {
		r.group = newCommitter(c.commit, s.group, env.Log)
	}
	ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer close(r.ended)
		r.err = diag.Guard(func() error { return r.poll(ctx) })
	}()
	return r, nil
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) (err error) {
	c := &cursor{send: send, result: make(chan error, 1)}
	if c.span, c.at, err = place(split); err != nil {
		return err
	}
	if len(r.takers(c.Topic)) == 0 {
		// The topic has left the job. An endless split keeps its position, in case it comes back.
		if !c.bounded() {
			<-ctx.Done()
		}
		return context.Cause(ctx)
	}
	if err := r.Acknowledge(ctx, split); err != nil {
		return err
	}
	r.mu.Lock()
	r.joining = append(r.joining, c)
	r.interrupt()
	r.mu.Unlock()
	select {
	case err = <-c.result:
	case <-r.ended:
		err = r.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send = nil
	return err
}

// Acknowledge implements [connector.Acknowledger].
func (r *reader) Acknowledge(_ context.Context, split connector.Split) error {
	if r.group == nil {
		return nil
	}
	return r.group.note(split)
}

func (r *reader) Close() error {
	r.stop()
	<-r.ended
	if r.group != nil {
		r.group.close()
	}
	r.client.Close()
	r.rows.reportSkipped()
	return nil
}

// poll runs until ctx ends or reading fails.
func (r *reader) poll(ctx context.Context) error {
	for ctx.Err() == nil {
		wait, cancel := context.WithTimeout(ctx, quietAfter)
		r.mu.Lock()
		joining := r.joining
		r.joining, r.interrupt = nil, cancel
		r.mu.Unlock()

		var err error
		if len(joining) > 0 {
			err = r.join(ctx, joining)
		} else if err = r.take(ctx, r.client.PollFetches(wait)); err == nil {
			err = r.watch(ctx, errors.Is(wait.Err(), context.DeadlineExceeded))
		}
		if cancel(); err != nil {
			return err
		}
		r.report()
	}
	return context.Cause(ctx)
}

func (r *reader) join(ctx context.Context, cursors []*cursor) (err error) {
	for _, c := range cursors {
		if c.tables, err = r.rows.readersOf(c.Topic); err != nil {
			return err
		}
		r.cursors[c.partition] = c
	}
	return r.assign(ctx, cursors)
}

// take passes on what a poll has brought.
func (r *reader) take(ctx context.Context, fetches kgo.Fetches) error {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				c := r.cursors[partition{topic.Topic, p.Partition}]
				var err error
				switch {
				case c != nil && c.assigned:
					err = r.takePartition(ctx, c, idText(topic.TopicID), p)
				case p.Partition < 0 && !isAny(p.Err, context.Canceled, context.DeadlineExceeded):
					err = r.explain("fetch "+topic.Topic, p.Err)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *reader) takePartition(ctx context.Context, c *cursor, topicID string, p *kgo.FetchPartition) error {
	if c.replacedBy(topicID) || len(p.Records) > 0 && p.LogStartOffset > c.at.Next && p.Records[0].Offset == p.LogStartOffset {
		return r.reassign(ctx, c, errMoved)
	}
	if len(p.Records) > 0 {
		if c.visible = p.HighWatermark; r.committedOnly() {
			c.visible = p.LastStableOffset
		}
		err := r.rows.read(c, p.Records)
		for _, record := range p.Records {
			record.Recycle()
		}
		if err != nil || c.finished() {
			r.finish(c, err)
			return nil
		}
	}
	if cut, ok := errors.AsType[*kgo.ErrDataLoss](p.Err); ok {
		// The client has gone back to where the logs part, so nothing that is there is missed.
		diag.Log(r.env.Log, codeOffsetsLost.Warnf("%s was cut back from offset %d to %d: the job has read messages that the topic no longer has", c.partition, cut.ConsumedTo, cut.ResetTo).
			Fix("turn unclean.leader.election.enable off for the topic"))
		c.at.Next, c.at.Epoch = cut.ResetTo, -1
		return nil
	}
	if p.Err != nil {
		return r.reassign(ctx, c, p.Err)
	}
	return nil
}

// finish ends a cursor's Read.
func (r *reader) finish(c *cursor, err error) {
	r.release(c)
	delete(r.cursors, c.partition)
	c.result <- err
}

func (r *reader) release(c *cursor) {
	if c.assigned {
		r.client.RemoveConsumePartitions(map[string][]int32{c.Topic: {c.Number}})
		c.assigned = false
	}
}

// recordPool lets the client reuse the records of a batch that has been decoded.
type recordPool struct{ free sync.Pool }

func (p *recordPool) GetRecords(n int) []kgo.Record {
	if records, ok := p.free.Get().(*[]kgo.Record); ok && cap(*records) >= n && cap(*records) <= 4*n {
		return *records
	}
	return make([]kgo.Record, n, n+n/8)
}

func (p *recordPool) PutRecords(records []kgo.Record) { p.free.Put(&records) }
