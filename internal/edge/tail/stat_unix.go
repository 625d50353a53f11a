//go:build unix

package tail

import (
	"io/fs"
	"os"
	"syscall"
)

// openFile does not hang if a pipe has taken the file's place.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func entryOf(path string, info fs.FileInfo, err error) (entry, error) {
	if err != nil {
		return entry{}, err
	}
	sys := info.Sys().(*syscall.Stat_t)
	return entry{
		path: path, id: newIdentity(uint64(sys.Dev), sys.Ino, birth(sys)), //nolint:unconvert // narrower on some systems
		size: info.Size(), modified: info.ModTime().UnixNano(),
		regular: info.Mode().IsRegular(), dir: info.IsDir(), deleted: sys.Nlink == 0,
	}, nil
}
