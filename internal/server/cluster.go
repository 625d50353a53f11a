package server

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

// Cluster says which cluster a server or a worker belongs to.
type Cluster struct {
	Temporal cluster.Config
	// Ledger is a postgres:// URL.
	Ledger string
}

// Member describes a worker.
type Member struct {
	Name, Host string
	Tags       map[string]string
	// Shared are folders that other machines have mounted at the same paths.
	Shared []string
}

// patiently waits for a system that may start later than this process.
func (o *Options) patiently(ctx context.Context, try func() error) error {
	return retry.Policy{Attempts: retry.Endless, First: 250 * time.Millisecond, Longest: 5 * time.Second, Log: o.Log.Logger()}.Do(ctx, "starting", try)
}

// join opens the cluster's ledger, and its connection to Temporal without trying that.
func (o *Options) join(ctx context.Context, identity string) (state *ledger.Ledger, temporal *cluster.Cluster, err error) {
	var name string
	err = o.patiently(ctx, func() (err error) {
		if state == nil {
			if state, err = ledger.OpenPostgres(ctx, o.Cluster.Ledger, o.Log.secrets.Add); err != nil {
				return err
			}
		}
		name, err = state.Cluster(ctx)
		return err
	})
	if err == nil {
		temporal, err = cluster.Open(o.Cluster.Temporal, name, identity, o.Log.Logger())
	}
	if err != nil && state != nil {
		_ = state.Close() // there is an error already
	}
	return state, temporal, err
}

// ProcessName names a process of a cluster that was given no name.
func ProcessName(host string) string { return fmt.Sprintf("%s-%d", host, os.Getpid()) }

// Work runs a cluster's lanes until ctx ends, and then hands them to the other workers. Of the
// options it uses those that say what jobs may reach, the capacity and the cluster.
func Work(ctx context.Context, opts Options, self Member) error {
	state, temporal, err := opts.join(ctx, self.Name)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer temporal.Close()
	if err := opts.patiently(ctx, func() error { return temporal.Ping(ctx) }); err != nil {
		return unlessEnded(ctx, err)
	}
	log, room := opts.Log.Logger(), opts.Capacity.complete()
	limit := room.limitMemory()
	log.Info("working", "name", self.Name, "version", opts.Version, "slots", room.Slots)
	defer context.AfterFunc(ctx, func() { log.Info("stopping: lanes take a checkpoint, and move to other workers") })()
	// The ledger is not closed, since that would wait for a server that may be gone.
	err = jobs.Work(ctx, jobs.WorkerOptions{
		Ledger: state, Cluster: temporal, Plugins: opts.Plugins, Loader: opts.loader(""), Log: opts.Log.Handler, Rows: opts.Rows, Shared: self.Shared, MemoryLimit: limit,
		Self: client.Worker{Name: self.Name, Host: self.Host, Version: opts.Version, Tags: self.Tags, Slots: room.Slots},
	})
	log.Info("stopped")
	return err
}

// unlessEnded drops the error of a start that a signal cut short.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = nil
	}
	return err
}
