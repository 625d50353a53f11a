//go:build !windows

package store

import (
	"errors"
	"os"
	"syscall"
)

const errCrossDevice = syscall.EXDEV

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = f.Sync()
	// Some network and user-space file systems have no such thing.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}
