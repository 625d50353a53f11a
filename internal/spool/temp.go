package spool

import (
	"errors"
	"os"

	"github.com/culvert-sync/culvert/internal/diag"
)

// TempFile is a temporary file. Where an open file can lose its name, not even a kill leaves it behind.
type TempFile struct {
	*os.File
	named bool
}

// NewTempFile creates one in the system's temporary directory.
func NewTempFile() (*TempFile, error) {
	file, err := os.CreateTemp("", "culvert-")
	if err != nil {
		return nil, TempError(err)
	}
	return &TempFile{file, os.Remove(file.Name()) != nil}, nil
}

// Close closes and removes the file.
func (f *TempFile) Close() error {
	err := f.File.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return TempError(err)
}

// TempError explains the failure of a [TempFile], and leaves nil as it is.
func TempError(err error) error {
	if err == nil {
		return nil
	}
	return diag.FileAccess.Errorf("a temporary file: %w", err).Fix("set TMPDIR (TMP on Windows) to a directory that is writable and has room")
}
