package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) discardCommand() *cobra.Command {
	args := runArgs{discard: true}
	cmd := &cobra.Command{
		Use:   "discard JOB --job-id ID",
		Short: "Give up an unfinished job, and remove what it has staged",
		Long: `Cancel for good a job that failed, was stopped or was killed. Its staged files, its tables loaded aside and its
markers are removed. Rows that it has committed stay.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if args.id == 0 {
				return errors.New("--job-id must name the job to discard")
			}
			args.restore = args.id
			return a.run(cmd.Context(), &args)
		},
	}
	args.bindRun(cmd, "the `id` of the job")
	return cmd
}
