package tail

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

// clockStep is more than the step of a file system's clock, within which a
// change need not show in a modification time.
const clockStep = 50 * time.Millisecond

// listing is what a directory held, not all at one instant.
type listing struct {
	entries  []entry
	modified int64 // the directory's time beforehand; 0 if too recent to rely on
}

// readListing only finds places to try, so a directory that cannot be read is empty.
func readListing(dir string) (l listing) {
	if e, err := statPath(dir); err == nil && time.Since(time.Unix(0, e.modified)) > clockStep {
		l.modified = e.modified
	}
	names, _ := os.ReadDir(dir)
	for _, name := range names {
		if e, err := statPath(filepath.Join(dir, name.Name())); err == nil && !compressed(e.path) {
			l.entries = append(l.entries, e)
		}
	}
	return l
}

// list returns what a directory holds, as this scan first saw it.
func (s *scan) list(dir string) []entry {
	if _, ok := s.dirs[dir]; !ok {
		s.dirs[dir] = readListing(dir)
	}
	return s.dirs[dir].entries
}

// steady reports whether f's generations are still as listed. If not, a rotation
// is under way, and f's log is left to the next scan: a copy or a generation
// that was overlooked now would be read twice or out of turn.
func (s *scan) steady(f *file) bool {
	dir := filepath.Dir(f.Target)
	before := s.list(dir)
	generations := func(entries []entry) []entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.path == f.Target || !akin(f.Target, e.path) })
	}
	// Filling a copy that was listed empty does not change the directory.
	filling := slices.ContainsFunc(before, func(e entry) bool { return e.size == 0 && akin(f.Target, e.path) && e.path != f.Target })
	if e, err := statPath(dir); err == nil && e.modified == s.dirs[dir].modified && !filling {
		return true
	}
	s.dirs[dir] = readListing(dir)
	same := slices.EqualFunc(generations(before), generations(s.list(dir)), func(a, b entry) bool {
		return a.path == b.path && a.id == b.id && (a.size == 0) == (b.size == 0)
	})
	if !same {
		s.postpone(f)
	}
	return same
}

// postpone leaves the new files of f's log to the next scan.
func (s *scan) postpone(f *file) { s.postponed, s.rescan = append(s.postponed, f), true }

func (s *scan) isPostponed(e entry) bool {
	return slices.ContainsFunc(s.postponed, func(f *file) bool { return e.path == f.Name || akin(f.Target, e.path) })
}
