//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/retry"
)

const (
	poll = 100 * time.Millisecond
	// restEvery is the number of faults between two rests.
	restEvery = 20
)

var pause = retry.Sleep

// load is a job with whatever gives it rows.
type load interface {
	start(ctx context.Context) error
	// step does a little work. It is called ten times a second, or as often as it returns.
	step(ctx context.Context) error
	// behind says what has yet to arrive. It is called while no step runs, as outputs is.
	behind(ctx context.Context) error
	outputs() []output
}

// soak is one run. Its own goroutine deals the faults and owns the services; each load has another.
type soak struct {
	setting
	site
	loads   []load
	streams []client.ID
	gauges  []*gauge
	dealt   map[string]int // faults, by kind

	resting  atomic.Bool
	stepping atomic.Int32
	batches  atomic.Int64
	findings sync.Map // what the soak had to do for the product, as keys
}

func (c setting) run(ctx context.Context, dir string) error {
	only, err := regexp.Compile(c.only)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.limit, fmt.Errorf("the soak took more than %s", c.limit))
	defer cancel()
	s := &soak{setting: c, site: site{dir: dir}, dealt: map[string]int{}}
	defer s.close()
	// PostgreSQL may be another user, and has tables below it.
	if err := errors.Join(os.Chmod(dir, 0o711), s.open(c.culvert, c.mysql)); err != nil {
		return err
	}
	blows, err := c.schedule(slices.DeleteFunc(s.allFaults(), func(f fault) bool { return !only.MatchString(f.String()) }))
	if err != nil {
		return err
	}
	log.Printf("seed %d, %d faults, in %s", c.seed, len(blows), dir)
	if err := s.start(ctx); err != nil {
		return err
	}
	began := time.Now()
	err = s.underLoad(ctx, func(ctx context.Context) error { return s.deal(ctx, blows) })
	if ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	if err == nil {
		// Whatever they still hold would arrive now.
		err = errors.Join(s.agent.stop(ctx), s.server.stop(ctx))
	}
	ledger, _ := s.ledgerDisk.number(sizeInKiB) // it is only shown
	fmt.Printf("\nSeed %d took %s. %d batch jobs of %d rows were each compared, and left a ledger of %d KiB.\n\n| Fault | Times |\n|---|---|\n",
		c.seed, time.Since(began).Round(time.Second), s.batches.Load(), items, ledger)
	for _, kind := range slices.Sorted(maps.Keys(s.dealt)) {
		fmt.Printf("| %s | %d |\n", kind, s.dealt[kind])
	}
	err = errors.Join(err, s.judgeGauges(), s.judgeRows())
	for finding := range s.findings.Range {
		err = errors.Join(err, errors.New(finding.(string)))
	}
	return err
}

// start returns once the jobs run and have their snapshots.
func (s *soak) start(ctx context.Context) error {
	s.gauges, s.loads = s.allGauges(), []load{&edgeLoad{soak: s}, &batchLoad{soak: s, source: s.sources()[0]}}
	for i, source := range s.sources() {
		s.loads = append(s.loads, &cdcLoad{soak: s, source: source, random: rand.New(rand.NewPCG(s.seed, uint64(1+i)))})
	}
	if err := s.server.start(); err != nil {
		return err
	}
	for _, l := range s.loads {
		if err := l.start(ctx); err != nil {
			return err
		}
	}
	return s.rest(ctx)
}

// underLoad runs work beside the loads. The first to fail ends the others.
func (s *soak) underLoad(ctx context.Context, work func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	var loads sync.WaitGroup
	defer loads.Wait()
	defer fail(nil)
	for _, l := range s.loads {
		loads.Go(func() {
			for pause(ctx, poll) == nil {
				if s.stepping.Add(1); !s.resting.Load() {
					if err := l.step(ctx); err != nil {
						fail(err)
					}
				}
				s.stepping.Add(-1)
			}
		})
	}
	err := work(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

func (s *soak) deal(ctx context.Context, blows []blow) error {
	for i, b := range blows {
		s.resting.Store(false)
		err := cmp.Or(pause(ctx, b.lull), s.server.died(), s.agent.died())
		if err == nil {
			log.Printf("%d %s, %s", i+1, b, b.length.Round(time.Millisecond))
			s.dealt[b.kind]++
			err = b.strike(ctx, b)
		}
		rests := (len(blows)-1-i)%restEvery == 0
		if err == nil && (rests || !b.hasty) {
			err = s.awaitProgress(ctx)
		}
		if err == nil && rests {
			err = s.rest(ctx)
			if spared := !slices.ContainsFunc(blows[i:], func(b blow) bool { return b.ends }); err == nil && spared {
				err = s.sample(ctx)
			}
		}
		if err != nil {
			return fmt.Errorf("at fault %d (%s): %w", i+1, b, err)
		}
	}
	return nil
}

// rest stops the loads, and waits until all their rows have arrived.
func (s *soak) rest(ctx context.Context) error {
	s.resting.Store(true)
	return s.await(ctx, func() (err error) {
		if s.stepping.Load() > 0 {
			return errors.New("a batch job or a transaction does not end")
		}
		for _, id := range s.streams {
			_, stopped := s.written(ctx, id)
			err = cmp.Or(err, stopped)
		}
		for i := 0; err == nil && i < len(s.loads); i++ {
			err = s.loads[i].behind(ctx)
		}
		return err
	})
}

// eventually tries until there is no error, or its patience is at an end.
func (s *soak) eventually(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(s.patience); ; {
		err := try()
		if err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", s.patience, err)
		}
		if err := pause(ctx, poll); err != nil {
			return err
		}
	}
}

// await is [soak.eventually] for the soak's own goroutine, and fails at once if a service has died.
func (s *soak) await(ctx context.Context, try func() error) error {
	var died error
	err := s.eventually(ctx, func() error {
		if died = cmp.Or(s.server.died(), s.agent.died()); died != nil {
			return nil //nolint:nilerr // it ends the waiting, and is returned below
		}
		return try()
	})
	return cmp.Or(died, err)
}

// judgeRows compares every row. It then damages each output, and the comparison must fail.
func (s *soak) judgeRows() (all error) {
	fmt.Println("\n| Output | Rows | Verdict |\n|---|---|---|")
	for _, l := range s.loads {
		for _, o := range l.outputs() {
			rows, err := o.compare()
			if err == nil {
				err = o.spoil()
				if _, again := o.compare(); err == nil && !errors.Is(again, errDiffer) {
					err = fmt.Errorf("%s: the comparison missed a damaged row", o.name)
				}
			}
			verdict := "the same; a row damaged on purpose was noticed"
			if all = errors.Join(all, err); err != nil {
				verdict = "FAILED"
			}
			fmt.Printf("| %s | %d | %s |\n", o.name, rows, verdict)
		}
	}
	return all
}
