package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// No lane can tell that a table got no rows. So its empty file is staged before
// any lane runs, publishing rows removes it, and what is left when the job ends
// is published. Each step can be repeated after a crash.

// emptyPath returns where the table's empty file is staged, or "" if it has none.
func (s *sink) emptyPath(job connector.Job, t *target) string {
	if !t.createEmpty {
		return ""
	}
	id := sha256.Sum256([]byte(t.input.ID.String()))
	return path.Join(s.staging(job.Origin(), t.dir), fmt.Sprintf("empty-%x", id[:16]))
}

func (s *sink) stageEmpty(ctx context.Context, job connector.Job, t *target) error {
	staged := s.emptyPath(job, t)
	if staged == "" {
		return nil
	}
	open, err := t.newFormat(new(scratch), func(problem *diag.Error) { diag.Log(job.Log, problem) })
	if err != nil {
		return err
	}
	f := &outFile{store: s.store, table: t.output, open: open, path: staged}
	if err := f.end(ctx); err != nil {
		return errors.Join(err, f.abandon())
	}
	if err := f.out.Finish(); err != nil {
		return err
	}
	return s.store.Sync(ctx, path.Dir(staged))
}

func (s *sink) publishEmpty(ctx context.Context, job connector.Job) error {
	sharing := map[string]int{}
	for _, t := range s.targets {
		sharing[t.series]++
	}
	p := s.newPublication(job)
	for i, t := range s.targets {
		if !t.createEmpty {
			continue
		}
		tag, part := "", int64(0)
		if sharing[t.series] > 1 {
			tag, part = "empty-", int64(i)
		}
		// No attempt of a lane has this source, so the transaction id is unused.
		transaction := transactionID(s.index, connector.Lane{Job: job, Source: -1}, 1)
		final := path.Join(t.dir, t.naming.name(transaction, tag, part))
		err := p.move(ctx, s.emptyPath(job, t), final, t.dir, t.naming.fixed())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		noteDirs(p.changed, final, t.dir)
	}
	return p.finish(ctx)
}
