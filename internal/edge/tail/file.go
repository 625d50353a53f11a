package tail

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A file is known to be the one that was read by its first headSize bytes and
// by the windowSize bytes before its offset.
const (
	headSize   = 256
	windowSize = 1024
)

// errMoved says that a path no longer leads to the file that was expected there.
var errMoved = errors.New("the file has moved")

// file is one generation of a log: its content from the first byte until it is
// rotated. Truncating a file in place starts another, and this one moves to the copy.
type file struct {
	record
	dirty bool // record is not stored yet

	handle     *os.File // nil while closed
	prev, next *file    // in its family

	modified int64     // its modification time at the last look
	looked   time.Time // when that was
	changed  time.Time // when a look last showed a change
	moved    time.Time // when it was seen to have left Name

	seen    int64   // bytes before this are in events, or are an unfinished one
	held    []byte  // the window and the unfinished event, should they vanish from the file
	pending pending // what that event lacks

	matched   bool // Paths match it
	deleted   bool
	stale     bool // it is not read until a scan has found it again
	missed    bool // by the last scan, which may have raced with a rename
	failed    bool // it is not read until the next scan
	forgotten bool
}

func (f *file) rotated() bool { return f.Path != f.Name }

// vacated reports whether f's name now belongs to a later generation, or to none.
func (f *file) vacated() bool { return f.rotated() || f.ID == identity{} }

func (f *file) unread() bool { return f.Gone == 0 && f.seen < f.Size }

// inPlace reports whether f is still where it was last seen.
func (f *file) inPlace() bool {
	e, err := statPath(f.Path)
	return err == nil && e.id == f.ID
}

// silence is how long f is known not to have changed.
func (f *file) silence() time.Duration { return f.looked.Sub(f.changed) }

// window returns how many bytes before the offset Sum covers.
func (r *record) window() int { return int(min(r.Offset, windowSize)) }

// readAt fills buf as far as the file goes.
func readAt(h *os.File, buf []byte, offset int64) ([]byte, error) {
	n, err := h.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}

// sumBefore returns the sum of the window before an offset.
func sumBefore(h *os.File, offset int64) (uint64, error) {
	var buf [windowSize]byte
	n := min(offset, windowSize)
	window, err := readAt(h, buf[:n], offset-n)
	return xxhash.Sum64(window), err
}

func readHead(h *os.File) ([]byte, error) { return readAt(h, make([]byte, headSize), 0) }

// heldBy reports whether h has the content that r was read from, and returns h's head.
func (r *record) heldBy(h *os.File) (head []byte, ok bool, err error) {
	sum, err := sumBefore(h, r.Offset)
	if err != nil {
		return nil, false, err
	}
	head, err = readHead(h)
	return head, sum == r.Sum && bytes.HasPrefix(head, r.Head), err
}

// openAs opens path if it still leads to the file id.
func openAs(path string, id identity) (*os.File, error) {
	h, err := openFile(path)
	if absent(err) {
		return nil, errMoved
	} else if err != nil {
		return nil, err
	}
	e, err := statFile(h)
	if err == nil && e.id != id {
		err = errMoved
	}
	if err != nil {
		closeFile(h)
		return nil, err
	}
	return h, nil
}

// closeFile closes a file that was only read, which cannot lose anything.
func closeFile(h *os.File) { _ = h.Close() }

// open makes sure that f is open, closing another file if it must. One that
// has no name any more is never closed for that, since it would be lost.
func (t *Tailer) open(f *file) (err error) {
	if f.handle != nil {
		return nil
	}
	if len(t.opened) >= t.cfg.MaxOpenFiles {
		var idlest *file
		for _, o := range t.opened {
			if o.Path != "" && (idlest == nil || o.idlerThan(idlest)) {
				idlest = o
			}
		}
		if idlest != nil {
			t.close(idlest)
		} else if len(t.opened) > t.cfg.MaxOpenFiles {
			return &fs.PathError{Op: "open", Path: f.Path, Err: errors.New("too many deleted files are still being read")}
		}
	}
	if f.handle, err = openAs(f.Path, f.ID); err == nil {
		t.opened = append(t.opened, f)
	}
	return err
}

func (f *file) idlerThan(other *file) bool {
	if f.unread() != other.unread() {
		return other.unread()
	}
	return f.modified < other.modified
}

func (t *Tailer) close(f *file) {
	if f.handle != nil {
		closeFile(f.handle)
		f.handle = nil
		t.opened = slices.DeleteFunc(t.opened, func(o *file) bool { return o == f })
	}
}

// filled reports whether f was empty and has been written since. With no
// content to be known by, it may also have been copied and truncated, which
// only a scan can find out.
func (f *file) filled(e entry) bool {
	return len(f.Head) == 0 && (e.size > 0 || e.modified != f.Written)
}

// observe takes in a look at f, and reports whether f still has its content.
func (t *Tailer) observe(f *file, e entry) (intact bool, err error) {
	f.looked, f.deleted = t.now, e.deleted
	if e.size == f.Size && e.modified == f.modified && !f.stale {
		return true, nil
	}
	if !f.rotated() && f.filled(e) {
		return false, nil
	}
	if err := t.open(f); err != nil {
		return false, err
	}
	head, intact, err := f.heldBy(f.handle)
	if !intact || err != nil {
		return false, err
	}
	// What was written after the look may belong to a later generation.
	head = head[:min(int64(len(head)), max(e.size, int64(len(f.Head))))]
	if e.size != f.Size || len(head) != len(f.Head) {
		f.dirty = true
	}
	if e.size <= f.seen {
		f.seen = f.Offset // an unfinished event may have been rewritten
	}
	if !f.rotated() {
		f.Written = e.modified
	}
	f.Head, f.Size, f.modified, f.changed, f.stale = head, e.size, e.modified, t.now, false
	return true, nil
}
