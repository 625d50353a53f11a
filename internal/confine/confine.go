// Package confine says what a submitted job may reach on the machine that runs it.
package confine

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/localpath"
)

// Limits confine a job. A nil *Limits allows everything.
type Limits struct {
	// Environment lets a job use the process's variables and its user's credential files.
	Environment bool

	folders []string
	closed  []closed
}

type closed struct{ path, what string }

// New returns limits that keep a job inside the folders or, if there are none, only
// out of the places where the system shows a process's environment and open files.
func New(folders ...string) *Limits {
	l := &Limits{}
	for _, folder := range folders {
		l.folders = append(l.folders, localpath.Real(folder))
	}
	if runtime.GOOS != "windows" {
		l.closed = []closed{{"/proc", "the system's view of processes"}, {"/dev/fd", "the server's open files"}}
	}
	return l
}

// Close puts a file or folder out of reach, also inside an allowed folder.
func (l *Limits) Close(path, what string) {
	if path != "" {
		l.closed = append(l.closed, closed{localpath.Real(path), what})
	}
}

// HidesEnvironment reports whether a job must do without the process's variables
// and its user's credential files.
func (l *Limits) HidesEnvironment() bool { return l != nil && !l.Environment }

// Check returns an error if the job may not touch a path, wherever its links lead.
func (l *Limits) Check(path string) error {
	if l == nil {
		return nil
	}
	target := follow(path)
	for _, c := range l.closed {
		if holds(c.path, target, ignoresCase) {
			return diag.Confined.Errorf("jobs may not use %s: it is part of %s", path, c.what).Fix("use another path")
		}
	}
	if l.folders != nil && !slices.ContainsFunc(l.folders, func(folder string) bool { return holds(folder, target, runtime.GOOS == "windows") }) {
		return diag.Confined.Errorf("%s is outside the folders that this server allows", path).Fix("use a path under %s", strings.Join(l.folders, " or "))
	}
	return nil
}

// CheckEntry is [Limits.Check] for a name that is moved, replaced or removed, which
// leaves the target of a link alone.
func (l *Limits) CheckEntry(path string) error {
	if l == nil {
		return nil
	}
	if _, err := os.Readlink(path); err == nil {
		return l.Check(filepath.Dir(path))
	}
	return l.Check(path)
}

// ReadFile reads a file that the job names, such as a certificate.
func (l *Limits) ReadFile(path string) ([]byte, error) {
	if err := l.Check(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// ignoresCase is set where the usual file system does.
const ignoresCase = runtime.GOOS == "windows" || runtime.GOOS == "darwin"

func holds(outer, inner string, fold bool) bool {
	if fold {
		outer, inner = strings.ToLower(outer), strings.ToLower(inner)
	}
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

// follow resolves a path as the system does on opening it. That differs from
// [localpath.Real] for ".." after a link, and for a link to what does not exist yet.
func follow(path string) string {
	if runtime.GOOS == "windows" { // it takes ".." by the letter
		return localpath.Real(path)
	}
	at := "/"
	if !filepath.IsAbs(path) {
		at = localpath.Real(".")
	}
	const mostLinks = 255 // more than any system follows
	for links := 0; path != ""; {
		var part string
		part, path, _ = strings.Cut(path, "/")
		next := filepath.Join(at, part)
		if holds("/proc", next, false) { // its links are not what they read as
			return next
		}
		target, err := os.Readlink(next)
		if err != nil || links == mostLinks {
			at = next
			continue
		}
		if links, path = links+1, target+"/"+path; filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at
}
