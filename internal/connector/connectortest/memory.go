package connectortest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// memory is a source of fixed rows. It adds its splits in rounds and waits for
// each round to settle, so a job has several checkpoints without any timer.
type memory struct{ data *table.Batch }

const rounds, splitsInRound, splitRows = 4, 3, Rows / (4 * 3)

func memorySource(data *table.Batch) connector.SourcePlugin {
	return connector.SourcePlugin{Info: connector.Info{Name: "Memory"}, New: func() connector.SourceConfig { return memory{data} }}
}

func (m memory) Declare(*option.Set) {}

func (m memory) Plan(context.Context, connector.SourceEnv) (connector.Source, error) { return m, nil }

func (m memory) Tables() []*table.Table { return []*table.Table{m.data.Table} }

func (m memory) Traits() connector.SourceTraits {
	return connector.SourceTraits{Guarantee: connector.ExactlyOnce}
}

func (m memory) Enumerate(ctx context.Context, pool connector.Pool) error {
	for round := range rounds {
		splits := make([]connector.Split, splitsInRound)
		for i := range splits {
			splits[i].ID = strconv.Itoa(round*splitsInRound + i)
		}
		if err := pool.Add(ctx, nil, splits...); err != nil {
			return err
		}
		if _, err := pool.Drain(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m memory) Open(context.Context, connector.ReaderEnv) (connector.Reader, error) { return m, nil }

func (m memory) Read(_ context.Context, split connector.Split, send connector.Send) error {
	n, err := strconv.Atoi(split.ID)
	if err != nil {
		return err
	}
	return send(connector.Chunk{Events: []table.Event{m.data.Slice(n*splitRows, (n+1)*splitRows)}})
}

func (m memory) Close() error { return nil }

// collector is a two-phase sink that keeps rows as text.
type collector struct {
	spell func(*table.Batch) ([]string, error)

	mu        sync.Mutex
	staged    map[string][]string
	published []string
}

func (c *collector) plugin() connector.SinkPlugin {
	c.staged = map[string][]string{}
	return connector.SinkPlugin{
		Info:    connector.Info{Name: "Collect"},
		Options: func() option.Declarer { return memory{} },
		Plan:    func(context.Context, connector.SinkEnv) (connector.Sink, error) { return c, nil },
	}
}

func (c *collector) rows() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.published)
}

func (c *collector) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.ExactlyOnce}
}

func (c *collector) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	return &collectorWriter{collector: c, lane: lane}, nil
}

func (c *collector) Publish(_ context.Context, _ connector.Job, tokens []connector.Token) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, token := range tokens {
		c.published = append(c.published, c.staged[string(token)]...)
		delete(c.staged, string(token))
	}
	return nil
}

// Discard has nothing to do: what is never published is never seen.
func (c *collector) Discard(context.Context, connector.Lane, []connector.Token) error { return nil }

type collectorWriter struct {
	*collector
	lane    connector.Lane
	pending []string
}

func (w *collectorWriter) Write(_ context.Context, b *table.Batch) error {
	rows, err := w.spell(b)
	w.pending = append(w.pending, rows...)
	return err
}

func (w *collectorWriter) Prepare(_ context.Context, checkpoint int64) (connector.Token, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	token := fmt.Sprint(w.lane.Index, w.lane.Epoch, checkpoint)
	w.staged[token], w.pending = w.pending, nil
	return connector.Token(token), nil
}

func (w *collectorWriter) Close() error { return nil }
