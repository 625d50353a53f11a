package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/option"
)

// jobArgs is a job file and its variables, as a command line gives them.
type jobArgs struct {
	path      string
	given     []string // each -i as typed
	variables map[string]string
}

// bind makes a command take one job file and -i.
func (j *jobArgs) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&j.given, "variable", "i", nil, "give a variable as `name=value`; may be repeated")
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case len(args) == 0:
			return errors.New("name a job file")
		case len(args) > 1:
			return errors.New("name only one job file; each variable needs its own -i, and a value with spaces needs quotes")
		}
		j.path = args[0]
		j.variables, err = hocon.ParseVariables(j.given, option.TablePlaceholders)
		return err
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return []string{"conf", "config", "template", "json"}, cobra.ShellCompDirectiveFilterFileExt
	}
}

// files lets a job read this process's environment and files.
func (j *jobArgs) files() hocon.Options {
	return hocon.Options{Variables: j.variables, LookupEnv: os.LookupEnv, ReadFile: hocon.ReadFile}
}

// loadOptions say how a job is planned.
type loadOptions struct {
	stateDir    string // as the flag gives it
	name        string
	defaults    job.Defaults
	offline     bool
	sourcesOnly bool
	replay      int64
	strict      bool       // warnings are errors
	refuse      *diag.Code // a warning that is an error
	overlook    *diag.Code // a warning that is left out
	rows        io.Writer  // where plugins print rows
}

func (a *app) loader(files hocon.Options, opts loadOptions) job.Loader {
	loader := job.Loader{
		Registry: a.plugins(opts.rows), Offline: opts.offline, SourcesOnly: opts.sourcesOnly, Replay: opts.replay, Secrets: a.secrets, Log: a.log,
		Files: files, Name: opts.name, Defaults: opts.defaults, Keep: map[string]string{},
	}
	if dir, err := stateDir(opts.stateDir); err == nil {
		loader.Keep[localpath.Real(dir)] = "the state folder"
	}
	return loader
}

// load plans a job and prints its problems. The plan is nil if any is an error.
func (a *app) load(ctx context.Context, args *jobArgs, opts loadOptions) (*job.Plan, []*diag.Error) {
	src, err := hocon.ReadFile(args.path)
	if err != nil {
		problem := diag.From(err, diag.Internal)
		a.printProblem(problem, nil)
		return nil, []*diag.Error{problem}
	}
	loader := a.loader(args.files(), opts)
	loader.Keep[localpath.Real(args.path)] = "the job file"
	plan, list := loader.Load(ctx, args.path, src)
	problems := slices.DeleteFunc(list.All(), func(p *diag.Error) bool { return p.Code == opts.overlook })
	for _, p := range problems {
		if opts.strict || p.Code == opts.refuse {
			p.Warning, plan = false, nil
		}
		a.printProblem(p, &jobText{args.path, src})
	}
	return plan, problems
}
