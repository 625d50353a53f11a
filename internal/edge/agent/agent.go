// Package agent is the culvert-agent command.
//
// A running agent is four goroutines, none of which waits for the network but the last:
//
//	read    files ─► events ─► compressed batches
//	write   batches and positions ─► WAL, as many to one sync as are waiting
//	sweep   stores the cursors, and deletes the batches that have settled
//	ship    WAL ─► source
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/edge/ship"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// memoryWAL is the most that an agent without a WAL file holds.
const memoryWAL = 8 << 20

// Agent reads one input and ships it to one output.
type Agent struct {
	Config  *config.Config
	Home    string // the folder of the identity file
	WALPath string // absolute
	Console io.Writer
	Log     *slog.Logger

	started bool // it got as far as reading
	shipped ship.Counters
	current atomic.Pointer[spool]
}

// Run works until ctx ends, then stores what it has read and returns nil.
func (a *Agent) Run(ctx context.Context) error {
	if address := a.Config.MetricsListen; address != "" {
		stop, err := a.serveMetrics(address)
		if err != nil {
			return err
		}
		defer stop()
	}
	// Opening a WAL repairs it. One that breaks again and again is on a failing disk.
	const mostRepairs, calm = 3, time.Minute
	for repairs := 0; ; repairs++ {
		started := time.Now()
		err := a.runOnce(ctx)
		if time.Since(started) > calm {
			repairs = 0
		}
		if !errors.Is(err, wal.ErrDamaged) {
			return err
		}
		if repairs == mostRepairs {
			return diag.WALFailed.Errorf("%s breaks as soon as it is repaired: %w", a.WALPath, err).Fix("check the disk")
		}
		if diag.Log(a.Log, diag.WALDamaged.Warnf("%v; opening it again", err)); ctx.Err() != nil {
			return nil
		}
	}
}

func (a *Agent) walOptions() wal.Options {
	queue := a.Config.Queue
	o := wal.Options{Path: a.WALPath, MaxSize: queue.MaxSize, Retention: queue.AckedRetention, Log: a.Log}
	if queue.InMemory {
		o.Path, o.MaxSize = "", min(o.MaxSize, memoryWAL)
	}
	return o
}

func (a *Agent) runOnce(ctx context.Context) (err error) {
	options := a.walOptions()
	w, err := wal.Open(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil // a stop cut the start short
		}
		return err
	}
	defer func() { err = cmp.Or(err, w.Close()) }()
	if err := a.identify(w); err != nil {
		return err
	}
	stored, err := w.Positions()
	if err != nil {
		return err
	}
	input := a.Config.Input
	input.Log, input.FromBeginning = a.Log, input.FromBeginning || w.State().Reread
	tailer, err := tail.Open(input, stored)
	if err != nil {
		return err
	}
	defer tailer.Close()

	s := &spool{
		Agent: a, wal: w, tailer: tailer,
		batchBytes: int(min(wire.BlobTarget, options.MaxSize/8)),
		parcels:    make(chan parcel, queuedParcels),
		memory:     semaphore.NewWeighted(queuedBytes),
	}
	if err := s.storeStart(); err != nil {
		return err
	}
	a.started = true
	a.current.Store(s)
	defer a.current.Store(nil)
	state := w.State()
	a.Log.Info("BOOTSTRAP_READY", "agent", state.Agent, "wal", cmp.Or(options.Path, "in memory"), "events_in_wal", state.Live.Events)
	if state.Dead.Events > 0 {
		diag.Log(a.Log, diag.BatchRefused.Warnf("the WAL holds %d DEAD events", state.Dead.Events).Fix("see `culvert-agent db wal-list --status DEAD`"))
	}
	return s.run(ctx)
}

// run ends in order: reading stops, what was read is stored, and the shipper has a moment to send it.
func (s *spool) run(stop context.Context) error {
	group, working := errgroup.WithContext(context.WithoutCancel(stop))
	reading, stopReading := context.WithCancel(working)
	defer stopReading()
	defer context.AfterFunc(stop, stopReading)()
	shipping, stopShipping := context.WithCancel(working)
	defer stopShipping()

	var unreadable error // which, unlike the other errors, still lets the rest finish
	written := make(chan struct{})
	group.Go(func() error {
		unreadable = s.read(reading)
		close(s.parcels)
		stopReading()
		return nil
	})
	group.Go(func() error {
		defer close(written)
		err := s.write(reading)
		time.AfterFunc(ship.DrainTime, stopShipping)
		return err
	})
	group.Go(func() error {
		defer stopShipping()
		host, _ := os.Hostname() // a label, which may be empty
		shipper := &ship.Shipper{Config: s.Config, WAL: s.wal, Host: host, Console: s.Console, Log: s.Log, Counters: &s.shipped, Drain: written}
		return shipper.Run(shipping)
	})
	group.Go(func() error { return s.sweep(shipping) })
	err := group.Wait()

	// Even after a fatal reply, what the source has confirmed must not be sent again.
	last, cancel := context.WithTimeout(context.Background(), ship.DrainTime)
	defer cancel()
	if !errors.Is(err, wal.ErrDamaged) {
		if err := s.wal.Sync(last); err != nil {
			diag.Log(s.Log, diag.WALFailed.Warnf("cannot store how far sending has come: %v", err))
		}
		if backlog, _, err := s.wal.Backlog(); err == nil {
			s.Log.Info("stopped", "unsettled_events", backlog.Events)
		}
	}
	return cmp.Or(err, unreadable)
}
