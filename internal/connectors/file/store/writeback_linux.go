package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk work while the job does, so that the final sync
// has little to wait for. It is only a hint: that sync reports any failure.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
