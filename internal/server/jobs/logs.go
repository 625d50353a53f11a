package jobs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/culvert-sync/culvert/client"
)

// MaxLog is the size at which a job's log is set aside and begun anew. One older part is kept.
const MaxLog = 16 << 20

// LogName is the name of a job's log file.
func LogName(id client.ID) string { return fmt.Sprintf("job-%d.log", id) }

// logFile appends to a job's log. It is open only during a write, so that waiting
// jobs hold no file and a lane that was abandoned can still write.
type logFile struct {
	mu   sync.Mutex
	path string
}

// LogWriter appends to any log file, and rotates it as those of jobs are.
func LogWriter(path string) io.Writer { return &logFile{path: path} }

func (m *Manager) logOf(id int64) *logFile {
	return &logFile{path: filepath.Join(m.opts.LogDir, LogName(client.ID(id)))}
}

// Write never fails: a full disk under the logs is no reason to fail a job.
func (f *logFile) Write(text []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, err := os.Stat(f.path); err != nil {
		_ = os.MkdirAll(filepath.Dir(f.path), 0o700)
	} else if info.Size() >= MaxLog {
		_ = os.Rename(f.path, f.path+".1")
	}
	if file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.Write(text)
		_ = file.Close()
	}
	return len(text), nil
}

func (f *logFile) remove() {
	_ = os.Remove(f.path) // it may have none
	_ = os.Remove(f.path + ".1")
}

// OpenLog opens the newest part of a job's log.
func (m *Manager) OpenLog(id client.ID) (*os.File, error) { return os.Open(m.logOf(int64(id)).path) }

// Logs lists the jobs that have a log.
func (m *Manager) Logs() (ids []client.ID, err error) {
	files, err := os.ReadDir(m.opts.LogDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		var id client.ID
		if _, err := fmt.Sscanf(file.Name(), "job-%d.log", &id); err == nil && file.Name() == LogName(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}
