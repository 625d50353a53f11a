package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
)

func (a *app) retireCommand() *cobra.Command {
	var args jobArgs
	cmd := &cobra.Command{
		Use:   "retire JOB",
		Short: "Drop the replication slot and publication of a job that will not run again",
		Long: `Remove what a job keeps in its source database between runs. A replication slot that nothing reads makes the
server keep its log until the disk is full. The job cannot resume afterwards. A slot that is in use is refused.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, _ := a.load(cmd.Context(), &args, loadOptions{rows: io.Discard, sourcesOnly: true})
			if plan == nil {
				return exitFailed
			}
			return a.retire(cmd.Context(), plan)
		},
	}
	args.bind(cmd)
	return cmd
}

func (a *app) retire(ctx context.Context, plan *job.Plan) error {
	for _, source := range plan.Sources {
		removed, err := source.Retire(ctx)
		for _, line := range removed {
			a.printf("%s: %s\n", source, diag.Printable(line, ""))
		}
		if err != nil {
			return a.fail(err)
		}
		if len(removed) == 0 {
			a.printf("%s: there is nothing to remove\n", source)
		}
	}
	return nil
}
