package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// This file models the systems around a job: a source of numbered rows, and a
// target for each kind of sink. They outlive the "processes" that use them.

const splitSpan = 1_000_000 // row n of split s is s*splitSpan + n

var numbers = &table.Table{ID: table.ID{Name: "numbers"}, Columns: []table.Column{{Name: "n", Type: table.Of(table.BigInt)}}}

type world struct {
	mu      sync.Mutex
	targets map[string]*target
	sent    int             // rows that readers have sent, repeats included
	readBy  map[int64][]int // the lanes that began each split
	acked   map[int64]int64 // by split, the rows that the upstream may forget
	faults  []string        // broken promises
}

func newWorld() *world {
	return &world{targets: map[string]*target{}, readBy: map[int64][]int{}, acked: map[int64]int64{}}
}

func (w *world) registry() connector.Registry {
	r := connector.Registry{Sources: []connector.SourcePlugin{{
		Info: connector.Info{Name: "Numbers"}, New: func() connector.SourceConfig { return &numberSource{world: w} },
	}}}
	for _, kind := range []string{"Staged", "Transaction", "Upsert", "Append"} {
		r.Sinks = append(r.Sinks, connector.SinkPlugin{
			Info:    connector.Info{Name: kind},
			Options: func() option.Declarer { return &modelSink{} },
			Plan: func(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
				s := &modelSink{world: w, kind: kind}
				env.Decode(env.Tables[0], s)
				s.target = w.target(kind + s.suffix)
				if kind == "Staged" {
					return stagedSink{s}, nil
				}
				return s, nil
			},
		})
	}
	return r
}

func (w *world) target(name string) *target {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.targets[name] == nil {
		w.targets[name] = &target{
			rows: map[int64]int{}, latest: map[int64]int64{}, markers: map[string]*marker{},
			staged: map[string]stagedFile{}, published: map[string]bool{},
		}
	}
	return w.targets[name]
}

type numberSource struct {
	world               *world
	first, splits, rows int64
	chunk, changeAt     int64
	badEvery            int64
	unbounded, opaque   bool
	phased              bool
	pause, late         time.Duration
}

func (s *numberSource) Declare(o *option.Set) {
	o.Int64(&s.first, "first", "The number of the first split.").Default("0")
	o.Int64(&s.splits, "splits", "").Default("1")
	o.Int64(&s.rows, "rows", "In each split.").Default("6")
	o.Int64(&s.chunk, "chunk", "").Default("2")
	o.Int64(&s.changeAt, "change_at", "A truncate comes before this row.").Default("-1")
	o.Int64(&s.badEvery, "bad_every", "So many rows apart, one more cannot be read.")
	o.Bool(&s.unbounded, "unbounded", "Splits idle after their rows.")
	o.Bool(&s.opaque, "opaque", "Splits have no inner position.")
	o.Bool(&s.phased, "phased", "The last split waits until the others have settled.")
	o.Duration(&s.pause, time.Millisecond, "pause", "Before each chunk.")
	o.Duration(&s.late, time.Millisecond, "late", "Before each split is added.")
}

func (s *numberSource) Plan(context.Context, connector.SourceEnv) (connector.Source, error) {
	return s, nil
}

func (s *numberSource) Tables() []*table.Table { return []*table.Table{numbers} }

func (s *numberSource) Traits() connector.SourceTraits {
	return connector.SourceTraits{Unbounded: s.unbounded, Guarantee: connector.ExactlyOnce}
}

func parseNumber(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64) // empty is 0
	return n
}

func formatNumber(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *numberSource) Enumerate(ctx context.Context, pool connector.Pool) error {
	for i := parseNumber(pool.State()); i < s.splits; i++ {
		if err := sleep(ctx, s.late); err != nil {
			return err
		}
		if s.phased && i == s.splits-1 {
			if done, err := pool.Drain(ctx); err != nil || int64(len(done)) < i {
				return errors.Join(err, fmt.Errorf("%d of %d splits drained", len(done), i))
			}
		}
		id := formatNumber(s.first + i)
		if err := pool.Add(ctx, formatNumber(i+1), connector.Split{ID: string(id), Spec: id, Size: s.rows, Unbounded: s.unbounded}); err != nil {
			return err
		}
	}
	return nil
}

func (s *numberSource) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &numberReader{s, env}, nil
}

type numberReader struct {
	*numberSource
	env connector.ReaderEnv
}

