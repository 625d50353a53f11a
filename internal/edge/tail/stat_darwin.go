package tail

import (
	"os"
	"syscall"
)

func birth(sys *syscall.Stat_t) int64 { return sys.Birthtimespec.Nano() }

func statPath(path string) (entry, error) {
	info, err := os.Stat(path)
	return entryOf(path, info, err)
}

func statFile(f *os.File) (entry, error) {
	info, err := f.Stat()
	return entryOf("", info, err)
}
