package cli

import (
	"context"
	"io"
	"time"

	"github.com/culvert-sync/culvert/internal/copyjob"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// copying is one run of `culvert copy`.
type copying struct {
	*app
	args    *copyArgs
	planner *copyjob.Planner
	note    string // the path of its [copyjob.Pending]
}

func (c *copying) run(ctx context.Context) error {
	dir, err := stateDir(c.args.stateDir)
	c.note = c.planner.PendingPath(dir)
	var s *summary
	switch {
	case c.args.printJob:
		err = c.printJob(ctx)
	case err != nil:
	case c.args.unfollow:
		err = c.unfollow(ctx)
	default:
		s, err = c.copy(ctx)
	}
	return c.conclude(s, err)
}

// conclude prints how the copy ended, and returns its exit code.
func (c *copying) conclude(s *summary, err error) error {
	var code error
	if err != nil {
		problem := c.planner.Reword(diag.From(err, diag.PluginFailed))
		c.printProblem(problem, nil)
		if code = exitFailed; problem.Code == diag.BadUsage {
			code = exitUsage
		}
		if s == nil {
			s = c.unstarted(nil)
		}
		s.Errors = c.report([]*diag.Error{problem})
	}
	if s == nil {
		return nil
	}
	if err := c.printEnd(s); err != nil {
		return c.fail(err)
	}
	switch {
	case s.State == ledger.Finished:
		// Last of all, so that after a kill the same command finds that there is nothing to do.
		if err := copyjob.RemovePending(c.note); err != nil {
			return c.fail(err)
		}
	case code == nil && s.mode == job.Batch:
		return exitUnfinished
	}
	return code
}

// inspect makes the job, and shows what was found.
func (c *copying) inspect(ctx context.Context) (*copyjob.Job, error) {
	from, _ := c.planner.Sides()
	if c.screen.Live() {
		c.screen.Show(terminal.Clip(diag.Printable("Looking at "+from+"…", ""), c.screen.Width()))
		defer c.screen.Show("")
	}
	j, err := c.planner.Job(ctx)
	if err == nil {
		c.printFindings(j)
	}
	return j, err
}

// load plans a job's text, and returns its first error.
func (c *copying) load(ctx context.Context, text string, opts loadOptions) (*job.Plan, []*diag.Error, error) {
	opts.rows, opts.stateDir = io.Discard, c.args.stateDir
	plan, list := c.loader(c.planner.Files(), opts).Load(ctx, copyjob.TextName, []byte(text))
	for _, problem := range list.All() {
		if !problem.Warning {
			return nil, nil, problem
		}
	}
	return plan, list.All(), nil
}

func (c *copying) copy(ctx context.Context) (*summary, error) {
	began := time.Now()
	j, err := c.inspect(ctx)
	if err != nil {
		return nil, err
	}
	plan, warnings, err := c.load(ctx, j.Text(), loadOptions{})
	if err != nil {
		return nil, err
	}
	if err := j.Pin(ctx, plan.Sources[0].Impl); err != nil {
		return nil, err
	}
	earlier, err := c.earlierRun(ctx, j, plan)
	if err != nil {
		return nil, err
	}
	if err := c.planner.CheckSides(ctx, j, plan, earlier); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		if warning = c.planner.Vet(warning); warning != nil && !warning.Warning {
			return nil, warning
		} else if warning != nil {
			c.printProblem(c.planner.Reword(warning), nil)
		}
	}
	note := copyjob.Pending{ID: earlier.ID, Fingerprint: j.Fingerprint(), Text: j.Text()}
	if note.ID == 0 {
		note.ID = engine.NewID()
	}
	if err := note.Write(c.note); err != nil {
		return nil, err
	}
	run := &runArgs{id: note.ID, stateDir: c.args.stateDir, resnapshot: c.args.resnapshot}
	end, err := c.execute(ctx, run, plan, func(ctx context.Context, started *engine.Job, _ *job.Plan) func() {
		c.printStart(started.Resumed)
		return c.showProgress(ctx, started.Status)
	})
	if err != nil {
		return nil, diag.From(err, diag.LedgerFailed)
	}
	if end.result.State == ledger.Failed && !c.args.Follow {
		c.tidy(ctx)
	}
	return summarize(plan, end.job, end.result, time.Since(began)), end.result.Err
}
