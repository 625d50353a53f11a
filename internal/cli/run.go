package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/server/config"
)

type runArgs struct {
	jobArgs
	id         int64
	restore    int64
	from       int64 // the job whose state a new one starts from
	replay     int64 // the job whose bad rows are replayed
	discard    bool
	forget     bool
	resnapshot []string
	stateDir   string
	json       bool
	name       string
	config     string // the path of a seatunnel.yaml
	settings   *config.Config
}

const (
	resnapshotHelp  = "empty the target of this captured `table`, and read it afresh; may be repeated"
	stateDirHelp    = "keep the ledger in this `folder` (default $" + stateDirVariable + ", or the user's state folder)"
	jsonSummaryHelp = "print the summary as JSON, and nothing else on standard output"
)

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
	cmd.Flags().StringArrayVar(&args.resnapshot, "resnapshot", nil, resnapshotHelp)
	return cmd
}

// bindRun adds the flags of every command that runs a job.
func (args *runArgs) bindRun(cmd *cobra.Command, idHelp string) {
	args.bind(cmd)
	flags := cmd.Flags()
	flags.Var((*jobID)(&args.id), "job-id", idHelp)
	flags.StringVar(&args.stateDir, "state-dir", "", stateDirHelp)
	flags.StringVarP(&args.name, "name", "n", "", "give the job this `name`, instead of its job.name")
	flags.StringVar(&args.config, "engine-config", "", "take checkpoint defaults and the storage of savepoint files from this seatunnel.yaml `file`")
	flags.BoolVar(&args.json, "json", false, jsonSummaryHelp)
	_ = cmd.MarkFlagDirname("state-dir") // fails only for an unknown flag
}

func (a *app) run(ctx context.Context, args *runArgs) error {
	s := a.perform(ctx, args, func(ctx context.Context, j *engine.Job, plan *job.Plan) func() {
		verb := "started"
		if args.discard {
			verb = "is being discarded"
		} else if j.Resumed {
			verb = "resumed"
		}
		a.log.Info(fmt.Sprintf("job %d %s", j.ID, verb), "name", plan.Env.Name, "mode", plan.Env.Mode)
		return a.showProgress(ctx, j.Status)
	})
	if s.JobID == "" && !args.json {
		return exitFailed
	}
	switch err := a.printSummary(s, args.json); {
	case err != nil && s.JobID != "":
		return a.fail(diag.PrintFailed.Errorf("job %s ended as %s, but its summary could not be printed: %w", s.JobID, s.State, err))
	case s.State == ledger.Failed:
		return exitFailed
	case s.State != ledger.Finished && !args.discard && s.mode == job.Batch:
		return exitUnfinished
	}
	return nil
}

// perform plans and runs a job, and prints its problems. The summary of one that never started has no id.
func (a *app) perform(ctx context.Context, args *runArgs, present presenter) *summary {
	began := time.Now()
	opts := loadOptions{rows: a.stdout, name: args.name, replay: args.replay, stateDir: args.stateDir, offline: args.finished(ctx)}
	if args.json {
		opts.rows = a.stderr
	}
	if args.config != "" && args.settings == nil {
		var problems []*diag.Error
		if args.settings, problems = a.readSettings(args.config); args.settings == nil {
			return a.unstarted(problems)
		}
	}
	if args.settings != nil {
		opts.defaults = args.settings.Defaults
	}
	plan, problems := a.load(ctx, &args.jobArgs, opts)
	if plan == nil {
		return a.unstarted(problems)
	}
	end, err := a.execute(ctx, args, plan, present)
	if err != nil {
		problem := diag.From(err, diag.LedgerFailed)
		a.printProblem(problem, nil)
		return a.unstarted([]*diag.Error{problem})
	}

	j, result := end.job, end.result
	s := summarize(plan, j, result, time.Since(began))
	s.Savepoint = end.savepoint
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
	if !result.Restorable && slices.ContainsFunc(plan.Sources, (*job.Source).Lingers) {
		a.log.Info("the job will not read its replication slot again; `culvert retire " + args.path + "` drops it")
	}
	return s
}

// finished reports whether the id is that of a job that has finished. Such a job
// is planned offline, since its input may be gone by now. Any error with the
// ledger is left for the run to report.
func (args *runArgs) finished(ctx context.Context) bool {
	id := max(args.id, args.restore)
	if id == 0 || args.replay != 0 {
		return false
	}
	state, _, err := openLedger(ctx, args.stateDir)
	if err != nil {
		return false
	}
	defer state.Close() //nolint:errcheck // nothing was written
	stored, err := state.Job(ctx, id)
	// One that is about to be pruned would start anew, and needs a whole plan.
	return err == nil && stored.State == ledger.Finished && time.Since(stored.Updated) < engine.History-time.Hour
}

func (a *app) unstarted(problems []*diag.Error) *summary {
	return &summary{State: ledger.Failed, Sources: []tableCount{}, Sinks: []tableCount{}, Errors: a.report(problems)}
}