func (r *numberReader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	id, w := parseNumber(split.Spec), r.world
	w.mu.Lock()
	w.readBy[id] = append(w.readBy[id], r.env.Lane)
	if r.phased && id == r.first+r.splits-1 {
		for earlier := r.first; earlier < id; earlier++ {
			w.requireDurable(earlier, r.rows, "the last split began")
		}
	}
	w.mu.Unlock()
	// A position is twice the rows sent, plus one once the truncate before the next row is.
	at := parseNumber(split.Position)
	for n := at / 2; n < r.rows; {
		if err := sleep(ctx, r.pause); err != nil {
			return err
		}
		if n == r.changeAt && at != 2*n+1 {
			change := &table.Change{Before: numbers, After: numbers, Steps: []table.Step{{Action: table.Truncate}}}
			if err := send(connector.Chunk{Events: []table.Event{change}, Position: formatNumber(2*n + 1), Progress: n}); err != nil {
				return err
			}
		}
		b := table.NewBuilder(numbers)
		var bad []connector.BadRow
		for end := min(n+min(r.chunk, int64(r.env.BatchRows)), r.rows); n < end; n++ {
			b.Columns[0].AppendInt64(id*splitSpan + n)
			if b.EndRow(); r.badEvery > 0 && n%r.badEvery == 0 {
				bad = append(bad, connector.BadRow{Table: numbers, Where: "somewhere", Row: fmt.Sprint(id*splitSpan + n), Err: errInjected})
			}
		}
		w.mu.Lock()
		w.sent += b.Rows()
		w.mu.Unlock()
		c := connector.Chunk{Events: []table.Event{b.Finish()}, Bad: bad}
		if !r.opaque {
			c.Position, c.Progress = formatNumber(2*n), n
		}
		if err := send(c); err != nil {
			return err
		}
	}
	if r.unbounded {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (r *numberReader) Acknowledge(_ context.Context, split connector.Split) error {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	id, rows := parseNumber(split.Spec), parseNumber(split.Position)/2
	r.world.acked[id] = max(r.world.acked[id], rows)
	if r.changeAt < 0 {
		r.world.requireDurable(id, rows, "the upstream was told")
	}
	return nil
}

func (r *numberReader) Close() error { return nil }

// requireDurable notes a fault unless every target holds the first rows of a split.
func (w *world) requireDurable(split, rows int64, when string) {
	for name, t := range w.targets {
		if strings.HasSuffix(name, "Letters") {
			continue
		}
		staged := map[int64]bool{}
		for _, file := range t.staged {
			for _, n := range file.rows {
				staged[n] = true
			}
		}
		for n := split * splitSpan; n < split*splitSpan+rows; n++ {
			if t.rows[n] == 0 && !staged[n] {
				w.faults = append(w.faults, fmt.Sprintf("%s before row %d was in %s", when, n, name))
				break
			}
		}
	}
}

// target is a database or a folder. The world's mutex guards it.
type target struct {
	rows      map[int64]int   // how often each row is visible
	latest    map[int64]int64 // by split, the row written last: an upsert's one key
	markers   map[string]*marker
	staged    map[string]stagedFile
	published map[string]bool
	cleared   int
	finished  int
	prepares  int
	stuck     bool // Write blocks and ignores its context, as on a lock
	down      bool // nothing can be opened or published
}

// marker is a lane's row in the target, as docs/architecture.md describes it.
type marker struct {
	fence     connector.Epoch
	committed string
}

type stagedFile struct {
	lane  string
	epoch connector.Epoch
	rows  []int64
}

func (t *target) apply(rows []int64) {
	for _, n := range rows {
		t.rows[n]++
		t.latest[n/splitSpan] = n
	}
}

var errDown = diag.Transient(errors.New("the target is down"))

type modelSink struct {
	world   *world
	target  *target
	kind    string
	suffix  string
	delay   time.Duration
	strict  bool
	whole   bool
	untimed bool
}

func (s *modelSink) Declare(o *option.Set) {
	o.String(&s.suffix, "suffix", "Names another target of this kind.")
	o.Duration(&s.delay, time.Millisecond, "delay", "For each batch.")
	o.Bool(&s.strict, "strict", "")
	o.Bool(&s.untimed, "untimed", "")
	o.Bool(&s.whole, "one_checkpoint", "")
}

func (s *modelSink) Traits() connector.SinkTraits {
	return connector.SinkTraits{
		Guarantee: connector.ExactlyOnce, Transactional: s.kind == "Transaction", Strict: s.strict,
		LowLatency: s.kind != "Staged", OneCheckpoint: s.whole, Untimed: s.untimed,
	}
}

func (s *modelSink) locked(do func(*target) error) error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	if s.target.down {
		return errDown
	}
	return do(s.target)
}

func laneKey(l connector.Lane) string {
	return fmt.Sprint(l.Job.Incarnation, "/", l.Source, "/", l.Index)
}

func (s *modelSink) Initialize(context.Context, connector.Job, []*table.Table) error {
	return s.locked(func(t *target) error {
		clear(t.rows)
		t.cleared++
		return nil
	})
}

func (s *modelSink) Finish(context.Context, connector.Job, bool) error {
	return s.locked(func(t *target) error {
		clear(t.markers)
		clear(t.staged)
		t.finished++
		return nil
	})
}

func (s *modelSink) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	w := &modelWriter{modelSink: s, lane: lane}
	return w, s.locked(func(t *target) error {
		if s.kind != "Transaction" && s.kind != "Upsert" {
			return nil
		}
		m := t.markers[laneKey(lane)]
		if m == nil {
			m = &marker{}
			t.markers[laneKey(lane)] = m
		}
		if m.fence.Compare(lane.Epoch) > 0 || m.committed < string(lane.Settled) {
			return errors.New("the marker is fenced, or behind the ledger")
		}
		m.fence = lane.Epoch
		return nil
	})
}

