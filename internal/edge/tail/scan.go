package tail

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
)

// A position is kept for a while after its file has gone, in case it comes
// back; for longer if its whole directory has, as when a disk is not mounted.
const (
	keepGone      = time.Hour
	keepUnmounted = 7 * 24 * time.Hour
)

// scan is one search for files. It first finds the known ones again, so that
// what remains is truly new.
type scan struct {
	*Tailer
	matches   map[identity]entry
	names     map[string]bool    // their paths
	skipOld   map[identity]bool  // matches whose present lines are not wanted
	dirs      map[string]listing // listed so far
	latest    map[string]*file   // the newest generation of each Name
	emptied   map[identity]*file // files that started over, and the generation that they held
	postponed []*file            // whose logs are being rotated at this moment
	left      map[string]bool    // the Names that are rotated, and may have generations to find
}

func (t *Tailer) scan() {
	t.rescan, t.nextScan = false, t.now.Add(t.cfg.ScanInterval)
	s := scan{
		Tailer: t, matches: make(map[identity]entry, len(t.files)), skipOld: map[identity]bool{},
		dirs: map[string]listing{}, emptied: map[identity]*file{},
		left: map[string]bool{}, names: map[string]bool{}, latest: make(map[string]*file, len(t.files)),
	}
	s.match()
	for _, f := range t.files {
		s.find(f)
		recent := f.Gone == 0 || s.starting || s.now.Sub(f.moved) < s.cfg.RotateWait
		if s.latest[f.Name] = f; f.vacated() && recent && f.next == nil {
			s.left[f.Name] = true
		}
	}
	s.addNew()
	t.relink()
	maps.DeleteFunc(t.warned, func(_ warning, at time.Time) bool { return t.now.Sub(at) > warnEvery })
}

func (s *scan) match() {
	for _, g := range s.globs {
		found, skipOld := false, !s.cfg.FromBeginning && !slices.Contains(s.knownPaths, g.text)
		g.walk(func(e entry) {
			found = true
			// Of several names for one file, the one in use stays.
			_, again := s.matches[e.id]
			if f := s.byID[e.id]; !again || f != nil && f.Path == e.path {
				s.matches[e.id] = e
			}
			if skipOld && !again {
				s.skipOld[e.id] = true
			}
		}, s.report)
		if !found && s.starting {
			diag.Log(s.cfg.Log, diag.LogNotFound.Warnf("%s matches no file yet", g.text))
		}
	}
}

func (s *scan) wants(name string) bool {
	return slices.ContainsFunc(s.globs, func(g glob) bool { return g.covers(name) })
}

// find brings what is known of f up to date.
func (s *scan) find(f *file) {
	e, matched := s.matches[f.ID]
	f.failed = false
	if f.Gone != 0 {
		if !matched {
			s.expire(f)
			return
		}
		f.Gone, f.stale, f.dirty = 0, true, true
	}
	if f.matched = matched; !matched {
		var ok bool
		if e, ok = s.findUnmatched(f); !ok {
			return
		}
	}
	f.missed = false
	live, path := !f.rotated(), f.Path
	s.move(f, e.path)
	intact, err := false, error(nil)
	if !live || !f.filled(e) {
		intact, err = s.observe(f, e)
	}
	switch {
	case err != nil:
		s.setAside(f, err)
	case !intact && !s.truncated(f, live && !numbered(f.Family, f.Name, false)):
		f.Path, f.stale = path, true
	}
}

// findUnmatched looks for a file that Paths no longer match. If it returns
// false, f has been dealt with.
func (s *scan) findUnmatched(f *file) (entry, bool) {
	if s.starting && !s.wants(f.Name) {
		s.end(f)
		return entry{}, false
	}
	e, err := statPath(f.Path)
	if err == nil && e.id == f.ID {
		return e, true
	} else if err != nil && !absent(err) && f.handle == nil {
		s.setAside(f, err)
		return entry{}, false
	}
	if f.Path != "" || f.handle == nil {
		for _, e := range s.around(f) {
			if e.id == f.ID {
				return e, true
			}
		}
		if s.moveToCopy(f, false) {
			return entry{}, false
		}
	}
	switch {
	case f.handle != nil:
		if e, err = statFile(f.handle); err == nil {
			return e, true
		}
		s.lose(f, "became unreadable")
	case !f.missed || !s.steady(f):
		f.missed, f.stale, s.rescan = true, true, true
	default:
		s.lose(f, "disappeared")
	}
	return entry{}, false
}

// move notes where f is now.
func (s *scan) move(f *file, path string) {
	if path == f.Path {
		return
	}
	if !f.rotated() {
		s.left[f.Name] = true
	}
	f.Path, f.moved, f.changed, f.dirty = path, s.now, s.now, true
	if f.matched && !akin(f.Name, path) && !akin(f.Target, path) && resolve(path) != f.Target {
		f.Name, f.Target = path, resolve(path) // renamed for good, not rotated
	}
}

// truncated deals with a file whose content has been replaced. Unless it was
// live, it is an old copy that a newer one has overwritten, which is no news. It
// returns false to leave that to the next scan.
func (s *scan) truncated(f *file, live bool) bool {
	if s.close(f); live {
		s.emptied[f.ID] = f
	}
	if len(f.Head) == 0 {
		s.end(f)
		s.identify(f, identity{})
		return true
	}
	postponed := len(s.postponed)
	copied := s.steady(f) && s.moveToCopy(f, live)
	if !copied && (len(s.postponed) > postponed || !s.steady(f)) {
		return false
	}
	if live {
		s.counts.Truncations++
		s.cfg.Log.Info("a file was truncated or rewritten, and is read from its start", "file", f.Name)
	}
	if !copied {
		s.lose(f, "was truncated")
		s.identify(f, identity{})
	}
	return true
}

