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