type modelWriter struct {
	*modelSink
	lane    connector.Lane
	pending []int64
	token   string // of the open transaction
}

func (w *modelWriter) checkFence(t *target) error {
	if m := t.markers[laneKey(w.lane)]; m == nil || m.fence != w.lane.Epoch {
		return errors.New("the marker is fenced")
	}
	return nil
}

func (w *modelWriter) Write(ctx context.Context, b *table.Batch) error {
	for stuck := true; stuck; {
		w.world.mu.Lock()
		stuck = w.target.stuck
		w.world.mu.Unlock()
		if stuck {
			time.Sleep(time.Minute)
		}
	}
	if b.Table == job.BadRows {
		for row := range b.Rows {
			w.pending = append(w.pending, parseNumber([]byte(b.Columns[b.Table.Index("row_data")].ValueStr(row))))
		}
		return nil
	}
	w.pending = append(w.pending, b.Columns[0].(*array.Int64).Int64Values()...)
	return sleep(ctx, w.delay)
}

func (w *modelWriter) Prepare(_ context.Context, checkpoint int64) (token connector.Token, err error) {
	if len(w.pending) == 0 {
		return nil, nil
	}
	name := fmt.Sprintf("%04d-%04d-%06d-%s", w.lane.Epoch.Generation, w.lane.Epoch.Attempt, checkpoint, laneKey(w.lane))
	err = w.locked(func(t *target) error {
		t.prepares++
		switch {
		case w.lane.Transaction:
			w.token, token = name, connector.Token(name)
			return nil
		case w.kind == "Staged":
			t.staged[name], token = stagedFile{laneKey(w.lane), w.lane.Epoch, w.pending}, connector.Token(name)
		case w.kind != "Append":
			if err := w.checkFence(t); err != nil {
				return err
			}
			fallthrough
		default:
			t.apply(w.pending)
		}
		w.pending = nil
		return nil
	})
	return token, err
}

func (w *modelWriter) Commit(_ context.Context, token connector.Token) error {
	return w.locked(func(t *target) error {
		if err := w.checkFence(t); err != nil {
			return err
		}
		switch m := t.markers[laneKey(w.lane)]; string(token) {
		case m.committed:
		case w.token:
			t.apply(w.pending)
			m.committed, w.pending = w.token, nil
		default:
			return connector.ErrRolledBack
		}
		return nil
	})
}

func (w *modelWriter) Change(context.Context, *table.Change) error {
	return w.locked(func(t *target) error {
		if err := w.checkFence(t); err != nil {
			return err
		}
		if len(w.pending) > 0 {
			w.world.faults = append(w.world.faults, "a change came in the middle of a checkpoint")
		}
		clear(t.rows)
		return nil
	})
}

func (w *modelWriter) Close() error { return nil }

type stagedSink struct{ *modelSink }

func (s stagedSink) Open(ctx context.Context, lane connector.Lane) (connector.Writer, error) {
	w, err := s.modelSink.Open(ctx, lane)
	return struct{ connector.Writer }{w}, err // neither a Transactor nor a Changer
}

func (s stagedSink) Publish(_ context.Context, _ connector.Job, tokens []connector.Token) error {
	return s.locked(func(t *target) error {
		for _, token := range tokens {
			name := string(token)
			if file, ok := t.staged[name]; ok {
				t.apply(file.rows)
				delete(t.staged, name)
				t.published[name] = true
			} else if !t.published[name] {
				s.world.faults = append(s.world.faults, "the recorded file "+name+" was discarded")
			}
		}
		return nil
	})
}

func (s stagedSink) Discard(_ context.Context, lane connector.Lane, keep []connector.Token) error {
	return s.locked(func(t *target) error {
		maps.DeleteFunc(t.staged, func(name string, file stagedFile) bool {
			kept := slices.ContainsFunc(keep, func(token connector.Token) bool { return string(token) == name })
			return file.lane == laneKey(lane) && file.epoch.Compare(lane.Epoch) < 0 && !kept
		})
		return nil
	})
}
