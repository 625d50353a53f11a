package client_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/server/jobs"
	"github.com/culvert-sync/culvert/internal/server/rest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startServer serves the real API, behind the given middleware.
func startServer(middleware ...func(http.Handler) http.Handler) (url string, stop func()) {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "culvert-client"))
	state := must(ledger.Open(ctx, dir))
	archive := must(savepoint.Open(savepoint.Config{Type: "localfile", DefaultDir: filepath.Join(dir, "savepoints")}, nil, slog.New(slog.DiscardHandler)))
	manager := must(jobs.Open(ctx, jobs.Options{
		Ledger: state, Archive: archive, Plugins: connectors.All, LogDir: filepath.Join(dir, "logs"), Rows: io.Discard,
		Log: func(*diag.Secrets) slog.Handler { return slog.DiscardHandler }, MaxJobs: 8, Slots: 8, History: time.Hour,
	}))
	handler := rest.New(rest.Options{Jobs: manager, Plugins: connectors.All(io.Discard), Version: "1.2.3"})
	for _, wrap := range middleware {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	return server.URL, func() {
		manager.Close()
		server.Close()
		_ = state.Close()
		_ = os.RemoveAll(dir)
	}
}
