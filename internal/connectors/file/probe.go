package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"

	"github.com/culvert-sync/culvert/internal/connectors/file/store"
)

// Probe implements [connector.Prober].
func (s *sink) Probe(ctx context.Context) error {
	probed := map[string]bool{}
	for _, t := range s.targets {
		if err := s.checkModes(ctx, t); err != nil {
			return storeError(err)
		}
		for _, dir := range []string{t.dir, t.tmp} {
			if dir = s.nearestExisting(ctx, dir); !probed[dir] {
				probed[dir] = true
				if err := s.tryWriting(ctx, dir); err != nil {
					return storeError(err)
				}
			}
		}
	}
	return nil
}

func (s *sink) nearestExisting(ctx context.Context, dir string) string {
	// A flat store needs no directory, and its policy may allow nothing above this one.
	for _, flat := s.store.(store.Flat); !flat && dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, err := s.store.Stat(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir
}

func (s *sink) tryWriting(ctx context.Context, dir string) error {
	probe := path.Join(dir, stagingPrefix+"probe-"+rand.Text())
	out, err := s.store.Create(ctx, probe)
	if err != nil {
		return err
	}
	return cmp.Or(out.Finish(), s.store.Remove(ctx, probe))
}
