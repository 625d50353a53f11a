package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

type runArgs struct {
	jobArgs
	id         int64
	restore    int64
	replay     int64 // the job whose bad rows are replayed
	discard    bool
	forget     bool
	resnapshot []string
	stateDir   string
	json       bool
}

func (a *app) runCommand() *cobra.Command {
	var args runArgs
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Run a job file",
		Long: `Run a job file, in HOCON or JSON.

Ctrl-C or SIGTERM takes a savepoint and prints the command that resumes; a second one cancels.

Exit codes: 0 success, 1 a bad or failed job, 2 bad usage, 3 a batch job stopped unfinished.`,
		Example: `  culvert run orders.conf -i day=2026-03-01
  culvert run orders.conf --job-id 20260301   # safe for a scheduler to retry`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if args.id != 0 && args.restore != 0 && args.id != args.restore {
				return errors.New("--job-id and --restore name different jobs; a job keeps its id when it is restored")
			}
			if args.resnapshot != nil && args.id == 0 && args.restore == 0 {
				return errors.New("--resnapshot needs --restore or --job-id; a new job reads every table anyway")
			}
			return a.run(cmd.Context(), &args)
		},
	}
	args.bindRun(cmd, "run under this `id`, resuming that job if it is unfinished")
	cmd.Flags().Var((*jobID)(&args.restore), "restore", "resume the job with this `id`, which must exist")
	cmd.Flags().BoolVar(&args.forget, "forget", false, "forget the cursors that earlier jobs of this name left, and read everything")
	cmd.Flags().StringArrayVar(&args.resnapshot, "resnapshot", nil, "empty the target of this captured `table`, and read it afresh; may be repeated")
	return cmd
}

// bindRun adds the flags of every command that runs a job.
func (args *runArgs) bindRun(cmd *cobra.Command, idHelp string) {
	args.bind(cmd)
	flags := cmd.Flags()
	flags.Var((*jobID)(&args.id), "job-id", idHelp)
	flags.StringVar(&args.stateDir, "state-dir", "", "keep the ledger in this `folder` (default $"+stateDirVariable+", or the user's state folder)")
	flags.BoolVar(&args.json, "json", false, "print the summary as JSON, and nothing else on standard output")
	_ = cmd.MarkFlagDirname("state-dir") // fails only for an unknown flag
}

func (a *app) run(ctx context.Context, args *runArgs) error {
	began, rows := time.Now(), a.stdout
	if args.json {
		rows = a.stderr
	}
	plan, problems := a.load(ctx, &args.jobArgs, loadOptions{rows: rows, replay: args.replay, stateDir: args.stateDir, offline: args.finished(ctx)})
	if plan == nil {
		return a.refuse(args, problems)
	}
	result, j, err := a.execute(ctx, args, plan)
	if err != nil {
		problem := diag.From(err, diag.LedgerFailed)
		a.printProblem(problem, nil)
		return a.refuse(args, []*diag.Error{problem})
	}

	s := summarize(plan, j, result, time.Since(began))
	if result.Err != nil {
		problem := diag.From(result.Err, diag.PluginFailed)
		a.printProblem(problem, nil)
		s.Errors = a.report([]*diag.Error{problem})
	}
	switch {
	case result.Restorable && args.replay != 0:
		s.Resume = a.commandLine("replay", args, "--job-id", args.replay)
	case result.Restorable:
		s.Resume = a.commandLine("run", args, "--restore", j.ID)
	case s.RowsRejected > 0:
		s.Replay = a.commandLine("replay", args, "--job-id", j.ID)
	}
	if !result.Restorable && slices.ContainsFunc(plan.Sources, keepsUpstreamState) {
		a.log.Info("the job will not read its replication slot again; `culvert retire " + args.path + "` drops it")
	}
	switch err := a.printSummary(s, args.json); {
	case err != nil:
		return a.fail(diag.PrintFailed.Errorf("job %d ended as %s, but its summary could not be printed: %w", j.ID, result.State, err))
	case result.State == ledger.Failed:
		return exitFailed
	case result.State != ledger.Finished && !args.discard && plan.Env.Mode == job.Batch:
		return exitUnfinished
	}
	return nil
}

func keepsUpstreamState(source *job.Source) bool {
	_, ok := source.Impl.(connector.Retirer)
	return ok
}

// finished reports whether the id is that of a job that has finished. Such a job
// is planned offline, since its input may be gone by now. Any error with the
// ledger is left for the run to report.
func (args *runArgs) finished(ctx context.Context) bool {
	id := max(args.id, args.restore)
	dir, err := stateDir(args.stateDir)
	if id == 0 || args.replay != 0 || err != nil {
		return false
	}
	state, err := ledger.Open(ctx, dir)
	if err != nil {
		return false
	}
	defer state.Close() //nolint:errcheck // nothing was written
	stored, err := state.Job(ctx, id)
	// One that is about to be pruned would start anew, and needs a whole plan.
	return err == nil && stored.State == ledger.Finished && time.Since(stored.Updated) < engine.History-time.Hour
}

// refuse ends a run whose job never started. Its problems have been printed.
func (a *app) refuse(args *runArgs, problems []*diag.Error) error {
	if args.json {
		_ = a.printSummary(&summary{State: ledger.Failed, Sources: []tableCount{}, Sinks: []tableCount{}, Errors: a.report(problems)}, true)
	}
	return exitFailed
}

// execute admits the job and runs it under the eyes of the user.
func (a *app) execute(ctx context.Context, args *runArgs, plan *job.Plan) (engine.Result, *engine.Job, error) {
	dir, err := stateDir(args.stateDir)
	if err != nil {
		return engine.Result{}, nil, err
	}
	state, err := ledger.Open(ctx, dir)
	if err != nil {
		return engine.Result{}, nil, err
	}
	defer state.Close() //nolint:errcheck // every write was synced when it was made

	for _, name := range args.resnapshot {
		if err := plan.Resnapshot(name); err != nil {
			return engine.Result{}, nil, err
		}
	}
	runner := &engine.Engine{Ledger: state, Log: a.log}
	j, err := runner.Admit(ctx, engine.Request{
		Plan: plan, ID: max(args.id, args.restore), Restore: args.restore != 0, Forget: args.forget, Discard: args.discard, Replays: args.replay, Secrets: a.secrets,
	})
	if err != nil {
		return engine.Result{}, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer a.obeySignals(j, cancel)()
	verb := "started"
	if args.discard {
		verb = "is being discarded"
	} else if j.Resumed {
		verb = "resumed"
	}
	a.log.Info(fmt.Sprintf("job %d %s", j.ID, verb), "name", plan.Env.Name, "mode", plan.Env.Mode)
	defer a.showProgress(ctx, j)()
	return j.Run(ctx), j, nil
}
