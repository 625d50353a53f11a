package tail

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// A file that matches as far as proofSize is taken for a copy whatever its
	// name. A shorter match may be only a banner that many files share.
	proofSize = 4096
	// copyLead is how long before a file's last write its copy may have been made.
	copyLead = time.Minute
	// maxArchives bounds the subdirectories that are searched for a rotated file.
	maxArchives = 16

	separators = "._-"
)

// serial is the number or date that rotation adds to a name.
var (
	serial      = regexp.MustCompile(`^[._-]\d[\d._:T-]*$`)
	endInSerial = regexp.MustCompile(`[._-]\d[\d._:T-]*$`)
)

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// akin reports whether other's name could come from rotating log: app.log.1,
// app.log.old and app-2026.log from app.log.
func akin(log, other string) bool {
	rest, ok := strings.CutPrefix(filepath.Base(other), stem(log))
	return ok && rest != "" && strings.Contains(separators, rest[:1])
}

// numbered reports whether other is log with a serial: after its extension,
// or with inner, before it.
func numbered(log, other string, inner bool) bool {
	prefix, suffix := filepath.Base(log), ""
	if inner {
		prefix, suffix = stem(log), filepath.Ext(log)
	}
	rest, hasPrefix := strings.CutPrefix(filepath.Base(other), prefix)
	rest, hasSuffix := strings.CutSuffix(rest, suffix)
	return hasPrefix && hasSuffix && serial.MatchString(rest)
}

// familyOf returns the log that path is a numbered generation of, or path.
func (s *scan) familyOf(path string) string {
	if last := path[len(path)-1]; last < '0' || last > '9' {
		return path
	}
	if log := endInSerial.ReplaceAllString(path, ""); s.names[log] || s.latest[log] != nil {
		return log
	}
	return path
}

// around returns the files where rotation may have put f: beside it, or one directory down.
func (s *scan) around(f *file) []entry {
	var files []entry
	archives := 0
	for _, e := range s.list(filepath.Dir(f.Target)) {
		if e.regular {
			files = append(files, e)
		} else if archives++; e.dir && archives <= maxArchives {
			files = append(files, s.list(e.path)...)
		}
	}
	return files
}

// strangers returns the files around f that are not followed.
func (s *scan) strangers(f *file) []entry {
	return slices.DeleteFunc(s.around(f), func(e entry) bool { return !e.regular || e.size == 0 || s.knows(e) })
}

// knows reports whether e is a file that has been read. One that was let go of
// may have been overwritten since.
func (s *scan) knows(e entry) bool {
	f := s.byID[e.id]
	if f == nil || f.Gone == 0 || e.modified == f.modified {
		return f != nil
	}
	h, err := openAs(e.path, e.id)
	if err != nil {
		return true
	}
	defer closeFile(h)
	if _, same, err := f.heldBy(h); same || err != nil {
		return true
	}
	s.identify(f, identity{})
	return false
}

// moveToCopy goes on with f in another file that has its content, if there is one.
func (s *scan) moveToCopy(f *file, truncated bool) bool {
	proof := f.Offset >= proofSize
	if !proof && !truncated {
		return false
	}
	candidates := s.strangers(f)
	for id, e := range s.matches {
		if s.byID[id] == nil && e.size > 0 && filepath.Dir(e.path) != filepath.Dir(f.Target) {
			candidates = append(candidates, e)
		}
	}
	// The likeliest is the first to be made after the last write that was seen.
	distance := func(e entry) time.Duration {
		if e.modified < f.Written {
			return 1<<62 + time.Duration(f.Written-e.modified)
		}
		return time.Duration(e.modified - f.Written)
	}
	slices.SortFunc(candidates, func(a, b entry) int { return cmp.Compare(distance(a), distance(b)) })
	var shorter []entry
	for _, e := range candidates {
		likely := truncated && akin(f.Target, e.path) && e.modified >= f.Written-int64(copyLead)
		if likely {
			// It may have been listed before it was complete.
			now, err := statPath(e.path)
			if err != nil || now.id != e.id {
				s.postpone(f)
				return false
			}
			e = now
		}
		reusedInode := e.id.Inode == f.ID.Inode && e.id.Birth != f.ID.Birth
		if e.size < f.Offset || e.size < int64(len(f.Head)) {
			if likely {
				shorter = append(shorter, e)
			}
		} else if (likely || proof && !reusedInode) && s.tryCopy(f, e, f.record) {
			return true
		}
	}
	// Lines that were written between the copy and the truncation may have been
	// read, and then the copy ends before the offset.
	for _, e := range shorter {
		if s.isPostponed(e) {
			break
		}
		part := f.record
		part.Head = part.Head[:min(int64(len(part.Head)), e.size)]
		part.Offset = min(part.Offset, e.size)
		if s.tryCopy(f, e, part) {
			return true
		}
	}
	return false
}

