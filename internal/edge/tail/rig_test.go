package tail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// rig is a directory of logs, a Tailer on it, and a store for its positions.
// Time passes only when a test says so.
type rig struct {
	t      *testing.T
	dir    string
	cfg    Config
	now    time.Time
	tailer *Tailer
	store  map[string][]byte
	log    bytes.Buffer
}

// logged is one line of an event.
type logged struct {
	Index   int             `json:"_index"`
	File    string          `json:"_file"`
	Line    int64           `json:"_line"`
	Offset  int64           `json:"_offset"`
	Payload json.RawMessage `json:"payload"`
}

// text is the payload: a string as it reads, anything else as JSON.
func (l logged) text() string {
	text := string(l.Payload)
	_ = json.Unmarshal(l.Payload, &text)
	return text
}

func newRig(t *testing.T, cfg Config, paths ...string) *rig {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	r := &rig{t: t, dir: dir, cfg: cfg, now: time.Now(), store: map[string][]byte{}}
	r.must(err)
	for _, p := range paths {
		r.cfg.Paths = append(r.cfg.Paths, r.path(p))
	}
	r.cfg.Log = slog.New(slog.NewTextHandler(&r.log, nil))
	t.Cleanup(r.stop)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	r.must(err)
	_, err = f.WriteString(text)
	r.must(err)
	r.must(f.Close())
}

// tick waits for the file system's clock, which is coarse, to move on.
func (r *rig) tick() {
	probe := filepath.Join(filepath.Dir(r.dir), "tick")
	stamp := func() int64 {
		r.must(os.WriteFile(probe, []byte("."), 0o644))
		e, err := statPath(probe)
		r.must(err)
		return e.modified
	}
	for first := stamp(); stamp() == first; {
		time.Sleep(time.Millisecond)
	}
}

func (r *rig) rename(from, to string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(to)), 0o755))
	r.must(os.Rename(r.path(from), r.path(to)))
	r.tick()
}

func (r *rig) copy(from, to string) {
	r.tick()
	data, err := os.ReadFile(r.path(from))
	r.must(err)
	r.must(os.WriteFile(r.path(to), data, 0o644))
	r.tick()
}

func (r *rig) truncate(name string) { r.must(os.Truncate(r.path(name), 0)) }
func (r *rig) remove(name string)   { r.must(os.RemoveAll(r.path(name))) }

// shift makes room for a new log.1, as logrotate does.
func (r *rig) shift(log string) {
	generation := func(n int) string { return r.path(fmt.Sprint(log, ".", n)) }
	n := 1
	for ; ; n++ {
		if _, err := os.Stat(generation(n)); err != nil {
			break
		}
	}
	for ; n > 1; n-- {
		r.must(os.Rename(generation(n-1), generation(n)))
	}
}

func (r *rig) rotate(log string) {
	r.shift(log)
	r.rename(log, log+".1")
}

func (r *rig) copyTruncate(log string) {
	r.shift(log)
	r.copy(log, log+".1")
	r.truncate(log)
}

func (r *rig) stored() []Position {
	var stored []Position
	for key, value := range r.store {
		stored = append(stored, Position{key, value})
	}
	return stored
}

// start opens a Tailer, in the place of any other, and stores what it finds.
func (r *rig) start() {
	r.t.Helper()
	r.stop()
	var err error
	r.tailer, err = open(r.cfg, r.stored(), func() time.Time { return r.now })
	r.must(err)
	r.read(0)
}

func (r *rig) stop() {
	if r.tailer != nil {
		r.tailer.Close()
		r.tailer = nil
	}
}

// read makes and stores one batch.
func (r *rig) read(limit int) Batch {
	r.t.Helper()
	var b Batch
	r.must(r.tailer.Read(&b, limit))
	for _, p := range b.Positions {
		if r.store[p.Key] = p.Value; p.Value == nil {
			delete(r.store, p.Key)
		}
	}
	return b
}

func (r *rig) parse(b Batch) (events [][]logged) {
	r.t.Helper()
	for text := range bytes.Lines(b.Events) {
		event := make([]logged, 1)
		if text[0] == '[' {
			r.must(json.Unmarshal(text, &event))
		} else {
			r.must(json.Unmarshal(text, &event[0]))
		}
		events = append(events, event)
	}
	if len(events) != b.Count {
		r.t.Fatalf("%d events are counted as %d", len(events), b.Count)
	}
	return events
}

// pass lets time go by with a poll now and then, and returns the events.
func (r *rig) pass(d time.Duration, limit int) (events [][]logged) {
	r.t.Helper()
	for end := r.now.Add(d); r.now.Before(end); {
		r.now = r.now.Add(max(d/30, 200*time.Millisecond))
		for more := true; more; {
			b := r.read(limit)
			events, more = append(events, r.parse(b)...), b.Count > 0
		}
	}
	return events
}

// texts gives each event as its lines joined by |.
func texts(events [][]logged) (all []string) {
	for _, event := range events {
		var lines []string
		for _, l := range event {
			lines = append(lines, l.text())
		}
		all = append(all, strings.Join(lines, "|"))
	}
	return all
}

// aScan is long enough for a scan, and too short for a partial line.
const aScan = 6 * time.Second

func (r *rig) expectIn(d time.Duration, want ...string) {
	r.t.Helper()
	if got := texts(r.pass(d, 1<<20)); !slices.Equal(got, want) {
		r.t.Fatalf("events (-want +got):\n%s\n%s", cmp.Diff(want, got), &r.log)
	}
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	r.expectIn(aScan, want...)
}

func (r *rig) expectSorted(want ...string) {
	r.t.Helper()
	got := texts(r.pass(aScan, 1<<20))
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		r.t.Fatalf("events (-want +got):\n%s\n%s", diff, &r.log)
	}
}

// expectNoMore checks that neither time nor a restart brings anything again.
func (r *rig) expectNoMore() {
	r.t.Helper()
	r.expectIn(time.Minute)
	r.start()
	r.expectIn(time.Minute)
}

func (r *rig) expectLog(part string) {
	r.t.Helper()
	if !strings.Contains(r.log.String(), part) {
		r.t.Errorf("the log lacks %q:\n%s", part, &r.log)
	}
}

// numberedLines returns lines from..to, and them as a file's text.
func numberedLines(prefix string, from, to int) (lines []string, text string) {
	for n := from; n <= to; n++ {
		lines = append(lines, fmt.Sprintf("%s %06d", prefix, n))
	}
	return lines, strings.Join(lines, "\n") + "\n"
}

var fromBeginning = Config{FromBeginning: true}
