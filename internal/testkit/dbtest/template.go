//go:build unix

package dbtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// fromTemplate fills the server's data folder. Initializing one takes seconds and copying it a
// moment, so the first of each program and each key is kept in the user's cache folder.
func (s *Server) fromTemplate(key []string, initialize func() error) error {
	cache, err := os.UserCacheDir()
	program, unknown := os.Stat(s.program)
	if err != nil || unknown != nil {
		return initialize()
	}
	sum := sha256.Sum256(fmt.Append(nil, s.program, program.Size(), program.ModTime().UnixNano(), os.Geteuid(), User, Password, key))
	template := filepath.Join(cache, "culvert-dbtest", fmt.Sprintf("%s-%x", s.Kind, sum[:8]))
	if _, err := os.Stat(template); err == nil {
		return copyTree(template, s.path("data"))
	}
	if err := initialize(); err != nil {
		return err
	}
	// It appears whole or not at all. A failure only costs the next server its time.
	draft := template + "." + filepath.Base(s.Dir)
	if os.MkdirAll(filepath.Dir(draft), 0o755) == nil && copyTree(s.path("data"), draft) == nil {
		_ = os.Rename(draft, template)
	}
	return os.RemoveAll(draft)
}

// copyTree keeps owners and modes, which PostgreSQL checks.
func copyTree(from, to string) error {
	if out, err := exec.Command("cp", "-pR", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, out)
	}
	return nil
}
