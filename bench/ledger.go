//go:build unix

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// ledgerWrites has lanes of several processes checkpoint into one ledger as fast as they can.
func (s *setting) ledgerWrites() (result, error) {
	const jobs, lanes, span = 8, 8, 10 * time.Second
	url, stop, err := startLedger()
	if err != nil {
		return result{}, err
	}
	defer stop()
	ctx := context.Background()
	var processes [clusterWorkers]*ledger.Ledger
	for i := range processes {
		if processes[i], err = ledger.OpenPostgres(ctx, url, func(string) {}); err != nil {
			return result{}, err
		}
	}
	var group errgroup.Group
	var writes atomic.Int64
	deadline := sync.OnceValue(func() time.Time { return time.Now().Add(span) })
	for job := int64(1); job <= jobs; job++ {
		generation, err := beginJob(ctx, processes[0], job, lanes)
		if err != nil {
			return result{}, err
		}
		for index := range lanes {
			group.Go(func() error {
				return checkpointUntil(ctx, processes[index%len(processes)].Join(job, generation), index, lanes, deadline(), &writes)
			})
		}
	}
	err = group.Wait()
	return result{
		headline: fmt.Sprintf("**%.0f** a second", float64(writes.Load())/span.Seconds()),
		note:     fmt.Sprintf("%d lanes of %d jobs, each checkpoint two synced writes", jobs*lanes, jobs),
	}, err
}

func beginJob(ctx context.Context, l *ledger.Ledger, job int64, lanes int) (generation int64, err error) {
	if err := l.Create(ctx, ledger.Job{ID: job}); err != nil {
		return 0, err
	}
	run, err := l.Start(ctx, job, ledger.Outline{})
	if err != nil {
		return 0, err
	}
	enumerator, err := run.RegisterEnumerator(ctx, 0, 1)
	for i := 0; i < lanes && err == nil; i++ {
		_, err = enumerator.Add(ctx, nil, []connector.Split{{ID: fmt.Sprint(i), Unbounded: true}})
	}
	return run.Generation, err
}

func checkpointUntil(ctx context.Context, run ledger.Run, index, lanes int, deadline time.Time, writes *atomic.Int64) error {
	lane, err := run.RegisterLane(ctx, ledger.LaneID{Index: index}, 1)
	if err == nil {
		_, _, err = lane.Claim(ctx, lanes, false)
	}
	state := make([]byte, 200) // about a position or a token
	for err == nil && time.Now().Before(deadline) {
		err = lane.Record(ctx, &ledger.Record{
			Checkpoint: lane.Checkpoint + 1, Positions: []ledger.Position{{Split: fmt.Sprint(index), At: state}},
			Tokens: []ledger.Token{{Next: ledger.Commit, Data: state}},
			Counts: []ledger.Count{{Side: ledger.Read, Table: "t", Rows: 1}, {Side: ledger.Written, Table: "t", Rows: 1}},
		})
		if err == nil {
			err = lane.Settle(ctx)
			writes.Add(2)
		}
	}
	return err
}
