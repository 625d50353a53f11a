//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// fewestSamples is how many it takes to tell growth from noise.
	fewestSamples = 6
	sizeInKiB     = "SELECT page_count * page_size / 1024 FROM pragma_page_count, pragma_page_size"
)

// gauge is something that must not grow while one server and one agent live.
type gauge struct {
	name string
	read func() (int64, error)
	// slack is the rise that counts as noise.
	slack   int64
	samples []int64
}

// grows reports whether even the lowest of the last third of the samples is clearly above all of the first third.
func (g *gauge) grows() bool {
	third := len(g.samples) / 3
	return len(g.samples) >= fewestSamples && slices.Min(g.samples[len(g.samples)-third:]) > slices.Max(g.samples[:third])+g.slack
}

func (s *soak) goroutines(p *service) (int64, error) {
	if p == s.agent {
		return p.metric("culvert_agent_goroutines")
	}
	return p.metric("go_goroutines")
}

func (s *soak) allGauges() (all []*gauge) {
	add := func(name string, slack int64, read func() (int64, error)) {
		all = append(all, &gauge{name: name, slack: slack, read: read})
	}
	for _, p := range []*service{s.server, s.agent} {
		add(p.name+": resident KiB", map[*service]int64{s.server: 8 << 10, s.agent: 3 << 10}[p], p.resident)
		add(p.name+": goroutines", 2, func() (int64, error) { return s.goroutines(p) })
		add(p.name+": open files", 2, p.openFiles)
	}
	add("agent: WAL KiB", 512, func() (int64, error) { return s.walDisk.number(sizeInKiB) })
	// The history of finished jobs is meant to grow, until it expires.
	add("ledger: KiB beside the jobs' history", 256, func() (int64, error) {
		return s.ledgerDisk.number("SELECT (" + sizeInKiB + `) - sum(pgsize) / 1024 FROM dbstat JOIN sqlite_schema USING (name)
			WHERE tbl_name IN ('jobs', 'submissions', 'counts')`)
	})
	add("ledger: rows of work", 0, func() (int64, error) {
		return s.ledgerDisk.number("SELECT (SELECT count(*) FROM splits) + (SELECT count(*) FROM lanes) + (SELECT count(*) FROM held) + (SELECT count(*) FROM inbox)")
	})
	add("staged files", 0, func() (int64, error) {
		_, staged, err := filesIn(s.filesDisk.dir)
		return int64(len(staged)), err
	})
	add("marker rows", 0, func() (int64, error) { return s.target().number("SELECT count(*) FROM culvert_markers") })
	add("postgres: KiB of log that slots keep", 16<<10, func() (int64, error) {
		return s.sources()[0].number("SELECT (sum(pg_current_wal_lsn() - restart_lsn) / 1024)::bigint FROM pg_replication_slots")
	})
	for _, db := range s.databases {
		add(db.name+": sessions", 2, db.sessions)
	}
	return all
}

// sample notes the lowest of a few readings of each gauge, since what is on its way out is no leak.
func (s *soak) sample(ctx context.Context) error {
	lowest := slices.Repeat([]int64{math.MaxInt64}, len(s.gauges))
	for range 3 {
		for i, g := range s.gauges {
			err := s.await(ctx, func() error {
				n, err := g.read()
				if err == nil {
					lowest[i] = min(lowest[i], n)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", g.name, err)
			}
		}
		time.Sleep(2 * poll)
	}
	for i, g := range s.gauges {
		g.samples = append(g.samples, lowest[i])
	}
	return nil
}

func (s *soak) judgeGauges() (err error) {
	fmt.Println("\n| At rest | Samples | Verdict |\n|---|---|---|")
	for _, g := range s.gauges {
		verdict := "flat"
		if len(g.samples) < fewestSamples {
			verdict = "too few to tell"
		} else if g.grows() {
			verdict, err = "GROWS", errors.Join(err, fmt.Errorf("%s grows", g.name))
		}
		fmt.Printf("| %s | %v | %s |\n", g.name, g.samples, verdict)
	}
	return err
}
