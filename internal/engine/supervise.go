package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
)

// abandonAfter is how long a cancelled attempt has to return.
const abandonAfter = time.Second

// longestWait is what the wait between endless retries grows to.
const longestWait = 30 * time.Second

// ErrStopped ends work that stopped for a savepoint.
var ErrStopped = errors.New("stopped for a savepoint")

func stopped(err error) bool { return errors.Is(err, ErrStopped) }

// task is work that can be attempted more than once.
type task func(context.Context, *attempt) error

// attempt is one try at a piece of work.
type attempt struct {
	number int64 // from 1 in each generation
	// fail cancels the attempt, and makes its cause the attempt's error.
	fail context.CancelCauseFunc
	// progressed is set once something durable has moved forward.
	progressed *atomic.Bool
}

func newAttempt(number int64) *attempt { return &attempt{number: number, progressed: &atomic.Bool{}} }

// supervise runs work until it succeeds, meets an error that is not transient,
// or fails job.retry.times times in a row without making progress.
func (j *Job) supervise(ctx context.Context, name string, work task) error {
	return j.retrying(ctx, name, func(a *attempt) error { return a.run(ctx, work) })
}

// note makes one of the job's own writes to the ledger, with the retries that a lane has.
// The end of ctx stops the retries and not the write, so a job that is cancelled is noted too.
func (j *Job) note(ctx context.Context, write func(context.Context) error) error {
	return j.retrying(ctx, "the job", func(*attempt) error { return write(context.WithoutCancel(ctx)) })
}

func (j *Job) retrying(ctx context.Context, name string, try func(*attempt) error) error {
	retries := 0
	for number := int64(1); ; number++ {
		a := newAttempt(number)
		err := try(a)
		if err == nil || ctx.Err() != nil || j.left(ctx, err) {
			return err
		}
		if a.progressed.Load() {
			retries = 0
		}
		wait, err := Retry(j.plan.Env.Retries, j.engine.Log, name, retries, err)
		if err != nil {
			return err
		}
		retries++
		select {
		case <-time.After(wait):
		case <-j.stopping:
			return ErrStopped
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Retry judges a failure that follows so many retries without progress. It announces the
// next and returns the wait before it, or else returns the error that fails the job.
func Retry(policy job.Retries, log *slog.Logger, name string, retries int, err error) (time.Duration, error) {
	switch {
	case !diag.IsTransient(err) && !diskFull(err) || policy.Times == 0:
		return 0, err
	case policy.Times != job.Endless && retries >= policy.Times:
		return 0, fmt.Errorf("gave up after %d retries: %w", retries, err)
	}
	wait, of := policy.Interval, fmt.Sprintf(" of %d", policy.Times)
	if policy.Times == job.Endless {
		wait, of = max(wait, min(time.Duration(retries)*time.Second, longestWait)), ""
	}
	diag.Log(log, diag.Retrying.Warnf("%s: retry %d%s in %s after: %w", name, retries+1, of, wait, err))
	return wait, nil
}

// diskFull reports whether the system refused a write for want of room, whichever plugin made it.
func diskFull(err error) bool {
	const handleDiskFull, diskFull syscall.Errno = 39, 112 // on Windows
	if runtime.GOOS == "windows" {
		return errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// once runs work as supervise does, without retries.
func once(ctx context.Context, _ string, work task) error {
	return newAttempt(1).run(ctx, work)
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
