package tail

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/culvert-sync/culvert/internal/diag"
)

// glob is one entry of Paths.
type glob struct {
	text    string // the entry made absolute, which may name a file or a directory as it stands
	base    string // the directory before the first wildcard
	pattern string // below base; empty if there is no wildcard
}

// innerStars finds a ** that shares its name with other text. In Java it
// crosses directories there too.
var innerStars = regexp.MustCompile(`([^/{},*]*)\*\*([^/{},*]*)`)

func parseGlob(text string) (glob, error) {
	if strings.TrimSpace(text) == "" {
		return glob{}, diag.BadOption.Errorf("input.paths has a blank entry").Fix("remove it")
	}
	abs, err := filepath.Abs(text)
	if err != nil || !strings.ContainsAny(text, "*?[{") {
		return glob{text: abs}, err
	}
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(text))
	pattern = innerStars.ReplaceAllStringFunc(pattern, func(name string) string {
		if name == "**" {
			return name
		}
		return innerStars.ReplaceAllString(name, "{${1}*${2},${1}*/**/*${2}}")
	})
	if !doublestar.ValidatePattern(pattern) {
		return glob{}, diag.BadOption.Errorf("input.paths: %q is not a valid pattern", text).
			Fix("close every [ and {, or write [[] and [{] for the characters themselves")
	}
	base, err = filepath.Abs(filepath.FromSlash(base + "/"))
	return glob{abs, base, path.Clean(pattern)}, err
}

// covers reports whether g would match a file of this name.
func (g glob) covers(name string) bool {
	below := func(dir string) (string, bool) {
		rel, err := filepath.Rel(dir, name)
		return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
	}
	if _, ok := below(g.text); ok || g.pattern == "" {
		return ok
	}
	rel, ok := below(g.base)
	return ok && doublestar.MatchUnvalidated(g.pattern, rel)
}

// walk visits the regular files that g matches, and reports what it cannot read.
func (g glob) walk(visit func(entry), report func(path string, err error)) {
	look := func(path string) entry {
		e, err := statPath(path)
		if err != nil && !absent(err) {
			report(path, err)
		}
		return e
	}
	base, pattern := g.base, g.pattern
	if e, err := statPath(g.text); err == nil && e.dir {
		base, pattern = g.text, "**"
	} else if err == nil || pattern == "" {
		if e = look(g.text); e.regular {
			visit(e)
		}
		return
	}
	// The pattern is valid, and tree reports its own errors.
	_ = doublestar.GlobWalk(tree{base, map[string]identity{}, report}, pattern, func(name string, d fs.DirEntry) error {
		if d.IsDir() || compressed(name) {
			return nil
		}
		if e := look(filepath.Join(base, name)); e.regular {
			visit(e)
		}
		return nil
	})
}

// absent reports whether err only says that a path leads nowhere.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// compressed recognises the archives that rotation leaves beside a log.
func compressed(name string) bool {
	return slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}, path.Ext(name))
}

// tree is a directory for doublestar to search. It reports what cannot be
// listed, and does not follow a link back into a directory that it is in.
type tree struct {
	root   string
	dirs   map[string]identity
	report func(path string, err error)
}

func (t tree) Open(name string) (fs.File, error) { return os.Open(filepath.Join(t.root, name)) }

func (t tree) Stat(name string) (fs.FileInfo, error) {
	full := filepath.Join(t.root, name)
	info, err := os.Stat(full)
	if err != nil && !absent(err) {
		t.report(full, err)
	}
	return info, err
}

func (t tree) ReadDir(name string) ([]fs.DirEntry, error) {
	full := filepath.Join(t.root, name)
	if e, err := statPath(full); err == nil {
		for above := name; above != "."; {
			if above = path.Dir(above); t.dirs[above] == e.id {
				return nil, nil
			}
		}
		t.dirs[name] = e.id
	}
	entries, err := os.ReadDir(full)
	if err != nil && !absent(err) {
		t.report(full, err)
	}
	return entries, nil
}
