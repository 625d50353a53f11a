package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
)

// Until it is published, a file lies at
//
//	<tmp_path or path>/.culvert-<job>-<incarnation>-<sink>/s<source>-l<lane>-g<generation>-a<attempt>-<n>
//
// Nothing in that directory has a format's ending, so a glob such as *.csv finds none of it.
const (
	stagingPrefix = ".culvert-"
	stagedFormat  = "s%d-l%d-g%d-a%d-%d"
)

func (s *sink) staging(life connector.Life, under string) string {
	return path.Join(under, fmt.Sprintf("%s%d-%s-%d", stagingPrefix, life.ID, life.Incarnation, s.index))
}

// stagingDirs returns every directory in which the sink may keep files in these lives.
func (s *sink) stagingDirs(lives ...connector.Life) []string {
	dirs := map[string]bool{}
	for _, life := range lives {
		for _, t := range s.targets {
			dirs[s.staging(life, t.dir)], dirs[s.staging(life, t.tmp)] = true, true
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

func stagedName(lane connector.Lane, n int) string {
	return fmt.Sprintf(stagedFormat, lane.Source, lane.Index, lane.Epoch.Generation, lane.Epoch.Attempt, n)
}

// abandonedBy reports whether an earlier attempt of the lane staged this name.
func abandonedBy(lane connector.Lane, name string) bool {
	var source, index, n int
	var epoch connector.Epoch
	_, err := fmt.Sscanf(name, stagedFormat, &source, &index, &epoch.Generation, &epoch.Attempt, &n)
	return err == nil && source == lane.Source && index == lane.Index && epoch.Compare(lane.Epoch) < 0
}

// Discard implements [connector.Publisher].
func (s *sink) Discard(ctx context.Context, lane connector.Lane, keep []connector.Token) error {
	deliveries, err := deliveriesOf(keep)
	if err != nil {
		return err
	}
	kept, own := map[string]bool{}, s.stagingDirs(lane.Job.Life())
	for _, d := range deliveries {
		if len(lane.Job.Ancestors) > 0 && !slices.Contains(own, string(d.Staging)) {
			if err := s.checkInherited(ctx, d); err != nil {
				return err
			}
		}
		for _, f := range d.Files {
			kept[f.Staged] = true
		}
	}
	for _, dir := range own {
		left, err := s.sweep(ctx, dir, func(name string) bool { return !kept[name] && abandonedBy(lane, name) })
		if err != nil {
			return storeError(err)
		}
		if left == 0 {
			_ = s.store.Remove(ctx, dir) // fails if another lane has just begun a file
		}
	}
	return nil
}

// checkInherited tells at a job's start, and not at its end, that it was moved away
// from the files that it has staged.
func (s *sink) checkInherited(ctx context.Context, d delivery) error {
	for _, f := range d.Files {
		staged, _ := d.paths(f)
		switch _, err := s.store.Stat(ctx, staged); {
		case errors.Is(err, fs.ErrNotExist):
			return diag.StagedFileLost.Errorf("the savepoint counts on the staged file %q, which is not here", staged).
				Fix("copy %q from the machine that took the savepoint, and restore the job again", d.Staging)
		case err != nil:
			return storeError(err)
		}
	}
	return nil
}

// Finish implements [connector.Finisher].
func (s *sink) Finish(ctx context.Context, job connector.Job, complete bool) error {
	if complete {
		if err := s.publishEmpty(ctx, job); err != nil {
			return storeError(err)
		}
	}
	for _, dir := range s.stagingDirs(job.Spent()...) {
		if _, err := s.sweep(ctx, dir, func(string) bool { return true }); err != nil {
			return storeError(err)
		}
		if err := s.store.Remove(ctx, dir); err != nil {
			return storeError(err)
		}
	}
	return storeError(s.markDirs(ctx, complete))
}

// sweep removes the chosen files of a staging directory and counts the rest.
func (s *sink) sweep(ctx context.Context, dir string, chosen func(name string) bool) (left int, err error) {
	entries, err := s.store.List(ctx, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	all := len(entries)
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool { return !chosen(e.Name) })
	return all - len(entries), eachOf(s.store, len(entries), func(i int) error { return s.store.Remove(ctx, path.Join(dir, entries[i].Name)) })
}
