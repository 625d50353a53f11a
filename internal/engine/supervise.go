package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
)

// abandonAfter is how long a cancelled attempt has to return.
const abandonAfter = time.Second

// longestWait is what the wait between endless retries grows to.
const longestWait = 30 * time.Second

// errStopped ends work that stopped for a savepoint.
var errStopped = errors.New("stopped for a savepoint")

func stopped(err error) bool { return errors.Is(err, errStopped) }

// task is work that can be attempted more than once.
type task func(context.Context, *attempt) error

// attempt is one try at a piece of work.
type attempt struct {
	number int64 // from 1 in each generation
	// fail cancels the attempt, and makes its cause the attempt's error.
	fail context.CancelCauseFunc
	// progressed is set once something durable has moved forward.
	progressed atomic.Bool
}

// supervise runs work until it succeeds, meets an error that is not transient,
// or fails job.retry.times times in a row without making progress.
func (j *Job) supervise(ctx context.Context, name string, work task) error {
	env, retries := j.plan.Env, 0
	for number := int64(1); ; number++ {
		a := &attempt{number: number}
		err := a.run(ctx, work)
		if a.progressed.Load() {
			retries = 0
		}
		switch {
		case err == nil || ctx.Err() != nil || !diag.IsTransient(err):
			return err
		case retries > 0 && retries == env.RetryTimes:
			return fmt.Errorf("gave up after %d retries: %w", retries, err)
		case env.RetryTimes == 0:
			return err
		}
		retries++
		wait, of := env.RetryInterval, fmt.Sprintf(" of %d", env.RetryTimes)
		if env.RetryTimes == job.Endless {
			wait, of = max(wait, min(time.Duration(retries-1)*time.Second, longestWait)), ""
		}
		diag.Log(j.engine.Log, diag.Retrying.Warnf("%s: retry %d%s in %s after: %w", name, retries, of, wait, err))
		select {
		case <-time.After(wait):
		case <-j.stopping:
			return errStopped
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// once runs work as supervise does, without retries.
func once(ctx context.Context, _ string, work task) error {
	return (&attempt{number: 1}).run(ctx, work)
}

// run returns once work does, or soon after it is cancelled.
func (a *attempt) run(ctx context.Context, work task) error {
	ctx, a.fail = context.WithCancelCause(ctx)
	defer a.fail(nil)
	done := make(chan error, 1)
	go func() { done <- diag.Guard(func() error { return work(ctx, a) }) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(abandonAfter):
			err = ctx.Err()
		}
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
