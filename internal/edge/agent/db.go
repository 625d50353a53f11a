package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wal"
)

func (a *app) dbCommand() *cobra.Command {
	db := &cobra.Command{
		Use:   "db",
		Short: "Look into the WAL, or change it",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && args[0] != "help" {
				return fmt.Errorf("db has no command %q", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	var age positive
	purgeAcked := a.changeCommand("wal-purge-acked", "Delete the ACKED batches that are older than --older-than-ms", "delete", wal.Acked, &age,
		func(_ context.Context, in *wal.Inspector) error { return in.Purge(wal.Acked, age.millis()) })
	purgeAcked.Flags().Var(&age, "older-than-ms", "the least age, in milliseconds")
	_ = purgeAcked.MarkFlagRequired("older-than-ms") // it exists

	db.AddCommand(a.infoCommand(), a.summaryCommand(), a.listCommand(), a.showCommand(), a.positionsCommand(), purgeAcked,
		a.changeCommand("wal-purge-dead", "Delete the DEAD batches", "delete", wal.Dead, new(positive),
			func(_ context.Context, in *wal.Inspector) error { return in.Purge(wal.Dead, 0) }),
		a.changeCommand("wal-retry-dead", "Make the DEAD batches PENDING, behind all others", "make PENDING", wal.Dead, new(positive),
			func(ctx context.Context, in *wal.Inspector) error { return in.RetryDead(ctx) }),
		a.changeCommand("wal-unstick-sending", "Make the SENDING batches PENDING", "make PENDING", wal.Sending, new(positive),
			func(_ context.Context, in *wal.Inspector) error { return in.Unstick() }))
	return db
}

// positive is a flag that takes a number above 0.
type positive int64

func (p *positive) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return errors.New("it must be a whole number above 0")
	}
	*p = positive(n)
	return nil
}

func (p *positive) String() string { return strconv.FormatInt(int64(*p), 10) }
func (p *positive) Type() string   { return "N" }

func (p *positive) millis() time.Duration { return time.Duration(min(*p, 1<<42)) * time.Millisecond }

// inspect runs do on the WAL.
func (a *app) inspect(ctx context.Context, exclusive bool, do func(context.Context, *wal.Inspector) error) error {
	path, err := a.locate()
	if err != nil {
		return err
	}
	in, err := wal.Inspect(ctx, path, exclusive)
	if err != nil {
		return err
	}
	defer in.Close()
	return do(ctx, in)
}

// viewCommand makes a command that only reads, and so works while the agent runs.
func (a *app) viewCommand(use, short string, view func(context.Context, *wal.Inspector, columns) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: a.action(func(ctx context.Context, _ []string) error {
		out := a.table()
		defer out.flush()
		return a.inspect(ctx, false, func(ctx context.Context, in *wal.Inspector) error { return view(ctx, in, out) })
	})}
}

// changeCommand makes a command that changes the batches of one status.
func (a *app) changeCommand(use, short, verb string, status wal.Status, age *positive, change func(context.Context, *wal.Inspector) error) *cobra.Command {
	var yes, dryRun bool
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: a.action(func(ctx context.Context, _ []string) error {
		return a.inspect(ctx, yes && !dryRun, func(ctx context.Context, in *wal.Inspector) error {
			s, err := in.Summarize(ctx, status, age.millis())
			if err != nil {
				return err
			}
			what := fmt.Sprintf("%s %d %s batches, of %d events", verb, s.Batches, status, s.Events)
			switch {
			case dryRun:
				fmt.Fprintln(a.stdout, "would", what)
				return nil
			case !yes:
				return diag.AgentFailed.Errorf("this would %s", what).Fix("stop the agent, and add --yes")
			}
			if err = change(ctx, in); err == nil {
				fmt.Fprintln(a.stdout, "done:", what)
			}
			return err
		})
	})}
	command.Flags().BoolVar(&yes, "yes", false, "make the change; the agent must be stopped")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only print the count")
	return command
}

