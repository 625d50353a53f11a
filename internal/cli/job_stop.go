package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
)

func (c *jobCommands) savepointCommand() *cobra.Command {
	return c.stopCommand("savepoint ID", "Stop a job so that it can be restored, here or on another machine", (*client.Client).Savepoint)
}

func (c *jobCommands) cancelCommand() *cobra.Command {
	return c.stopCommand("cancel ID", "Stop a job for good", (*client.Client).Cancel)
}

func (c *jobCommands) stopCommand(use, short string, stop func(*client.Client, context.Context, client.ID) (client.Job, error)) *cobra.Command {
	var id client.ID
	return &cobra.Command{
		Use: use, Short: short, Args: oneID(&id),
		RunE: c.connected(func(ctx context.Context) error {
			j, err := stop(c.client, ctx, id)
			if err != nil {
				return err
			}
			return c.printEnd(j)
		}),
	}
}

func (c *jobCommands) discardCommand() *cobra.Command {
	var id client.ID
	var how client.DiscardOptions
	cmd := &cobra.Command{
		Use:   "discard ID",
		Short: "Give up a job that could be restored, and remove what it has staged",
		Long: `Give up a job that failed or was stopped. Its staged files, its tables loaded aside, its markers and its
savepoint files are removed. Rows that it has committed stay.`,
		Args: oneID(&id),
		RunE: c.connected(func(ctx context.Context) error {
			j, err := c.client.Discard(ctx, id, how)
			if err != nil {
				return err
			}
			for _, warning := range j.Warnings {
				c.printProblem(problemOf(warning, ""), nil)
			}
			return c.printEnd(j)
		}),
	}
	cmd.Flags().BoolVar(&how.Retire, "retire", false, "also drop the job's replication slot and publication")
	cmd.Flags().BoolVar(&how.Offline, "offline", false, "drop only the server's state, for a job whose systems are gone or that goes on elsewhere")
	cmd.MarkFlagsMutuallyExclusive("retire", "offline")
	return cmd
}
