package tail

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// birth is known only to statx.
func birth(*syscall.Stat_t) int64 { return 0 }

func statPath(path string) (entry, error) {
	e, err := statx(unix.AT_FDCWD, path, 0)
	if noStatx(err) {
		info, err := os.Stat(path)
		return entryOf(path, info, err)
	}
	return e, err
}

func statFile(f *os.File) (entry, error) {
	e, err := statx(int(f.Fd()), "", unix.AT_EMPTY_PATH)
	if noStatx(err) {
		info, err := f.Stat()
		return entryOf("", info, err)
	}
	return e, err
}

// noStatx recognises the answers of an old kernel and of an old container runtime.
func noStatx(err error) bool { return errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) }

func statx(dir int, path string, flags int) (entry, error) {
	var s unix.Statx_t
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(dir, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s)
	}
	if err != nil {
		return entry{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	var born int64
	if s.Mask&unix.STATX_BTIME != 0 {
		born = nanos(s.Btime)
	}
	return entry{
		path: path, id: newIdentity(unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino, born),
		size: int64(s.Size), modified: nanos(s.Mtime),
		regular: s.Mode&unix.S_IFMT == unix.S_IFREG, dir: s.Mode&unix.S_IFMT == unix.S_IFDIR, deleted: s.Nlink == 0,
	}, nil
}
