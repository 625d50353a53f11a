package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server"
	"github.com/culvert-sync/culvert/internal/server/config"
)

func (a *app) workerCommand() *cobra.Command {
	var args daemonArgs
	var self server.Member
	var tags []string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the lanes of a cluster's jobs",
		Long: `Run the lanes of the jobs that are submitted to a cluster's servers.

A worker keeps no state and listens on no port, except for an EdgeSocket source.
Ctrl-C or SIGTERM checkpoints its lanes and hands them to the other workers. If it
is killed, they move within seconds.`,
		Example: `  culvert worker --temporal localhost:7233 --ledger postgres://culvert@localhost/culvert
  culvert worker --temporal temporal:7233 --tag zone=east --slots 8 --shared-dir /mnt/lake`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if args.cluster.address == "" {
				return errors.New("a worker needs --temporal and --ledger")
			}
			if self.Tags, err = parseTags(tags); err != nil {
				return err
			}
			if err := args.check(); err != nil {
				return err
			}
			tell := a.openDaemon(&args)
			args.Config = &config.Config{}
			args.StateDir, _ = stateDir("") // it keeps no state, and only bars jobs from the folder if there is one
			if self.Host == "" {
				self.Host, err = os.Hostname()
			}
			self.Name = cmp.Or(self.Name, server.ProcessName(self.Host))
			if err = cmp.Or(err, args.readFiles(a.secrets)); err == nil {
				err = server.Work(untilSignal(cmd.Context()), args.Options, self)
			}
			if err != nil {
				tell(diag.From(err, diag.BadServerSetting))
				return exitFailed
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&tags, "tag", nil, "also take the jobs whose tag_filter asks for this `key=value`; may be repeated")
	flags.IntVar(&args.Capacity.Slots, "slots", 0, "run at most `n` lanes at once (default one for each 16 MiB of the memory limit)")
	flags.StringVar(&args.memory, "memory-limit", "", "stop the hungriest job before the worker passes this `size`, as in 4GB (default 80% of the machine's or container's)")
	flags.StringArrayVar(&self.Shared, "shared-dir", nil, "a `folder` that all workers have mounted at the same path; may be repeated")
	flags.StringVar(&self.Host, "host", "", "the `name` by which others reach this machine (default its host name)")
	flags.StringVar(&self.Name, "name", "", "the worker's `name`, which no other may have (default the host and the process id)")
	args.declare(flags)
	return cmd
}

func parseTags(given []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, tag := range given {
		key, value, ok := strings.Cut(tag, "=")
		if _, repeated := tags[key]; !ok || key == "" || repeated {
			return nil, fmt.Errorf("--tag is key=value, once for each key, not %.60q", tag)
		}
		tags[key] = value
	}
	if len(tags) > cluster.MaxTags {
		return nil, fmt.Errorf("a worker has at most %d tags", cluster.MaxTags)
	}
	return tags, nil
}
