package tail

import (
	"errors"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// A file that has been silent for quietAfter is looked at every quietPoll.
	quietAfter = 5 * time.Second
	quietPoll  = time.Second
	// deletedWait is RotateWait for a deleted file, whose space is freed only when it is closed.
	deletedWait = 3 * time.Second
	// warnEvery spaces out the same warning about the same file.
	warnEvery = time.Hour
)

// refresh looks at the files, and for new ones, as far as that is due.
func (t *Tailer) refresh() {
	if t.now.Before(t.nextPoll) {
		return
	}
	t.nextPoll = t.now.Add(min(t.cfg.PollInterval, t.cfg.ScanInterval))
	if t.poll(); t.rescan || !t.now.Before(t.nextScan) {
		t.scan()
		t.poll()
	}
	t.tidy()
}

// poll looks at the files that are likely to change, newest first. The closed
// ones are left to the scan.
func (t *Tailer) poll() {
	for _, f := range slices.Backward(t.files) {
		justRotated := f.rotated() && t.now.Sub(f.moved) < t.cfg.RotateWait
		quiet := !f.rotated() && f.silence() >= quietAfter && t.now.Sub(f.looked) < quietPoll
		if f.Gone != 0 || f.stale || f.failed || quiet || f.handle == nil && !justRotated && !f.pending.any() {
			continue
		}
		e, err := f.stat()
		intact := err == nil && e.id == f.ID
		if intact {
			intact, err = t.observe(f, e)
		}
		if !intact {
			t.setAside(f, err)
		} else if justRotated && f.next == nil {
			// Its successor should not have to wait for the next scan.
			if e, err := statPath(f.Name); err == nil && e.regular && t.byID[e.id] == nil && !t.troubled(f.Name) {
				t.rescan = true
			}
		}
	}
}

func (f *file) stat() (entry, error) {
	if f.Path == "" && f.handle != nil {
		return statFile(f.handle)
	}
	return statPath(f.Path)
}

// finished reports whether f, which Paths no longer match, has been silent for
// long enough to let go of it.
func (t *Tailer) finished(f *file) bool {
	return !f.matched && (f.silence() >= t.cfg.RotateWait || f.deleted && f.silence() >= deletedWait)
}

// tidy closes the files that are read and silent.
func (t *Tailer) tidy() {
	ended := false
	for _, f := range t.files {
		switch {
		case f.Gone != 0 || f.stale || f.unread() || f.pending.any():
		case t.finished(f) && f.deleted:
			t.forget(f)
			ended = true
		case t.finished(f):
			t.end(f)
			ended = true
		case f.matched && f.silence() >= t.cfg.CloseInactive:
			t.close(f)
		}
	}
	if ended {
		t.relink()
	}
}

// end stops following f, and keeps its position in case it comes back.
func (t *Tailer) end(f *file) {
	t.close(f)
	if f.held == nil {
		f.pending = pending{}
	}
	f.Gone, f.seen, f.stale, f.missed, f.dirty = t.now.Unix(), f.Offset, false, false, true
}

// forget drops f and its position; relink must follow.
func (t *Tailer) forget(f *file) {
	t.close(f)
	if t.byID[f.ID] == f {
		delete(t.byID, f.ID)
	}
	f.forgotten, t.changes[f.key()] = true, nil
}

// identify gives f another identity, or with the zero value, none.
func (t *Tailer) identify(f *file, id identity) {
	delete(t.byID, f.ID)
	if f.ID, f.dirty = id, true; id != (identity{}) {
		t.byID[id] = f
	}
}

// relink removes the forgotten files, and chains the generations of each log.
func (t *Tailer) relink() {
	t.files = slices.DeleteFunc(t.files, func(f *file) bool { return f.forgotten })
	newest := make(map[string]*file, len(t.files))
	for _, f := range t.files {
		f.prev, f.next = nil, nil
		if f.Gone != 0 && !f.pending.any() {
			continue
		}
		if f.prev = newest[f.Family]; f.prev != nil {
			f.prev.next = f
		}
		newest[f.Family] = f
	}
}

// setAside stops reading f until a scan has looked at it. That is soon if f has
// only moved or changed, which a nil err also means.
func (t *Tailer) setAside(f *file, err error) {
	f.stale = true
	if err == nil || absent(err) || errors.Is(err, errMoved) {
		t.rescan = true
		return
	}
	f.failed = true
	t.report(f.Path, err)
}

// report deals with a file or directory that cannot be read.
func (t *Tailer) report(path string, err error) {
	const fix = "let the agent's user read it, or narrow input.paths"
	t.counts.Errors++
	if !t.cfg.FailOnError {
		t.warn(path, diag.LogUnreadable.Warnf("%w", err).Fix(fix))
	} else if t.err == nil {
		t.err = diag.LogUnreadable.Errorf("%w", err).Fix(fix + ", or set input.on-error to skip")
	}
}

type warning struct {
	path string
	code *diag.Code
}

func (t *Tailer) warn(path string, e *diag.Error) {
	key := warning{path, e.Code}
	if _, ok := t.warned[key]; !ok {
		t.warned[key] = t.now
		diag.Log(t.cfg.Log, e)
	}
}

// troubled reports whether path could not be read lately.
func (t *Tailer) troubled(path string) bool {
	_, ok := t.warned[warning{path, diag.LogUnreadable}]
	return ok
}
