// Package server is `culvert server`: it puts the job manager, the API and the
// console behind one guarded listener.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/server/config"
	"github.com/culvert-sync/culvert/internal/server/console"
	"github.com/culvert-sync/culvert/internal/server/jobs"
	"github.com/culvert-sync/culvert/internal/server/rest"
)

// lastRequests is how long requests may still take once the jobs have stopped.
const lastRequests = 3 * time.Second

// Options set up a server. Where they and Config both speak, they win.
type Options struct {
	Config   *config.Config
	StateDir string
	Plugins  func(out io.Writer) connector.Registry
	Version  string
	Log      *Log
	// Rows gets the rows that jobs print.
	Rows io.Writer

	// Listen is host:port, or empty for loopback and the port in Config.
	Listen string
	// TLS makes that address serve HTTPS only.
	TLS   *tls.Config
	Token string
	// Hosts are more names under which the server is reached; "*" is any.
	Hosts []string
	// Unauthenticated allows an address beyond loopback without a password or token.
	Unauthenticated bool

	// Cluster is nil if jobs run in this process.
	Cluster  *Cluster
	Capacity Capacity
	// KeepFailed is how long a failed batch job can be restored, or 0 for ever.
	KeepFailed time.Duration
	// Environment and Include let jobs use the server's variables, and include its files.
	Environment, Include bool
	// Folders, if there are any, hold every local file that a job may use.
	Folders []string
	// SecretFiles are kept from jobs, as are the state folder and the files of Config.
	SecretFiles []string
}

// Run serves until ctx ends. Then it checkpoints the jobs, which resume with the next server.
func Run(ctx context.Context, opts Options) error {
	log := opts.Log.Logger()
	doors, err := opts.listen(log)
	if err != nil {
		return err
	}
	defer doors.close()

	state, temporal, err := opts.openState(ctx)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer state.Close() //nolint:errcheck // every write was synced when it was made
	farewell := "stopping: jobs take a checkpoint, and resume at the next start"
	if temporal != nil {
		defer temporal.Close()
		farewell = "stopping: jobs go on"
	}
	manager, err := opts.openJobs(ctx, state, temporal)
	if err != nil {
		return err
	}

	web := &http.Server{
		Handler:           opts.handler(manager, doors),
		ReadHeaderTimeout: headerTime, ReadTimeout: requestTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeaders,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, len(doors))
	for _, d := range doors {
		go func() { failed <- web.Serve(d.Listener) }()
		log.Info("listening on " + d.url() + opts.Config.HTTP.ContextPath)
	}
	select {
	case <-ctx.Done():
	case cause := <-failed:
		err = diag.ServerCannotListen.Errorf("the server can accept no more requests: %w", cause)
	}

	// The API stays up meanwhile, so that it can say why it takes no jobs.
	log.Info(farewell)
	manager.Close()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRequests)
	defer cancel()
	if web.Shutdown(last) != nil {
		_ = web.Close() // its error could only be of the listeners, which are closed
	}
	log.Info("stopped")
	return err
}

func (o *Options) logDir() string  { return filepath.Join(o.StateDir, "logs") }
func (o *Options) logFile() string { return filepath.Join(o.logDir(), "culvert-server.log") }

// openState opens the ledger, and for a cluster Temporal, which may be away but must not refuse.
func (o *Options) openState(ctx context.Context) (*ledger.Ledger, *cluster.Cluster, error) {
	if o.Cluster == nil {
		state, err := ledger.Open(ctx, o.StateDir)
		return state, nil, err
	}
	host, _ := os.Hostname() // it is only for Temporal's pages
	state, temporal, err := o.join(ctx, ProcessName(host))
	if err != nil {
		return nil, nil, err
	}
	if err := temporal.Ping(ctx); err != nil && !diag.IsTransient(err) {
		temporal.Close()
		return nil, nil, errors.Join(err, state.Close())
	}
	return state, temporal, nil
}

func (o *Options) openJobs(ctx context.Context, state *ledger.Ledger, temporal *cluster.Cluster) (*jobs.Manager, error) {
	o.Log.alsoTo(jobs.LogWriter(o.logFile()))
	log, storage := o.Log.Logger(), o.Config.Storage
	storage.DefaultDir = filepath.Join(o.StateDir, "savepoints")
	archive, err := savepoint.Open(storage, o.Log.secrets.Add, log)
	if err != nil {
		return nil, err
	}
	room := o.Capacity
	room.Slots = cmp.Or(room.Slots, o.Config.Slots)
	room = room.complete()
	if temporal == nil {
		log.Info("starting", "version", o.Version, "state", o.StateDir, "max_jobs", room.Jobs, "slots", room.Slots, "memory_mib", room.Memory>>20)
	} else {
		log.Info("starting", "version", o.Version, "temporal", o.Cluster.Temporal.Address)
	}
	return jobs.Open(ctx, jobs.Options{
		Ledger: state, Archive: archive, Cluster: temporal, Plugins: o.Plugins, Loader: o.loader(archive.Dir()),
		LogDir: o.logDir(), Log: o.Log.Handler, Rows: o.Rows,
		MaxJobs: room.Jobs, Slots: room.Slots, Reject: o.Config.Reject, MemoryLimit: room.limitMemory(),
		History: o.Config.History, KeepFailed: o.KeepFailed, KeepLogs: o.Config.KeepLogs,
	})
}

// loader says what submitted jobs may reach.
func (o *Options) loader(savepoints string) job.Loader {
	limits := confine.New(o.Folders...)
	limits.Environment = o.Environment
	l := job.Loader{Defaults: o.Config.Defaults, Confine: limits, Keep: map[string]string{}}
	closeOff := func(what string, paths ...string) {
		for _, path := range paths {
			if path != "" {
				limits.Close(path, what)
				l.Keep[localpath.Real(path)] = what
			}
		}
	}
	closeOff("the server's state folder", o.StateDir)
	closeOff("the server's savepoint storage", savepoints)
	closeOff("the server's settings", o.Config.Files...)
	closeOff("the server's settings", o.SecretFiles...)
	if o.Environment {
		l.Files.LookupEnv = os.LookupEnv
	}
	if o.Include {
		l.Files.ReadFile = func(path string) ([]byte, error) {
			if err := limits.Check(path); err != nil {
				return nil, err
			}
			return hocon.ReadFile(path)
		}
	}
	return l
}

func (o *Options) handler(manager *jobs.Manager, doors doors) http.Handler {
	settings := o.Config.HTTP
	service := rest.Service{ContextPath: settings.ContextPath, DynamicPort: settings.PortRange > 0, BasicAuth: settings.Password != "", TokenAuth: o.Token != ""}
	for _, d := range doors {
		if d.tls == nil {
			service.HTTP, service.HTTPPort = true, d.address().Port
		} else {
			service.HTTPS, service.HTTPSPort, service.MutualTLS = true, d.address().Port, d.tls.ClientCAs != nil
		}
	}
	api := rest.New(rest.Options{
		Jobs: manager, Plugins: o.Plugins(io.Discard), Version: o.Version, Secrets: o.Log.secrets, Level: &o.Log.level, LogFile: o.logFile(),
		Reject: o.Config.Reject, NoMetrics: o.Config.NoMetrics, Service: service,
	})
	return o.guard(doors, mount(settings.ContextPath, api, console.New()))
}
