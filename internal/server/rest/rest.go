// Package rest is the server's HTTP API: Culvert's own routes under /api/v1,
// SeaTunnel's REST API, metrics and health.
//
// It neither authenticates nor limits requests; package server does both.
package rest

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

// Options set up the API. Only Jobs and Plugins must be given.
type Options struct {
	Jobs    *jobs.Manager
	Plugins connector.Registry
	Version string
	// Secrets are the server's own, and are masked in errors.
	Secrets *diag.Secrets
	// Level is that of the server's log, which /loggers shows and changes.
	Level *slog.LevelVar
	// LogFile is the path of the server's own log, if it has one.
	LogFile string
	// Reject says that jobs without room are refused, and do not wait.
	Reject bool
	// NoMetrics leaves /metrics and /openmetrics empty.
	NoMetrics bool
	// Service says how the server listens.
	Service Service
}

// Service is the answer of /http-service/status.
type Service struct {
	HTTP  bool `json:"httpEnabled"`
	HTTPS bool `json:"httpsEnabled"`
	// ContextPath has been stripped from requests, and is put before links.
	ContextPath string `json:"contextPath"`
	HTTPPort    int    `json:"httpPort"`
	HTTPSPort   int    `json:"httpsPort"`
	DynamicPort bool   `json:"dynamicPortEnabled"`
	BasicAuth   bool   `json:"basicAuthEnabled"`
	TokenAuth   bool   `json:"tokenAuthEnabled"`
	MutualTLS   bool   `json:"mutualTlsEnabled"`
}

type api struct {
	Options
	tags atomic.Pointer[map[string]string]
}

// route is one operation of openapi.yaml.
type route struct {
	method, path string
	serve        handler
}

// New returns the handler of every route.
func New(opts Options) http.Handler {
	a := newAPI(opts)
	mux := http.NewServeMux()
	for _, r := range a.ownRoutes() {
		mux.Handle(r.method+" "+r.path, a.answering(r.serve, ownStatus))
	}
	return mux
}

func newAPI(opts Options) *api {
	opts.Secrets, opts.Level = cmp.Or(opts.Secrets, &diag.Secrets{}), cmp.Or(opts.Level, &slog.LevelVar{})
	a := &api{Options: opts}
	a.tags.Store(&map[string]string{})
	return a
}
