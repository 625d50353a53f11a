// Package tail follows log files and turns their lines into events.
//
// A file is known by its identity and its content, never by its name alone, so
// its position follows it through a rename and into a copy. A poll looks at the
// open files; a scan, which is rarer unless a poll asks for one, matches the
// globs and works out what was rotated. These hold throughout:
//
//   - A position lies just after the last event of its file that was handed out,
//     so storing a batch's events and positions together loses and repeats nothing.
//   - Bytes become events only after the content before them has been checked.
//   - The generations of one log are read oldest first.
//
// Nothing is read ahead and no goroutine is started: not calling Read is the backpressure.
package tail

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/charset"
)

// Batch is what one or more calls of [Tailer.Read] produced. Its events and
// positions must be stored in one transaction.
type Batch struct {
	Events    []byte     // JSON texts, each followed by '\n' and holding no other CR or LF
	Count     int        // of events
	Positions []Position // those that changed, each key once; there may be some without any event
}

// Reset empties b and keeps its memory.
func (b *Batch) Reset() { b.Events, b.Count, b.Positions = b.Events[:0], 0, b.Positions[:0] }

// Empty reports whether there is nothing to store.
func (b *Batch) Empty() bool { return b.Count == 0 && len(b.Positions) == 0 }

// Stats counts what a Tailer has done since it was opened.
type Stats struct {
	Files, OpenFiles int64 // now
	Lines, Bytes     int64
	Events           int64
	CutLines         int64 // longer than MaxLineBytes
	SkippedLines     int64 // the same, under SkipLongLines
	InvalidLines     int64 // with bytes that are not text in the encoding, which became U+FFFD
	Truncations      int64 // files that started over in place
	LostFiles        int64 // gone while known to hold unread bytes
	LostBytes        int64 // at least this many
	Errors           int64 // files and directories that could not be read
}

// Tailer follows the files of one input. Only Stats may be called while
// another method runs.
type Tailer struct {
	cfg     Config
	globs   []glob
	charset charset.Charset
	codecs  map[string]*codec
	encoder encoder
	buf     []byte

	files      []*file // by Number
	byID       map[identity]*file
	opened     []*file
	lastNumber int64
	nextTurn   int               // in files
	changes    map[string][]byte // positions to store
	knownPaths []string          // the globs that have been scanned before

	clock              func() time.Time
	now                time.Time // as of the call that is running
	nextPoll, nextScan time.Time
	starting           bool // this is the first scan
	rescan             bool // a scan is needed before its time

	warned map[warning]time.Time
	err    error // under FailOnError
	counts Stats

	mu        sync.Mutex
	published Stats
}

// Open resumes from the stored positions; none means a first start. Whatever
// is written once it has returned will be read.
func Open(cfg Config, stored []Position) (*Tailer, error) { return open(cfg, stored, time.Now) }

func open(cfg Config, stored []Position, clock func() time.Time) (*Tailer, error) {
	t, err := newTailer(cfg)
	if err != nil {
		return nil, err
	}
	s, err := decode(stored)
	if err != nil {
		return nil, err
	}
	t.clock, t.now, t.knownPaths = clock, clock(), s.input.Paths
	for _, key := range s.damaged {
		t.cfg.Log.Warn("a stored file position is damaged, so its file is read again", "key", key)
		t.changes[key] = nil
	}
	for _, r := range s.files {
		f := &file{record: r, seen: r.Offset, stale: r.Gone == 0, looked: t.now, changed: t.now, moved: t.now}
		t.files, t.lastNumber = append(t.files, f), r.Number
		if r.ID != (identity{}) {
			t.byID[r.ID] = f
		}
	}
	t.starting = true
	t.scan()
	t.starting, t.knownPaths = false, nil
	for _, g := range t.globs {
		t.knownPaths = append(t.knownPaths, g.text)
	}
	if !slices.Equal(t.knownPaths, s.input.Paths) {
		t.changes[inputKey] = marshal(&inputRecord{positionVersion, t.knownPaths})
	}
	if t.err != nil {
		t.Close()
		return nil, t.err
	}
	t.publish()
	return t, nil
}

// Read appends the events that are ready to b, until b.Events holds limit
// bytes or just over, and does not wait for more. With a limit of 0 it reads
// nothing but still keeps track of rotations, which a caller that has no room
// should go on asking for. If b cannot be stored, keep it and try again, or
// open a new Tailer. After an error b is still valid.
func (t *Tailer) Read(b *Batch, limit int) error {
	t.now = t.clock()
	t.refresh()
	for idle := 0; idle < len(t.files) && len(b.Events) < limit; t.nextTurn++ {
		t.nextTurn %= len(t.files)
		if idle++; t.turn(b, limit, t.files[t.nextTurn]) {
			idle = 0
		}
	}
	t.save(b)
	t.publish()
	return t.err
}

// Wait returns when another Read is worthwhile, or when ctx ends. Call it
// after a Read that did not reach its limit.
func (t *Tailer) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(t.nextPoll.Sub(t.clock())):
	}
}

func (t *Tailer) publish() {
	t.counts.Files, t.counts.OpenFiles = 0, int64(len(t.opened))
	for _, f := range t.files {
		if f.Gone == 0 {
			t.counts.Files++
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.published = t.counts
}

// Stats returns the counters.
func (t *Tailer) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.published
}

// Close closes the files. What is not yet in an event is read again next time.
func (t *Tailer) Close() {
	for len(t.opened) > 0 {
		t.close(t.opened[0])
	}
}