// lose ends a file that cannot be read any further.
func (s *scan) lose(f *file, how string) {
	read := f.Offset
	if f.held != nil {
		read += int64(len(f.held) - f.window())
	}
	if lost := f.Size - read; lost > 0 {
		s.counts.LostFiles++
		s.counts.LostBytes += lost
		diag.Log(s.cfg.Log, diag.LogLost.Warnf("%s %s with at least %d bytes unread", f.Name, how, lost))
	}
	f.matched = false
	s.move(f, "")
	s.end(f)
}

// expire forgets a file that has been gone for long.
func (s *scan) expire(f *file) {
	gone := s.now.Sub(time.Unix(f.Gone, 0))
	if !f.pending.any() && (gone > keepUnmounted || gone > keepGone && len(s.list(filepath.Dir(f.Target))) > 0) {
		s.forget(f)
	}
}

// addNew starts on the matches that no known file accounts for, oldest first.
func (s *scan) addNew() {
	var fresh []entry
	for id, e := range s.matches {
		if s.byID[id] == nil {
			fresh = append(fresh, e)
		}
	}
	if len(fresh)+len(s.left) == 0 {
		return
	}
	for _, e := range s.matches {
		s.names[e.path] = true
	}
	// Generations that came and went unseen go before the one that is there now.
	for _, e := range fresh {
		if log := s.familyOf(e.path); log != e.path {
			s.left[log] = true
		}
	}
	for name := range s.left {
		if f := s.latest[name]; f != nil && f.vacated() && !s.names[name] && s.wants(name) {
			s.addMissed(f, nil)
		}
	}
	slices.SortFunc(fresh, func(a, b entry) int {
		// Where two are of one age, app.log.2 is older than app.log.1 and app.log.
		return cmp.Or(cmp.Compare(a.modified, b.modified), cmp.Compare(s.familyOf(a.path), s.familyOf(b.path)), cmp.Compare(b.path, a.path))
	})
	fresh = slices.DeleteFunc(fresh, func(e entry) bool {
		before := s.latest[e.path]
		if before == nil || s.familyOf(e.path) != e.path {
			return false
		}
		if s.byID[e.id] == nil && !s.isPostponed(e) && !s.mayBeCopy(e) {
			s.addSuccessor(before, e)
		}
		return true
	})
	for _, e := range fresh {
		if log := s.latest[s.familyOf(e.path)]; log != nil && !log.rotated() && log.Gone == 0 && s.byID[e.id] == nil && !log.inPlace() {
			s.postpone(log)
		}
		if s.byID[e.id] != nil || !s.skipOld[e.id] && (s.isPostponed(e) || s.mayBeCopy(e)) {
			continue
		}
		if f := s.start(e, s.skipOld[e.id]); f != nil {
			f.Family = s.familyOf(e.path)
			s.add(f)
		}
	}
}

// addSuccessor starts on the file that has taken the name of another.
func (s *scan) addSuccessor(before *file, e entry) {
	switch f := s.start(e, false); {
	case f == nil && s.rescan:
		s.postpone(before)
	case f == nil:
	case s.addMissed(before, f):
		f.Family = before.Family
		s.add(f)
		if before.ID == (identity{}) && !before.pending.any() {
			s.forget(before)
		}
	default:
		s.close(f)
	}
}

// start opens a new file, or returns nil to leave it to a later scan.
func (s *scan) start(e entry, atEnd bool) *file {
	_, matched := s.matches[e.id]
	f := &file{
		record:   record{Version: positionVersion, Name: e.path, Target: resolve(e.path), Path: e.path, ID: e.id, Size: e.size, Written: e.modified},
		modified: e.modified, looked: s.now, changed: s.now, moved: s.now, matched: matched,
	}
	err := s.open(f)
	if err == nil {
		f.Head, err = readHead(f.handle)
	}
	if err == nil && atEnd {
		err = s.skipToEnd(f)
	}
	if err == nil {
		f.Sum, err = sumBefore(f.handle, f.Offset)
	}
	if err == nil {
		return f
	}
	if s.close(f); errors.Is(err, errMoved) {
		s.rescan = true
	} else {
		s.report(e.path, err)
	}
	return nil
}

// skipToEnd moves f past its whole lines. One that is being written is kept.
func (s *scan) skipToEnd(f *file) error {
	c, _ := s.codecOf(f)
	start := max(f.Size-turnSize, 0) &^ int64(len(c.lf)-1)
	s.buf = slices.Grow(s.buf[:0], int(f.Size-start))
	end, err := readAt(f.handle, s.buf[:f.Size-start], start)
	last := c.lastLine(end)
	if f.Offset = start + int64(last); last == 0 && start > 0 {
		f.Seam = inLongLine
	}
	f.seen = f.Offset
	return err
}

func (s *scan) add(f *file) {
	s.lastNumber++
	f.Number, f.dirty = s.lastNumber, true
	s.files, s.byID[f.ID], s.latest[f.Name] = append(s.files, f), f, f
	s.cfg.Log.Debug("following a file", "file", f.Path, "offset", f.Offset)
}

func resolve(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}
