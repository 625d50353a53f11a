package edgesocket

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// A position grows with the fleet. A large one is given only when rows of several times
// its size have passed, or after a delay, so that stating it stays a small part of the work.
const (
	smallPosition = 4 << 10
	positionShare = 8
	positionDelay = 100 * time.Millisecond
)

// queueItems bounds the queue in number, as max_queued_bytes does in size.
const queueItems = 1024

// reader is one attempt at listening. Whatever it has accepted from agents and not seen
// settle dies with it, and they send it again to the next.
type reader struct {
	*source
	env      connector.ReaderEnv
	agents   *agents
	inbox    *inbox
	decoders chan *decoder
	queue    chan delivery

	// Each is max_queued_bytes. They are apart so that nobody waits for one that they hold.
	queued    *semaphore.Weighted // batches in the queue
	arriving  *semaphore.Weighted // batches that are still compressed
	longLines *semaphore.Weighted // lines of classic clients

	refusedClients, refusedData, full, mismatches, mended tally
	doubted                                               sync.Once // that the schema is meant for these events
}

// delivery is an accepted batch on its way to the lane. Without pieces, it asks for an
// early checkpoint.
type delivery struct {
	wal    string
	batch  wire.Mark
	pieces []piece
	weight int64
}

// piece is as much of a batch as the lane takes at once.
type piece struct {
	connector.Chunk
	through int // the events of the batch up to its end
}

func newReader(s *source, env connector.ReaderEnv) *reader {
	r := &reader{
		source: s, env: env, agents: newAgents(), inbox: newInbox(s.config, env),
		decoders: make(chan *decoder, runtime.GOMAXPROCS(0)), queue: make(chan delivery, queueItems),
		queued: semaphore.NewWeighted(s.maxQueued), arriving: semaphore.NewWeighted(s.maxQueued), longLines: semaphore.NewWeighted(s.maxQueued),
	}
	for range cap(r.decoders) {
		r.decoders <- newDecoder(r)
	}
	return r
}

// weigh caps a size at what a semaphore holds, so that one large item can always pass.
func (r *reader) weigh(bytes int64) int64 { return min(bytes, r.maxQueued) }

// previewing is set if nothing will ever settle.
func (r *reader) previewing() bool { return r.env.Inbox == nil }

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	at, err := parsePosition(split.Position)
	if err != nil {
		return err
	}
	if err := r.Acknowledge(ctx, split); err != nil {
		return err
	}
	if err := r.inbox.restore(ctx); err != nil {
		return err
	}
	listener, err := r.listen(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(diag.Guarded(func() error { return newServer(r, listener).run(ctx) }))
	group.Go(diag.Guarded(func() error { return r.inbox.run(ctx) }))
	group.Go(diag.Guarded(func() error {
		return (&feeder{reader: r, at: at, send: send, decoder: newDecoder(r)}).run(ctx)
	}))
	return group.Wait()
}

func (r *reader) Acknowledge(ctx context.Context, split connector.Split) error {
	settled, err := parsePosition(split.Position)
	if err != nil {
		return err
	}
	r.agents.settle(settled.WALs)
	return r.inbox.settle(ctx, settled)
}

func (r *reader) Close() error { return nil }

// enqueue waits for room in the queue. The delivery's weight has been acquired.
func (r *reader) enqueue(ctx context.Context, d delivery) error {
	select {
	case r.queue <- d:
		return nil
	case <-ctx.Done():
		r.queued.Release(d.weight)
		return context.Cause(ctx)
	}
}

// feeder is the one goroutine that gives the lane rows, and so owns the position.
type feeder struct {
	*reader
	at      *position
	send    connector.Send
	decoder *decoder

	stated    int       // the size of the last position given
	statedAt  time.Time // and its time
	passed    int       // bytes of rows since then
	stateSoon <-chan time.Time
}

func (f *feeder) run(ctx context.Context) (err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case d := <-f.queue:
			err = f.passDelivery(d)
		case <-f.inbox.ready:
			err = f.passParcel(ctx)
		case <-f.stateSoon:
			err = f.pass(connector.Chunk{}, 0)
		}
	}
	return err
}

func (f *feeder) pass(chunk connector.Chunk, bytes int) error {
	f.passed += bytes
	if f.stated <= max(smallPosition, f.passed/positionShare) || time.Since(f.statedAt) >= positionDelay {
		chunk.Position = f.at.encode()
		f.stated, f.statedAt, f.passed, f.stateSoon = len(chunk.Position), time.Now(), 0, nil
	} else if f.stateSoon == nil {
		f.stateSoon = time.After(positionDelay)
	}
	return f.send(chunk)
}

func (f *feeder) passDelivery(d delivery) error {
	defer f.queued.Release(d.weight)
	if len(d.pieces) == 0 {
		return f.pass(connector.Chunk{Hurry: true}, 0)
	}
	for i, p := range d.pieces {
		f.at.passEvents(d.wal, d.batch, p.through, i == len(d.pieces)-1)
		if err := f.pass(p.Chunk, int(d.weight)/len(d.pieces)); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) passParcel(ctx context.Context) error {
	number, records, err := f.inbox.next(ctx, f.at.Parcel)
	if err != nil || number == 0 {
		return err
	}
	bytes := 0
	for _, r := range records {
		// One that does not fit was accepted for the dead-letter sink, or under another schema.
		from := sender{host: r.client}
		if bad := f.decoder.add(from, r.event); bad != nil {
			f.decoder.setAside(from, fmt.Sprintf("batch %d", r.id), r.event, bad)
		}
		bytes += len(r.event)
	}
	f.at.passParcel(number, records)
	defer f.inbox.release(records...)
	return f.pass(f.decoder.finish(), bytes)
}
