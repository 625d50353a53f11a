package store

import "golang.org/x/sys/windows"

const errCrossDevice = windows.ERROR_NOT_SAME_DEVICE

// syncDir does nothing: Windows cannot sync a directory, and NTFS journals them.
func syncDir(string) error { return nil }
