package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/server/config"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// exitScriptUsage is seatunnel.sh's exit code for help, and for a flag that it cannot parse.
const exitScriptUsage exitCode = 234

// script stands in for seatunnel.sh. Scripts read that one's log on standard output,
// so the lines that they look for go there.
type script struct {
	session
	args *scriptArgs
}

// runScript does the one thing that a command line of seatunnel.sh asks for.
func (a *app) runScript(ctx context.Context, words []string) error {
	args, err := parseScriptArgs(words)
	if err != nil {
		a.printProblem(diag.BadUsage.Errorf("%w", err).Fix("`culvert -m local --help` lists seatunnel.sh's flags"), nil)
		return exitScriptUsage
	}
	if args.help {
		a.printScriptUsage(args.flags())
		return exitScriptUsage
	}
	for _, word := range args.strays {
		// Only its name is shown, since the rest may be a secret.
		if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "-D") {
			a.log.Warn(fmt.Sprintf("the unknown flag %.40q is ignored", name))
		}
	}
	s := &script{args: args, session: session{
		app: a, unreachable: "add `-m local` to run a job in this process, or start `culvert server`; " + serverVariable + " or --server names another address",
	}}
	if err = s.act(ctx); s.tell(err) != nil {
		return exitFailed
	}
	return err
}

func (a *app) printScriptUsage(flags []scriptFlag) {
	a.printf("Usage: culvert [flags], with the flags of seatunnel.sh. `culvert --help` lists Culvert's own commands.\n\n")
	for _, f := range flags {
		a.printf("  %s\n      %s\n", strings.TrimSpace(f.names+" "+f.value), f.help)
	}
}

// act goes by seatunnel.sh's priorities.
func (s *script) act(ctx context.Context) error {
	args := s.args
	offline := args.check || args.dryRun != "" || args.encrypt || args.decrypt
	query := s.query()
	switch {
	case args.path == "" && (offline || query == nil):
		return diag.BadUsage.Errorf("no job file is named").Fix("add --config FILE")
	case args.check || args.dryRun != "":
		return s.dryRun(ctx)
	case args.encrypt:
		return s.recode(job.Shade)
	case args.decrypt:
		return s.recode(job.Unshade)
	case query == nil && args.master == "local":
		return s.runLocally(ctx)
	}
	// Its mistakes are for the server that uses it to report.
	settings, _ := config.Load("", &diag.Secrets{})
	if err := s.connectAs(settings); err != nil {
		return err
	}
	if query != nil {
		return query(ctx)
	}
	return s.runOnServer(ctx, settings)
}

func (s *script) dryRun(ctx context.Context) error {
	kind := cmp.Or(s.args.dryRun, "static")
	plan, problems := s.load(ctx, &s.args.jobArgs, loadOptions{offline: kind == "static", rows: io.Discard, name: s.args.name, refuse: diag.UnknownOption})
	switch {
	case plan == nil:
		return exitFailed
	case kind == "sample":
		return s.sample(ctx, plan)
	}
	s.printPlan(plan)
	if kind == "connect" && !s.validate(ctx, plan) {
		return exitFailed
	}
	s.printValid(len(problems))
	return nil
}

// validate tests the sources and sinks that can be tested, and reports whether all passed.
func (s *script) validate(ctx context.Context, plan *job.Plan) bool {
	verdicts, passed := map[job.Vertex]string{}, true
	for v, problems := range plan.Probe(ctx) {
		verdicts[v] = "VALIDATED"
		for _, problem := range problems {
			verdicts[v], passed = "FAILED", false
			s.printProblem(problem, nil)
		}
	}
	var grid [][]string
	for _, source := range plan.Sources {
		grid = append(grid, []string{source.String(), cmp.Or(verdicts[source.Vertex], "SKIPPED")})
	}
	for _, transform := range plan.Transforms { // planning has checked it against its input
		grid = append(grid, []string{transform.String(), "VALIDATED"})
	}
	for _, sink := range plan.Sinks {
		grid = append(grid, []string{sink.String(), cmp.Or(verdicts[sink.Vertex], "SKIPPED")})
	}
	fmt.Fprintln(s.stdout)
	terminal.Grid(s.stdout, "", grid)
	return passed
}

func (s *script) sample(ctx context.Context, plan *job.Plan) error {
	limit, wait := cmp.Or(s.args.sampleLimit, previewRows), previewWait
	if plan.Env.Mode == job.Batch {
		wait = 0
	}
	s.printPlan(plan)
	fmt.Fprintln(s.stdout)
	if s.args.sampleData {
		return s.preview(ctx, plan, limit, wait)
	}
	samples, err := engine.Preview(ctx, plan, limit, wait, s.log)
	if err != nil {
		return s.fail(err)
	}
	for _, sample := range samples {
		s.printSampleSize(sample)
	}
	return nil
}

// recode prints the job as JSON, with its secrets encoded or decoded.
func (s *script) recode(change func(*hocon.Value) (*hocon.Value, error)) error {
	text, err := readText(s.args.path)
	if err != nil {
		return err
	}
	s.file = jobText{s.args.path, []byte(text)}
	var problems diag.List
	doc := job.Parse(s.file.name, s.file.src, s.args.files(), &problems)
	for _, p := range problems.All() {
		s.printProblem(p, &s.file)
	}
	if problems.Errors() > 0 {
		return exitFailed
	}
	root, err := change(doc.Root)
	if err != nil {
		return err
	}
	return s.printJSON(json.RawMessage(root.JSON()))
}

// runLocally is `culvert run` with seatunnel.sh's output and exit codes.
func (s *script) runLocally(ctx context.Context) error {
	if s.args.async {
		s.log.Warn("--async is ignored with -m local")
	}
	run := runArgs{
		jobArgs: s.args.jobArgs, name: s.args.name, stateDir: s.args.stateDir, config: os.Getenv(config.Variable),
		id: int64(cmp.Or(s.args.restore, s.args.id)), restore: int64(s.args.restore), from: int64(s.args.from),
	}
	if run.settings, _ = s.readSettings(run.config); run.settings == nil {
		return exitFailed
	}
	if run.from != 0 && run.id == 0 {
		run.id = engine.NewID()
	}
	began := time.Now()
	end := s.perform(ctx, &run, func(ctx context.Context, j *engine.Job, plan *job.Plan) func() {
		s.printSubmitted(j.ID, plan.Env.Name)
		return s.showBlocks(ctx, j.ID, j.Status, run.settings)
	})
	if end.JobID == "" {
		return exitFailed
	}
	return s.conclude(end, began)
}

// conclude prints how a job ended, and returns the exit code for that.
func (s *script) conclude(end *summary, began time.Time) error {
	s.printLogLine("Job (%s) end with state %s", end.JobID, end.State)
	if end.State != ledger.Failed {
		s.printStatistics(end, began, time.Now())
	}
	if s.printNextSteps(end); slices.Contains([]ledger.State{ledger.Finished, ledger.Canceled, ledger.SavepointDone}, end.State) {
		return nil
	}
	return exitFailed
}
