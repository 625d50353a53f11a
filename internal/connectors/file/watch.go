package file

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

// watcher finds the new files of the tables that are watched.
//
// The splits in the ledger are its only memory: each file is stored once, in the split
// that reads it, and a watcher that starts goes through them all. No file is too old to be
// new. A split is removed once its files are all taken away or read again, so their like is new.
type watcher struct {
	*enumerator
	folders   map[string]*folder // by table
	followed  int                // the splits before this one have been looked up, but for
	unsettled []int              // these
}

func (e *enumerator) newWatcher(ctx context.Context) (*watcher, error) {
	w := &watcher{enumerator: e, folders: map[string]*folder{}, followed: e.state.Splits}
	for _, in := range e.inputs {
		if in.watch != nil {
			w.folders[in.id.Table] = &folder{input: in, log: e.log, memory: newMemory(), reading: map[rawPath]bool{}}
		}
	}
	ids, err := e.pool.IDs(ctx)
	for _, id := range ids {
		number, err := strconv.Atoi(id)
		if err != nil {
			return nil, storedState.Damaged()
		}
		w.unsettled = append(w.unsettled, number)
	}
	return w, err
}

// watch returns only with an error.
func (w *watcher) watch(ctx context.Context) error {
	for _, f := range w.folders {
		if remote, ok := f.store.(store.Remote); ok {
			defer remote.Hold()()
		}
	}
	for {
		wait, err := w.round(ctx)
		if err == nil {
			err = retry.Sleep(ctx, wait)
		}
		if err != nil {
			return err
		}
	}
}

// round scans the folders that are due, and says how long it is until the next one is.
func (w *watcher) round(ctx context.Context) (time.Duration, error) {
	if err := w.follow(ctx); err != nil {
		return 0, err
	}
	wait := time.Duration(math.MaxInt64)
	for _, f := range w.folders {
		if !time.Now().Before(f.due) {
			if err := w.scan(ctx, f); err != nil {
				return 0, err
			}
		}
		if spent := f.takeSpent(); spent != nil {
			if err := w.pool.Remove(ctx, spent...); err != nil {
				return 0, err
			}
		}
		wait = min(wait, time.Until(f.due))
	}
	return wait, w.add(ctx)
}

// follow learns what has become of the splits.
func (w *watcher) follow(ctx context.Context) error {
	asked := w.unsettled
	for ; w.followed < w.state.Splits; w.followed++ {
		asked = append(asked, w.followed)
	}
	w.unsettled = nil
	for _, id := range asked {
		split, err := w.pool.Find(ctx, strconv.Itoa(id))
		if err != nil {
			return err
		}
		if split == nil {
			return storedState.Damaged()
		}
		spec, err := storedSpec.Decode(split.Spec)
		if err != nil {
			return err
		}
		at, err := storedPosition.Decode(split.Position)
		if err != nil {
			return err
		}
		f := w.folders[spec.Input.Table]
		if f == nil {
			continue
		}
		if at.File < len(spec.Files) {
			w.unsettled = append(w.unsettled, id)
			for _, file := range spec.Files {
				f.reading[file.Path] = true
			}
			continue
		}
		f.doubtful[id] = true
		for _, file := range spec.Unread {
			f.remember(file, false, id)
		}
		for i, file := range spec.Files {
			// A part is from before the table was watched, and says nothing of the whole file.
			if delete(f.reading, file.Path); !slices.Contains(at.Passed, i) {
				f.remember(file, spec.Part == nil, id)
			}
		}
	}
	return nil
}

// scan lists a folder once. A store that is out of reach, or a folder that is gone, is waited for.
func (w *watcher) scan(ctx context.Context, f *folder) error {
	files, _, err := f.listing.list(ctx, math.MaxInt)
	var ready, done, copied []listed
	if err == nil {
		if f.watch.after != leaveFile {
			f.forgetGone(files)
		}
		ready, done = f.sort(files, time.Now())
		ready, copied, err = f.listing.uncopied(ctx, ready)
	}
	if err == nil {
		err = f.tidy(ctx, done)
	}
	f.schedule(time.Now(), err == nil)
	switch {
	case err == nil:
		f.failing = false
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case diag.IsTransient(err) || errors.Is(err, fs.ErrNotExist) || diag.From(err, diag.FileAccess).Code == diag.FileNotFound:
		if !f.failing {
			diag.Log(w.log, diag.Retrying.Warnf("watching %q goes on every %s after: %w", f.id.Path, f.watch.interval, err))
		}
		f.failing = true
		return nil
	default:
		return err
	}
	for _, file := range copied {
		f.skip(file)
	}
	f.warnOfKeys(ready)
	total := costOf(ready)
	w.pack(f.input, ready, total, total)
	return nil
}

// passOver notes the files that a table holds at its start, if it is to read only later ones.
func (e *enumerator) passOver(ctx context.Context, in *input) error {
	if !in.watch.fromLatest {
		return nil
	}
	files, _, err := in.listing.list(ctx, math.MaxInt)
	for some := range slices.Chunk(files, maxPacked) {
		e.emit(connector.Split{Spec: storedSpec.Encode(splitSpec{Input: in.id, Unread: some})})
	}
	return err
}
