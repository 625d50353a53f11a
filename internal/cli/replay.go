package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/engine"
)

func (a *app) replayCommand() *cobra.Command {
	var args runArgs
	cmd := &cobra.Command{
		Use:   "replay JOB --job-id ID",
		Short: "Write the bad rows that a job set aside, once they or their target are mended",
		Long: `Read the rows that a job set aside from its dead-letter sink, and write each to the sinks that did not get it.

A row that is still bad fails the replay. Running it again resumes it, and never repeats a row.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if args.id == 0 {
				return errors.New("--job-id must name the job whose rows to replay")
			}
			args.replay, args.id = args.id, engine.ReplayID(args.id)
			return a.run(cmd.Context(), &args)
		},
	}
	args.bindRun(cmd, "the `id` of the job that set the rows aside")
	return cmd
}
