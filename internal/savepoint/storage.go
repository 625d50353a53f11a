package savepoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const (
	probeLimit = 2 * time.Second
	// callLimit bounds a call that moves little data.
	callLimit = 3 * time.Second
	// slowestRate, in bytes a second, gives a large file more time.
	slowestRate = 1 << 20
	fetchLimit  = 2 * time.Minute
)

// Storage keeps the savepoint files of jobs. It is safe for concurrent use, and
// its errors hold no secret.
type Storage struct {
	shelf    shelf
	retained int
	secrets  diag.Secrets
	log      *slog.Logger
}

// Probe tests that the storage can be written now.
func (s *Storage) Probe(ctx context.Context) error {
	name := ".culvert-probe-" + rand.Text()
	return s.do(ctx, "write to", "", probeLimit, func(ctx context.Context) error {
		if err := s.shelf.put(ctx, name, []byte("probe\n")); err != nil {
			return err
		}
		_ = s.shelf.remove(ctx, name) // saving needs no right to delete
		return nil
	})
}

// Save writes the state of a stopped job, says where, and removes the files beyond
// max-retained. A repeat writes the same file again.
func (s *Storage) Save(ctx context.Context, l *ledger.Ledger, job int64) (place string, err error) {
	snapshot, err := l.Export(ctx, job)
	if err != nil {
		return "", err
	}
	data, err := encode(snapshot)
	if err != nil {
		return "", err
	}
	files, partial, err := s.list(ctx, job)
	if err != nil {
		return "", err
	}
	next := newFile(1, snapshot.Stamp)
	if len(files) > 0 {
		if next = newFile(files[0].number+1, snapshot.Stamp); files[0].incarnation == next.incarnation && files[0].generation == next.generation {
			next, files = files[0], files[1:]
		}
	}
	name := nameIn(job, next.name)
	limit := callLimit + time.Duration(len(data)/slowestRate)*time.Second
	if err := s.do(ctx, "write", name, limit, func(ctx context.Context) error { return s.shelf.put(ctx, name, data) }); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callLimit, errSilent(callLimit))
	defer cancel()
	if err := s.remove(ctx, job, files[min(len(files), s.retained-1):], partial); err != nil {
		diag.Log(s.log, diag.StorageFailed.Warnf("older savepoints of job %d stay for now: %w", job, err))
	}
	return s.shelf.place(name), nil
}

// Forget removes the files of a job that has ended for good.
func (s *Storage) Forget(ctx context.Context, job int64) error {
	files, partial, err := s.list(ctx, job)
	if err != nil {
		return err
	}
	return s.remove(ctx, job, files, partial)
}

func nameIn(job int64, name string) string { return path.Join(strconv.FormatInt(job, 10), name) }

// list returns a job's files, newest first, and the names of what crashes left half
// written. Anything else in the folder, such as SeaTunnel's own files, is left alone.
func (s *Storage) list(ctx context.Context, job int64) (files []file, partial []string, err error) {
	dir := nameIn(job, "")
	names, err := call(ctx, s, "list", dir, callLimit, func(ctx context.Context) ([]string, error) { return s.shelf.list(ctx, dir) })
	for _, name := range names {
		if f, ok := fileNamed(name); ok {
			files = append(files, f)
		} else if strings.Contains(name, ".savepoint.") && strings.HasSuffix(name, partialSuffix) {
			partial = append(partial, name)
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(b.name, a.name)) })
	return files, partial, err
}

// remove takes the oldest file first, so that a failure leaves no older one as the newest.
func (s *Storage) remove(ctx context.Context, job int64, files []file, partial []string) error {
	names := partial
	for _, f := range slices.Backward(files) {
		names = append(names, f.name)
	}
	for _, name := range names {
		name = nameIn(job, name)
		if err := s.do(ctx, "remove", name, callLimit, func(ctx context.Context) error { return s.shelf.remove(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Storage) do(ctx context.Context, verb, name string, limit time.Duration, work func(context.Context) error) error {
	_, err := call(ctx, s, verb, name, limit, func(ctx context.Context) (struct{}, error) { return struct{}{}, work(ctx) })
	return err
}

// call bounds a call to the shelf, and words its error. It leaves behind one that
// cannot be cancelled, as on a network disk that hangs.
func call[T any](ctx context.Context, s *Storage, verb, name string, limit time.Duration, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSilent(limit))
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work(ctx)
		done <- outcome{value, err}
	}()
	var o outcome
	select {
	case o = <-done:
		if o.err == nil {
			return o.value, nil
		}
	case <-ctx.Done():
	}
	// The cause is not wrapped, since it may hold what is redacted here.
	cause := s.secrets.Redact(cmp.Or(context.Cause(ctx), o.err).Error())
	return o.value, diag.StorageFailed.Errorf("the savepoint storage is unreachable or refuses: cannot %s %s: %s", verb, s.shelf.place(name), cause).
		Fix("check checkpoint.storage and what it names, and try again")
}

func errSilent(limit time.Duration) error { return fmt.Errorf("it did not answer within %s", limit) }
