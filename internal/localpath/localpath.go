// Package localpath gives each place on the local disk one spelling, and makes
// changes to directories durable.
package localpath

import "path/filepath"

// Real returns a path made absolute, with forward slashes, and with the links
// resolved in as much of it as exists.
func Real(path string) string {
	path, _ = filepath.Abs(path) // fails only without a working directory
	for head, tail := path, ""; ; head, tail = filepath.Dir(head), filepath.Join(filepath.Base(head), tail) {
		if resolved, err := filepath.EvalSymlinks(head); err == nil {
			return filepath.ToSlash(filepath.Join(resolved, tail))
		}
		if head == filepath.Dir(head) {
			return filepath.ToSlash(path)
		}
	}
}