// tryCopy moves f to e if that holds r, which is f or the first part of it.
func (s *scan) tryCopy(f *file, e entry, r record) bool {
	h, err := openAs(e.path, e.id)
	if errors.Is(err, errMoved) {
		s.postpone(f)
	}
	if err != nil {
		return false
	}
	defer closeFile(h)
	if r.Offset < f.Offset {
		if r.Sum, err = sumBefore(h, r.Offset); err != nil {
			return false
		}
	}
	head, ok, err := r.heldBy(h)
	if !ok || err != nil {
		return false
	}
	s.close(f)
	f.record = r
	f.Head, f.Size, f.modified, f.seen = head, e.size, e.modified, f.Offset
	f.stale, f.missed, f.pending, f.held = false, false, pending{}, nil
	s.identify(f, e.id)
	if match, ok := s.matches[e.id]; ok {
		e.path = match.path
	}
	_, f.matched = s.matches[e.id]
	s.move(f, e.path)
	if err := s.open(f); err != nil {
		s.setAside(f, err)
	}
	return true
}

// addMissed adds the generations that were written after before and rotated
// away unseen. live is the one after them, if there is one. It reports whether
// it is done; if not, the next scan tries again.
func (s *scan) addMissed(before, live *file) bool {
	if !s.steady(before) {
		return false
	}
	// If live has been rotated in its turn, some of those listed are newer.
	if live != nil && !live.inPlace() {
		s.postpone(before)
		return false
	}
	inner := numbered(before.Target, before.Path, true)
	missed := slices.DeleteFunc(s.strangers(before), func(e entry) bool {
		later := s.emptied[e.id] == before || numbered(before.Target, e.path, inner) && e.modified > before.Written
		return !later || live != nil && e.id == live.ID
	})
	slices.SortFunc(missed, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.modified, b.modified), cmp.Compare(a.id.Birth, b.id.Birth), cmp.Compare(b.path, a.path))
	})
	for _, e := range missed {
		// A rotated file is older than its successor; only a copy is younger.
		if live != nil && e.id.Birth >= live.ID.Birth && s.copies(e, live) {
			if !live.stale {
				continue
			}
			s.postpone(before)
			return false
		}
		if f := s.start(e, false); f != nil {
			f.Name, f.Target, f.Family = before.Name, before.Target, before.Family
			s.add(f)
		} else if s.rescan {
			s.postpone(before)
			return false
		}
	}
	return true
}

// mayBeCopy reports whether a new file looks like the first half of a
// copytruncate: it is young, is named after a log, and holds only what that
// does. Reading it now would send those lines twice.
func (s *scan) mayBeCopy(e entry) bool {
	if e.size > 0 && s.now.Sub(time.Unix(0, max(e.modified, e.id.Birth))) > s.cfg.RotateWait {
		return false
	}
	for i := len(filepath.Dir(e.path)) + 2; i < len(e.path); i++ {
		if !strings.Contains(separators, e.path[i:i+1]) {
			continue
		}
		for _, name := range []string{e.path[:i], e.path[:i] + filepath.Ext(e.path)} {
			if log := s.latest[name]; log != nil && !log.rotated() && log.Gone == 0 && s.copies(e, log) {
				return true
			}
		}
	}
	return false
}

// copies reports whether e holds the first part of log, or may have before one
// of them changed just now.
func (s *scan) copies(e entry, log *file) bool {
	if err := s.open(log); err != nil {
		return errors.Is(err, errMoved)
	}
	h, err := openAs(e.path, e.id)
	if err != nil {
		return false
	}
	defer closeFile(h)
	part := record{cursor: cursor{Offset: e.size}}
	if part.Sum, err = sumBefore(h, e.size); err != nil {
		return false
	}
	if part.Head, err = readHead(h); err != nil {
		return false
	}
	head, same, _ := part.heldBy(log.handle)
	if _, intact, _ := log.heldBy(log.handle); !intact || len(log.Head) == 0 && !bytes.Equal(head, log.Head) {
		log.stale, s.rescan = true, true
		return true
	}
	return same
}
