// Package tail follows log files and turns their lines into events.
package tail

import (
	"context"
	"errors"
	"time"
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

// Position is a piece of a Tailer's state, to be stored by its key.
type Position struct {
	Key   string
	Value []byte // opaque and versioned; nil removes the key
}

// FileStatus says how far a file has been read.
type FileStatus struct {
	Path   string // where the file was last seen
	Offset int64  // of the first byte that is in no event yet
	Line   int64  // lines read
	Lag    int64  // bytes after Offset
	Gone   bool   // the file is no longer at Path
}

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

// Status describes the files of stored positions, sorted by path. It looks at
// the files themselves, and needs no running Tailer.
func Status(stored []Position) ([]FileStatus, error) { return nil, nil }

// Check reports the first setting that [Open] would refuse.
func (c Config) Check() error { return nil }

// Match returns the files that Paths match now.
func (c Config) Match() ([]string, error) { return nil, nil }

// Tailer follows the files of one input. Only Stats may be called while
// another method runs.
type Tailer struct{ cfg Config }

// Open resumes from the stored positions; none means a first start.
func Open(cfg Config, stored []Position) (*Tailer, error) {
	return &Tailer{cfg.withDefaults()}, nil
}

// Read appends the events that are ready to b, until b.Events holds limit
// bytes or just over, and does not wait for more. With a limit of 0 it reads
// nothing but still keeps track of rotations, which a caller that has no room
// should go on asking for. If b cannot be stored, keep it and try again, or
// open a new Tailer. After an error b is still valid.
func (t *Tailer) Read(b *Batch, limit int) error { return errors.New("unfinished") }

// Wait returns when another Read is worthwhile, or when ctx ends. Call it
// after a Read that did not reach its limit.
func (t *Tailer) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(t.cfg.PollInterval):
	}
}

// Stats returns the counters.
func (t *Tailer) Stats() Stats { return Stats{} }

// Close closes the files. What is not yet in an event is read again next time.
func (t *Tailer) Close() {}
