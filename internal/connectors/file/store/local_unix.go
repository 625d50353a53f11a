//go:build !windows

package store

import "syscall"

const errCrossDevice = syscall.EXDEV
