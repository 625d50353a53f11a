package file

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io/fs"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
)

// parallelSyncs is how many syncs are waited for at once. File systems serve
// those that overlap with one write to their journal.
const parallelSyncs = 16

// token is what a lane prepared at one checkpoint. It needs nothing from the
// job file to be published.
type token struct {
	Deliveries []delivery `json:"deliveries,omitempty"`
	// Next is the lane's next part number in each series of fixed names.
	Next map[string]int64 `json:"next,omitempty"`
}

// delivery is the files of one table.
type delivery struct {
	Staging rawPath `json:"staging"`
	Dir     rawPath `json:"dir"`
	// Fixed is set if an earlier job may have left files of the same names.
	Fixed bool `json:"fixed,omitempty"`
	// Empty is the staged file without rows that these files make needless.
	Empty rawPath      `json:"empty,omitempty"`
	Files []stagedFile `json:"files"`
}

type stagedFile struct {
	Staged string  `json:"staged"` // inside Staging
	Name   rawPath `json:"name"`   // below Dir
	Size   int64   `json:"size"`
	CRC    uint32  `json:"crc"`
}

func (d delivery) paths(f stagedFile) (staged, final string) {
	return path.Join(string(d.Staging), f.Staged), path.Join(string(d.Dir), string(f.Name))
}

func deliveriesOf(tokens []connector.Token) ([]delivery, error) {
	var all []delivery
	for _, raw := range tokens {
		t, err := storedToken.Decode(raw)
		if err != nil {
			return nil, err
		}
		all = append(all, t.Deliveries...)
	}
	return all, nil
}

// Publish implements [connector.Publisher].
func (s *sink) Publish(ctx context.Context, job connector.Job, tokens []connector.Token) error {
	deliveries, err := deliveriesOf(tokens)
	if err != nil {
		return err
	}
	p := s.newPublication(job)
	// Every file is accounted for first, so that a loss publishes nothing.
	waiting := make([][]stagedFile, len(deliveries))
	for i, d := range deliveries {
		if waiting[i], err = p.unpublished(ctx, d); err != nil {
			return storeError(err)
		}
	}
	for i, d := range deliveries {
		if err := p.deliver(ctx, d, waiting[i]); err != nil {
			return storeError(err)
		}
	}
	if err := p.finish(ctx); err != nil {
		return storeError(err)
	}
	own := s.stagingDirs(job.Life())
	for _, d := range deliveries {
		// Finish will not know of one from before the job file was changed.
		if _, known := slices.BinarySearch(own, string(d.Staging)); !known {
			_ = s.store.Remove(ctx, string(d.Staging)) // fails until it is empty
		}
	}
	return nil
}

// publication is one round of moves, made durable together.
type publication struct {
	*sink
	job     connector.Job
	changed map[string]bool              // directories to sync
	listed  map[rawPath]map[string]int64 // the sizes of staged objects, by directory and name

	moving   sync.Mutex
	copied   []string // staged files to remove once their copies are durable
	replaced []string
}

func (s *sink) newPublication(job connector.Job) *publication {
	return &publication{sink: s, job: job, changed: map[string]bool{}, listed: map[rawPath]map[string]int64{}}
}

// unpublished returns the files that are still staged, having proven that the
// others are in place.
func (p *publication) unpublished(ctx context.Context, d delivery) ([]stagedFile, error) {
	sizes, err := p.stagedObjects(ctx, d.Staging)
	if err != nil {
		return nil, err
	}
	waiting := slices.Clone(d.Files)
	err = eachOf(p.store, len(waiting), func(i int) error {
		f := d.Files[i]
		if size, ok := sizes[f.Staged]; ok && size == f.Size {
			return nil
		}
		staged, _ := d.paths(f)
		entry, err := p.store.Stat(ctx, staged)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			waiting[i], err = stagedFile{}, p.prove(ctx, d, f)
		case err == nil && entry.Size != f.Size:
			err = diag.StagedFileLost.Errorf("the staged file %q has %d bytes, not the %d that were written", staged, entry.Size, f.Size).
				Fix("run the job afresh")
		}
		return err
	})
	return slices.DeleteFunc(waiting, func(f stagedFile) bool { return f == stagedFile{} }), err
}

// stagedObjects saves a flat store a request for each file.
func (p *publication) stagedObjects(ctx context.Context, dir rawPath) (map[string]int64, error) {
	flat, ok := p.store.(store.Flat)
	if !ok || p.listed[dir] != nil {
		return p.listed[dir], nil
	}
	sizes := map[string]int64{}
	p.listed[dir] = sizes
	return sizes, flat.Walk(ctx, string(dir), func(e store.Entry) bool {
		sizes[e.Name] = e.Size
		return true
	})
}

// prove checks that a file which is no longer staged was published.
func (p *publication) prove(ctx context.Context, d delivery, f stagedFile) error {
	staged, final := d.paths(f)
	entry, err := p.store.Stat(ctx, final)
	same := err == nil && entry.Size == f.Size
	if same && d.Fixed && !entry.CreatedAs(staged) {
		sum := newChecksum()
		err = copyTo(ctx, p.store, sum, final, f.Size)
		same = sum.Sum32() == f.CRC
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !same:
		return diag.StagedFileLost.Errorf("the staged file %q is gone, and %q does not hold its rows", staged, final).
			Fix("if either was moved, put it back and restore the job; otherwise run the job afresh")
	}
	return nil
}

func (p *publication) deliver(ctx context.Context, d delivery, waiting []stagedFile) error {
	if d.Empty != "" {
		if err := p.store.Remove(ctx, string(d.Empty)); err != nil {
			return err
		}
		p.changed[path.Dir(string(d.Empty))] = true
	}
	err := eachOf(p.store, len(waiting), func(i int) error {
		err := p.deliverFile(ctx, d, waiting[i])
		if errors.Is(err, fs.ErrNotExist) { // a repeat of this call got there first
			err = p.prove(ctx, d, waiting[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	// A call that crashed may have moved files and not synced them.
	for _, f := range d.Files {
		_, final := d.paths(f)
		noteDirs(p.changed, final, string(d.Dir))
	}
	return nil
}

// noteDirs notes the directories from a file's up to root.
func noteDirs(dirs map[string]bool, file, root string) {
	for dir := path.Dir(file); !dirs[dir]; dir = path.Dir(dir) {
		if dirs[dir] = true; len(dir) <= len(root) {
			return
		}
	}
}

func (p *publication) finish(ctx context.Context) error {
	if err := syncAll(ctx, p.store, p.changed); err != nil {
		return err
	}
	for _, staged := range p.copied {
		if err := p.store.Remove(ctx, staged); err != nil {
			return err
		}
	}
	if n := len(p.replaced); n > 0 {
		diag.Log(p.job.Log, diag.FileReplaced.Warnf("replaced %q%s, which was there before this job wrote it", p.replaced[0], andMore(n-1)).
			Fix("to keep the files of every run, put ${transactionId} in file_name_expression"))
	}
	return nil
}

// syncAll syncs directories. One that is gone has nothing to make durable.
func syncAll(ctx context.Context, files store.Store, dirs map[string]bool) error {
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	for dir := range dirs {
		syncs.Go(diag.Guarded(func() error {
			if err := files.Sync(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		}))
	}
	return syncs.Wait()
}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}
