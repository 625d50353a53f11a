package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

// jobCommands are the commands under `culvert job`, with the flags that they share.
type jobCommands struct {
	session
	remote remoteArgs
	json   bool
}

func (a *app) jobCommand() *cobra.Command {
	c := &jobCommands{session: session{app: a, unreachable: "start one with `culvert server`, or name yours with --server or " + serverVariable}}
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Submit, watch and stop the jobs of a server",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c.remote.bind(cmd)
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print the result as JSON, and nothing else on standard output")
	cmd.AddCommand(c.submitCommand(), c.listCommand(), c.showCommand(), c.logsCommand(), c.savepointCommand(), c.restoreCommand(), c.cancelCommand(), c.discardCommand())
	return cmd
}

// refusal is what --json prints for an error.
type refusal struct {
	Errors []client.Problem `json:"errors"`
}

// connected makes a command's work of something that needs the client.
func (c *jobCommands) connected(work func(context.Context) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) (err error) {
		if c.client, err = c.connect(c.remote); err == nil {
			err = work(cmd.Context())
		}
		if problems := c.tell(err); problems != nil {
			return c.refuse(problems, exitFailed)
		}
		return err
	}
}

func (c *jobCommands) refuse(problems []*diag.Error, code exitCode) error {
	if c.json {
		_ = c.printJSON(refusal{c.report(problems)}) // the problems have been printed already
	}
	return code
}

type submitArgs struct {
	jobArgs
	client.Submission
	wait bool
}

const waitHelp = `With --wait, the exit code is 0 for success, 1 for a bad or failed job, 2 for bad usage, 3 for a batch
job that was stopped unfinished, and 4 if the wait ended first. Ctrl-C leaves the job running.`

func (args *submitArgs) bindSubmit(cmd *cobra.Command, idHelp string, id *client.ID) {
	args.bind(cmd)
	flags := cmd.Flags()
	flags.Var((*jobID)(id), "job-id", idHelp)
	flags.StringVarP(&args.Name, "name", "n", "", "give the job this `name`, instead of its job.name")
	flags.StringArrayVar(&args.Resnapshot, "resnapshot", nil, resnapshotHelp)
	flags.BoolVarP(&args.wait, "wait", "w", false, "wait for the job's end, and show its progress")
}

func (c *jobCommands) submitCommand() *cobra.Command {
	var args submitArgs
	cmd := &cobra.Command{
		Use:   "submit JOB",
		Short: "Send a job file to the server",
		Long: `Send a job file to the server, with the files that it includes and the environment variables that it names.
Paths in the job are those of the server.

` + waitHelp,
		Example: "  culvert job submit orders.conf -i day=2026-03-01 --wait",
		PreRunE: func(*cobra.Command, []string) error {
			if args.Restore = args.Resnapshot != nil; args.Restore && args.ID == 0 {
				return errors.New("--resnapshot needs the --job-id of a job to restore; a new job reads every table anyway")
			}
			return nil
		},
		RunE: c.connected(func(ctx context.Context) error { return c.start(ctx, &args) }),
	}
	args.bindSubmit(cmd, "use this `id`; if that job is running, nothing new starts", &args.ID)
	return cmd
}

func (c *jobCommands) restoreCommand() *cobra.Command {
	var args submitArgs
	var as client.ID
	cmd := &cobra.Command{
		Use:   "restore ID [JOB]",
		Short: "Resume a job that was stopped at a savepoint, or failed",
		Long: `Resume a job that was stopped at a savepoint, or failed. Name its file if that has changed, or if the job
comes from another server.

` + waitHelp,
		RunE: c.connected(func(ctx context.Context) error {
			if args.Restore = as == 0 || as == args.ID; !args.Restore {
				args.From, args.ID = args.ID, as
			}
			return c.start(ctx, &args)
		}),
	}
	args.bindSubmit(cmd, "go on under this new `id`", &as)
	oneFile := cmd.Args
	cmd.Args = func(cmd *cobra.Command, words []string) error {
		switch err := oneID(&args.ID)(cmd, words[:min(1, len(words))]); {
		case err != nil:
			return err
		case len(words) > 1:
			return oneFile(cmd, words[1:])
		case args.given != nil:
			return errors.New("-i needs the job file too; without it the job keeps its variables")
		}
		return nil
	}
	return cmd
}

func (c *jobCommands) start(ctx context.Context, args *submitArgs) error {
	j, err := c.submit(ctx, &args.jobArgs, args.Submission)
	switch {
	case err != nil:
		return err
	case args.wait:
		return c.await(ctx, j)
	case c.json:
		return c.printJSON(j)
	}
	c.printf("Job %d (%s) is %s.\n", j.ID, diag.Printable(j.Name, ""), j.State)
	return nil
}

// await shows a job until it ends, and then how it ended.
func (c *jobCommands) await(ctx context.Context, j client.Job) error {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	c.log.Info(fmt.Sprintf("waiting for job %d", j.ID), "name", j.Name, "mode", j.Mode)
	endProgress := c.showProgress(ctx, c.statusOf(j.ID))
	ended, err := c.client.Wait(ctx, j.ID)
	endProgress()
	if err != nil {
		if ctx.Err() != nil {
			err = diag.WaitEnded.Errorf("job %d goes on without this client", j.ID).Fix("`culvert job cancel %d` stops it", j.ID)
		}
		return c.refuse(c.tell(err), exitDetached)
	}
	c.printFailure(ended)
	switch err := c.printEnd(ended); {
	case err != nil:
		return err
	case ended.State == client.Failed:
		return exitFailed
	case ended.State != client.Finished && ended.Mode == client.Batch:
		return exitUnfinished
	}
	return nil
}

func (c *jobCommands) printEnd(j client.Job) error {
	if c.json {
		return c.printJSON(j)
	}
	return c.printSummary(summaryOf(j), false)
}