func (a *app) infoCommand() *cobra.Command {
	return a.viewCommand("info", "Show the WAL's files and ids, and whether the agent runs", func(_ context.Context, in *wal.Inspector, out columns) error {
		for _, path := range []string{in.Path, in.Path + wal.JournalSuffix} {
			out.row("file", fmt.Sprintf("%s, %d bytes", path, fileSize(path)))
		}
		out.row("agent", runningText(wal.Running(in.Path)))
		out.row("format", in.State.Version)
		out.row("WAL id", in.State.ID)
		out.row("agent.id", in.State.Agent)
		out.row("input.id", in.State.Input)
		out.row("output.id", in.State.Output)
		out.row("last batch", in.State.LastBatch)
		out.row("last settled", in.State.Settled.Number)
		return nil
	})
}

func (a *app) summaryCommand() *cobra.Command {
	return a.viewCommand("wal-summary", "Count the batches of each status", func(ctx context.Context, in *wal.Inspector, out columns) error {
		out.row("status", "batches", "events", "bytes", "oldest")
		for _, status := range wal.Statuses {
			s, err := in.Summarize(ctx, status, 0)
			if err != nil {
				return err
			}
			out.row(status, s.Batches, s.Events, s.Bytes, moment(s.Oldest))
		}
		return nil
	})
}

func (a *app) listCommand() *cobra.Command {
	var status wal.Status
	limit := positive(20)
	command := a.viewCommand("wal-list", "List batches, oldest first", func(ctx context.Context, in *wal.Inspector, out columns) error {
		out.row("id", "status", "events", "first event", "bytes", "refusals", "updated")
		var after int64
		for range limit {
			b, found, err := in.Batch(ctx, status, after)
			if !found {
				return err
			}
			out.row(b.Number, in.State.Status(b), b.Events, b.FirstEvent, len(b.Blob), b.Refusals, moment(b.Updated))
			after = b.Number
		}
		return nil
	})
	command.Flags().Var(&limit, "limit", "the most batches to list")
	command.Flags().Func("status", "only batches of this `status`: PENDING, SENDING, ACKED or DEAD", func(text string) error {
		if status = wal.Status(strings.ToUpper(text)); !slices.Contains(wal.Statuses, status) {
			return errors.New("it must be PENDING, SENDING, ACKED or DEAD")
		}
		return nil
	})
	return command
}

func (a *app) showCommand() *cobra.Command {
	const shownEvents, shownBytes = 10, 64
	var id positive
	var raw bool
	command := a.viewCommand("wal-show", "Show one batch and its first events", func(ctx context.Context, in *wal.Inspector, out columns) error {
		b, found, err := in.Batch(ctx, "", int64(id)-1)
		if err != nil {
			return err
		}
		if !found || b.Number != int64(id) {
			return diag.AgentFailed.Errorf("the WAL has no batch %d", id).Fix("`db wal-list` shows the ids")
		}
		lines, err := b.Lines(nil)
		if err != nil {
			return err
		}
		if raw {
			_, err := a.stdout.Write(lines)
			return err
		}
		out.row("id", b.Number)
		out.row("status", in.State.Status(b))
		out.row("events", fmt.Sprintf("%d, from id %d", b.Events, b.FirstEvent))
		out.row("bytes", fmt.Sprintf("%d, stored as %d", len(lines), len(b.Blob)))
		out.row("refusals", b.Refusals)
		out.row("created", moment(b.Created))
		out.row("updated", moment(b.Updated))
		out.row("hex", fmt.Sprintf("%x", lines[:min(len(lines), shownBytes)]))
		shown := 0
		for line := range bytes.Lines(lines) {
			if shown++; shown > shownEvents {
				out.row("", "... --events prints them all")
				break
			}
			out.row("event", fmt.Sprintf("%.1000s", line[:len(line)-1]))
		}
		return nil
	})
	command.Flags().Var(&id, "id", "the batch, as wal-list numbers it")
	command.Flags().BoolVar(&raw, "events", false, "print all its events, one to a line, and nothing else")
	_ = command.MarkFlagRequired("id") // it exists
	return command
}

func (a *app) positionsCommand() *cobra.Command {
	var input string
	command := a.viewCommand("positions", "Show how far each file has been read", func(ctx context.Context, in *wal.Inspector, _ columns) error {
		files, err := fileReports(ctx, in)
		if input != "" && input != in.State.Input {
			files = nil
		}
		a.printFiles(files)
		return err
	})
	command.Flags().StringVar(&input, "source-id", "", "only if the positions belong to this `input.id`")
	return command
}
