//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cdcLatency makes 1,000 changes a second beside a job with default settings, and
// times each transaction from its start in the source until the target shows it.
func (s *setting) cdcLatency() (result, error) {
	const inserts, pace = 5, 10 * time.Millisecond
	transactions := max(300, s.rows/1000)
	orders := transactions * inserts
	return s.withMirror(orders, func(m *mirror) (result, error) {
		m.source.SQL.SetMaxIdleConns(1)
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		var began time.Time
		var delays []time.Duration
		written := make(chan error, 1)
		// Delays count from when a transaction was due, so a source that falls behind hides none.
		due := func(n int) time.Time { return began.Add(time.Duration(n) * pace) }
		write := func() (err error) {
			for n := 0; n < transactions && err == nil; n++ {
				time.Sleep(time.Until(due(n)))
				_, err = m.source.SQL.ExecContext(ctx, transaction(fmt.Sprint(n), inserts, orders))
			}
			return err
		}
		watch := func() (bool, error) {
			id, err := m.newest()
			if began.IsZero() {
				if id == orders { // the snapshot is there; until then even the table may not be
					began = time.Now()
					go func() { written <- write() }()
				}
				return false, nil
			}
			for len(delays) < (id-orders)/inserts {
				delays = append(delays, time.Since(due(len(delays))))
			}
			select {
			case failure := <-written:
				err = errors.Join(err, failure)
			default:
			}
			return len(delays) == transactions, err
		}
		var run trials
		if err := run.add(side{reset: func() error { return nil }, command: m.job("cdc-latency"), until: watch, check: m.checkEqual}); err != nil {
			return result{}, err
		}
		slices.Sort(delays)
		p99 := delays[len(delays)*99/100]
		return result{
			culvert: figures{time: p99, peak: run.peak}, headline: fmt.Sprintf("99%% within **%d ms**", p99.Milliseconds()),
			note: fmt.Sprintf("equal after %d changes at 1,000 a second; median %d ms, longest %d ms",
				2*orders, delays[len(delays)/2].Milliseconds(), delays[len(delays)-1].Milliseconds()),
		}, nil
	})
}
