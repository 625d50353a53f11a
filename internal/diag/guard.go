package diag

import "runtime/debug"

// Guard turns a panic into an error, so that one job fails in good order and the
// process lives. Every goroutine that handles a job's data runs under it.
func Guard(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = Internal.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return work()
}

// Guarded returns work under [Guard]. A goroutine that a plugin starts runs it, so
// that a panic fails one job and not the process.
func Guarded(work func() error) func() error {
	return func() error { return Guard(work) }
}
