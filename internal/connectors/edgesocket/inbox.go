package edgesocket

import (
	"context"
	"slices"
	"sync"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// inbox is the queue of the classic clients. It lives in the ledger, where a record
// stays from its RECEIVED until it has settled.
type inbox struct {
	ledger        connector.Inbox // nil in a preview
	watermark     int
	maxBytes      int64
	parcelRecords int
	requests      chan storeRequest
	ready         chan struct{} // there may be a parcel that the lane has not had

	mu      sync.Mutex
	records int   // admitted, and not yet given to the lane
	bytes   int64 // of those
	last    int64 // the highest parcel number
	settled *position
	pending map[string][]pendingRun // by client, oldest first
	heard   map[string]bool         // the clients that have sent this reader a record
}

// pendingRun is ids that are stored and have not settled.
type pendingRun struct {
	ids    span
	parcel int64
}

type storeRequest struct {
	records []record
	done    chan error
}

func newInbox(c *config, env connector.ReaderEnv) *inbox {
	return &inbox{
		ledger: env.Inbox, watermark: c.watermark(), maxBytes: c.maxQueued, parcelRecords: env.BatchRows,
		requests: make(chan storeRequest), ready: make(chan struct{}, 1),
		settled: new(position), pending: map[string][]pendingRun{}, heard: map[string]bool{},
	}
}

// restore takes stock of what earlier attempts accepted and did not see settle.
func (in *inbox) restore(ctx context.Context) error {
	for in.last = in.settled.Parcel; in.ledger != nil; {
		number, records, err := in.next(ctx, in.last)
		if err != nil || number == 0 {
			return err
		}
		for _, r := range records {
			in.records, in.bytes = in.records+1, in.bytes+int64(len(r.event))
		}
		in.track(number, records)
	}
	return nil
}

func (in *inbox) full() bool { return in.records >= in.watermark || in.bytes >= in.maxBytes }

func (in *inbox) isFull() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.full()
}

// admit takes a place in the queue, unless it is full.
func (in *inbox) admit(r record) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.full() {
		return false
	}
	in.records, in.bytes, in.heard[r.client] = in.records+1, in.bytes+int64(len(r.event)), true
	return true
}

// release gives back the places of records.
func (in *inbox) release(records ...record) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range records {
		in.records, in.bytes = in.records-1, in.bytes-int64(len(r.event))
	}
}

// store returns once admitted records are durable.
func (in *inbox) store(ctx context.Context, records []record) error {
	if len(records) == 0 {
		return nil
	}
	request := storeRequest{records: records, done: make(chan error, 1)}
	select {
	case in.requests <- request:
		return <-request.done
	case <-ctx.Done():
		in.release(records...)
		return context.Cause(ctx)
	}
}

// run serves store. All that has gathered during one disk sync shares the next.
func (in *inbox) run(ctx context.Context) error {
	for {
		var group []storeRequest
		select {
		case request := <-in.requests:
			group = append(group, request)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for waiting := true; waiting; {
			select {
			case request := <-in.requests:
				group = append(group, request)
			default:
				waiting = false
			}
		}
		// Stopping midway could store a record and not say so, and it would come twice.
		err := in.append(context.WithoutCancel(ctx), group)
		for _, request := range group {
			request.done <- err
		}
		if err != nil {
			return err
		}
	}
}

func (in *inbox) append(ctx context.Context, group []storeRequest) error {
	var all []record
	for _, request := range group {
		all = append(all, request.records...)
	}
	for records := range slices.Chunk(all, in.parcelRecords) {
		// The lane may read and settle a parcel the moment that it is stored.
		number := in.last + 1
		in.track(number, records)
		if err := in.ledger.Append(ctx, number, encodeParcel(records)); err != nil {
			return err
		}
		nudge(in.ready)
	}
	return nil
}

func (in *inbox) track(parcel int64, records []record) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.last = parcel
	for _, r := range records {
		runs := in.pending[r.client]
		if n := len(runs) - 1; n >= 0 && runs[n].parcel == parcel && runs[n].ids[1] == r.id-1 {
			runs[n].ids[1] = r.id
		} else {
			in.pending[r.client] = append(runs, pendingRun{ids: span{r.id, r.id}, parcel: parcel})
		}
	}
}

// next returns the parcel that follows a number, or the number 0.
func (in *inbox) next(ctx context.Context, after int64) (int64, []record, error) {
	number, parcel, err := in.ledger.Next(ctx, after)
	if err != nil || number == 0 {
		return 0, nil, err
	}
	nudge(in.ready)
	records, err := parseParcel(parcel)
	return number, records, err
}

// settle forgets what a checkpoint holds.
func (in *inbox) settle(ctx context.Context, settled *position) error {
	in.mu.Lock()
	moved := settled.Parcel > in.settled.Parcel
	in.settled = settled
	for client, runs := range in.pending {
		if in.pending[client] = slices.DeleteFunc(runs, func(r pendingRun) bool { return r.parcel <= settled.Parcel }); len(in.pending[client]) == 0 {
			delete(in.pending, client)
		}
	}
	for client := range in.heard {
		if _, known := settled.Clients[client]; !known && in.pending[client] == nil && len(in.heard) > maxClients {
			delete(in.heard, client)
		}
	}
	in.mu.Unlock()
	if !moved {
		return nil
	}
	return in.ledger.Forget(ctx, settled.Parcel)
}

// status answers __COMMIT__, on a connection whose highest id is sent, or 0.
func (in *inbox) status(client string, id, sent int64) wire.Reply {
	in.mu.Lock()
	defer in.mu.Unlock()
	settled := in.settled.Clients[client].IDs
	through, highest := settled.runEnd(id), int64(0)
	if len(settled) > 0 {
		highest = settled[len(settled)-1][1]
	}
	if sent > 0 {
		// Higher ids may be those of an earlier client at this address.
		through = min(through, max(id, sent))
	}
	for _, run := range in.pending[client] {
		first, last := run.ids[0], run.ids[1]
		if first <= id && id <= last {
			return wire.Pending
		}
		if highest = max(highest, last); first > id {
			through = min(through, first-1)
		}
	}
	switch {
	case through > 0:
		return wire.Committed(through)
	case id < highest, highest > 0 && !in.heard[client]: // passed over, or lost in a restart
		return wire.Resend
	}
	return wire.Retry
}

// nudge wakes whoever waits on a channel of capacity 1, now or later.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
