package file

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
)

// watchedPosition is a place in a split of a watched table.
type watchedPosition struct {
	position
	// Passed are the files that had changed or gone when their turn came. The watcher
	// takes them for new if it meets them again.
	Passed []int `json:"passed,omitempty"`
}

// readSplit reads the files of a split, which may change if they are watched.
func (g *reading) readSplit(ctx context.Context, stored []byte, resume *within) error {
	g.opener = g.in.opener(ctx, g.spec.Files, g.file)
	defer g.opener.close()
	if g.in.watch == nil {
		return g.readFiles(ctx, resume)
	}
	at, err := storedWatchedPosition.Decode(stored)
	if err != nil {
		return err
	}
	g.passed = slices.DeleteFunc(at.Passed, func(file int) bool { return file >= g.file })
	err = g.readFiles(ctx, resume)
	if err != nil && g.spec.Part == nil && diag.From(err, diag.FileAccess).Code == diag.FileChanged {
		// The lane drops what it has not committed, and passes the file over when it comes back.
		return diag.Transient(err)
	}
	return err
}

// openNext returns no file for one that is passed over.
func (g *reading) openNext(begun bool) (*openFile, error) {
	f, err := g.opener.openNext()
	listed := g.spec.Files[g.file]
	if g.in.watch == nil || g.spec.Part != nil || err == nil && f.same(listed.stamp) {
		return f, err
	}
	gone := false
	if err == nil {
		f.close()
	} else if code := diag.From(err, diag.FileAccess).Code; code == diag.FileNotFound {
		gone = true
	} else if code != diag.FileChanged {
		return nil, err
	}
	switch g.passed = append(g.passed, g.file); {
	case gone:
		diag.Log(g.log, diag.WatchedFileChanged.Warnf("%q went away before all its rows were read", listed.Path).Fix("if they are wanted, put it back"))
	case begun:
		diag.Log(g.log, diag.WatchedFileChanged.Warnf("%q changed after some of its rows were committed, and will be read again from its start", listed.Path))
	default:
		g.log.Info("a file has changed since it was found, and waits until it is quiet", "file", printable(string(listed.Path)))
	}
	return nil, nil
}
