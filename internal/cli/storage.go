package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/server/config"
)

// storageLimit keeps an unreachable storage from holding up a job's end.
const storageLimit = 30 * time.Second

// readSettings reads a seatunnel.yaml and prints its problems. It returns nil if any is an error.
func (a *app) readSettings(path string) (*config.Config, []*diag.Error) {
	settings, problems := config.Load(path, a.secrets)
	for _, p := range problems {
		a.printProblem(p, nil)
	}
	return settings, problems
}

// openStorage returns nil for a run without a seatunnel.yaml, whose savepoint is only in its ledger.
func (a *app) openStorage(settings *config.Config, stateDir string) (*savepoint.Storage, error) {
	if settings == nil {
		return nil, nil
	}
	storage := settings.Storage
	storage.DefaultDir = filepath.Join(stateDir, "savepoints")
	return savepoint.Open(storage, a.secrets.Add, a.log)
}

// fetchSavepoint puts the newest state of the job to restore in the ledger.
func (args *runArgs) fetchSavepoint(ctx context.Context, storage *savepoint.Storage, state *ledger.Ledger) error {
	from := cmp.Or(args.from, args.restore)
	if storage == nil || from == 0 {
		return nil
	}
	return storage.Restore(ctx, state, from, max(args.id, args.restore))
}

// storeSavepoint writes the file of a job that stopped at a savepoint, and removes
// those of one that has ended for good.
func (a *app) storeSavepoint(ctx context.Context, storage *savepoint.Storage, state *ledger.Ledger, j *engine.Job, result *engine.Result) (place string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storageLimit)
	defer cancel()
	var err error
	switch {
	case storage == nil:
	case result.State == ledger.SavepointDone:
		if place, err = storage.Save(ctx, state, j.ID); err != nil {
			result.State, result.Err = ledger.Failed, diag.SavepointFailed.Errorf("the job has stopped, but its savepoint file could not be written: %w", err).
				Fix("nothing is lost; the job can be restored on this machine")
		}
	case j.Resumed && !result.Restorable:
		if err = storage.Forget(ctx, j.ID); err != nil {
			diag.Log(a.log, diag.CleanupFailed.Warnf("the job's savepoint files could not be removed: %w", err))
		}
	}
	return place
}
