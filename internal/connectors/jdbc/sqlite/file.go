package sqlite

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// file is what the sessions of this process share about one database.
type file struct {
	path string
	// turn queues the writers. SQLite's own lock is polled, so the session that has
	// just committed would nearly always win it again.
	turn          *semaphore.Weighted
	read, written atomic.Bool
}

// files maps paths to *file. Like the locks that it stands for, it is the process's.
var files sync.Map

func fileAt(path string, writing bool) *file {
	entry, _ := files.LoadOrStore(path, &file{path: path, turn: semaphore.NewWeighted(1)})
	f := entry.(*file)
	if writing {
		f.written.Store(true)
	} else {
		f.read.Store(true)
	}
	return f
}

// bothWays reports whether this process has a source and a sink on the file.
func (f *file) bothWays() bool { return f.read.Load() && f.written.Load() }
