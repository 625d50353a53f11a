//go:build !linux

package store

import "os"

// startWriteback does nothing: only Linux can start a write without waiting for it.
func startWriteback(*os.File, int64, int64) {}
