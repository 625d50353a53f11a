package http

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/httpclient"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

// mostWaiting is the size in bytes at which a lane posts all its rows, however few they are.
const mostWaiting = 16 << 20

// blaming lists the statuses that find fault with the rows, and not with the job.
var blaming = []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

type writer struct {
	*sink
	lane    connector.Lane
	queues  []*queue
	waiting int // bytes, in all queues
	body    []byte
	posted  time.Time
}

// queue holds the rows of one table until they are posted.
type queue struct {
	*target
	table   *table.Table
	encoder *message.Encoder
	json    []byte // each row is followed by a comma
	rows    []queued
}

type queued struct {
	batch      *table.Batch
	row        int
	start, end int // in json
}

func (w *writer) queueOf(t *table.Table) (_ *queue, err error) {
	i := slices.IndexFunc(w.queues, func(q *queue) bool { return q.table.ID == t.ID })
	if i < 0 {
		i, w.queues = len(w.queues), append(w.queues, &queue{target: w.targets[t.ID]})
	}
	q := w.queues[i]
	if q.table != t {
		q.table = t
		q.encoder, err = message.NewJSONEncoder(t)
	}
	return q, err
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	q, err := w.queueOf(b.Table)
	for row := 0; row < b.Rows && err == nil; row++ {
		start := len(q.json)
		if q.json, err = q.encoder.Append(q.json, b, row); err != nil {
			return err
		}
		q.rows = append(q.rows, queued{b, row, start, len(q.json)})
		q.json = append(q.json, ',')
		if w.waiting += len(q.json) - start; w.waiting >= mostWaiting {
			err = w.flushAll(ctx)
		} else if len(q.rows) >= q.batchRows {
			err = w.flush(ctx, q)
		}
	}
	return err
}

func (w *writer) flush(ctx context.Context, q *queue) error {
	err := httpclient.Sift(0, len(q.rows), blaming,
		func(from, to int) error { return w.post(ctx, q, q.json[q.rows[from].start:q.rows[to-1].end]) },
		func(i int, err error) error {
			return w.lane.Reject(connector.BadRowOf(q.rows[i].batch, q.rows[i].row, "", err))
		})
	w.waiting -= len(q.json)
	clear(q.rows)
	q.json, q.rows = q.json[:0], q.rows[:0]
	return err
}

func (w *writer) post(ctx context.Context, q *queue, rows []byte) error {
	request := q.request
	if request.Body = rows; q.arrays {
		w.body = append(append(append(w.body[:0], '['), rows...), ']')
		request.Body = w.body
	}
	if wait := time.Until(w.posted.Add(q.interval)); wait > 0 {
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
	}
	_, err := q.client.Do(ctx, request)
	w.posted = time.Now()
	return err
}

func (w *writer) flushAll(ctx context.Context) error {
	for _, q := range w.queues {
		if err := w.flush(ctx, q); err != nil {
			return err
		}
		q.json = nil // so that many tables do not each keep their largest buffer
	}
	return nil
}

func (w *writer) Prepare(ctx context.Context, _ int64) (connector.Token, error) {
	return nil, w.flushAll(ctx)
}

func (w *writer) Change(_ context.Context, c *table.Change) error {
	return connector.KeepRows(w.lane.Job.Log, c)
}

func (w *writer) Close() error {
	for _, to := range w.hosts {
		to.client.Rest()
	}
	return nil
}
