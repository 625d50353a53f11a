package cli

import (
	"context"

	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
)

// presenter shows a job from its start until end is called.
type presenter func(context.Context, *engine.Job, *job.Plan) (end func())

// ending is how a job's run ended.
type ending struct {
	job       *engine.Job
	result    engine.Result
	savepoint string // the place of its file
}

// execute admits the job and runs it under the eyes of the user.
func (a *app) execute(ctx context.Context, args *runArgs, plan *job.Plan, present presenter) (*ending, error) {
	state, dir, err := openLedger(ctx, args.stateDir)
	if err != nil {
		return nil, err
	}
	defer state.Close() //nolint:errcheck // every write was synced when it was made

	for _, name := range args.resnapshot {
		if err := plan.Resnapshot(name); err != nil {
			return nil, err
		}
	}
	storage, err := a.openStorage(args.settings, dir)
	if err == nil {
		err = args.fetchSavepoint(ctx, storage, state)
	}
	if err != nil {
		return nil, err
	}
	runner := &engine.Engine{Ledger: state, Log: a.log}
	j, err := runner.Admit(ctx, engine.Request{
		Plan: plan, ID: max(args.id, args.restore), Restore: args.restore != 0, Forget: args.forget, Discard: args.discard, Replays: args.replay, Secrets: a.secrets,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer a.obeySignals(j, cancel)()
	endShow := present(ctx, j, plan)
	end := &ending{job: j, result: j.Run(ctx)}
	endShow()
	end.savepoint = a.storeSavepoint(ctx, storage, state, j, &end.result)
	return end, nil
}
