package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/config"
	"github.com/culvert-sync/culvert/internal/server/rest"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// closeLimit is how long a signalled client waits for its job to be cancelled.
const closeLimit = 15 * time.Second

// connectAs finds the server that the flags or the environment name, or else the one
// that would listen on this machine with these settings, which may be nil.
func (s *script) connectAs(settings *config.Config) (err error) {
	remote := s.args.remote
	if s.args.cluster != "" {
		s.log.Warn("--cluster is ignored; --server or " + serverVariable + " chooses the server")
	}
	if settings != nil && cmp.Or(remote.server, os.Getenv(serverVariable)) == "" {
		listens := settings.HTTP
		address := url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", listens.Port), Path: listens.ContextPath}
		if !listens.Plain {
			address.Scheme, address.Host = "https", fmt.Sprintf("localhost:%d", listens.HTTPSPort)
		}
		if listens.User != "" {
			address.User = url.UserPassword(listens.User, listens.Password)
		}
		remote.server = address.String()
	}
	s.client, err = s.connect(remote)
	return err
}

func (s *script) runOnServer(ctx context.Context, settings *config.Config) error {
	args, began := s.args, time.Now()
	j, err := s.submit(ctx, &args.jobArgs, client.Submission{ID: cmp.Or(args.restore, args.id), Name: args.name, Restore: args.restore != 0, From: args.from})
	if err != nil {
		return err
	}
	waiting := untilSignal(ctx)
	if s.printSubmitted(int64(j.ID), j.Name); args.async {
		return nil
	}
	endBlocks := s.showBlocks(waiting, int64(j.ID), s.statusOf(j.ID), settings)
	ended, err := s.client.Wait(waiting, j.ID)
	endBlocks()
	switch signalled := err != nil && waiting.Err() != nil; {
	case signalled && args.keepJob:
		return diag.WaitEnded.Errorf("job %d goes on without this client", j.ID).Fix("`culvert -can %d` stops it", j.ID)
	case signalled:
		s.log.Info("cancelling the job")
		ctx, cancel := context.WithTimeout(ctx, closeLimit)
		defer cancel()
		ended, err = s.client.Cancel(ctx, j.ID)
	}
	if err != nil {
		return err
	}
	s.printFailure(ended)
	return s.conclude(summaryOf(ended), began)
}

// query returns the most urgent thing that the flags ask of jobs that exist, or nil.
func (s *script) query() func(context.Context) error {
	switch args := s.args; {
	case args.list:
		return s.list
	case args.runningMetrics:
		return s.runningMetrics
	case args.show != 0:
		return s.show
	case args.cancel != nil:
		return s.cancel
	case args.metrics != 0:
		return printOfJob(s, args.metrics, rest.MeasurementsOf)
	case args.save != 0:
		return s.savepoint
	case args.overview != 0:
		return printOfJob(s, args.overview, rest.CheckpointsOf)
	case args.history != 0:
		return printOfJob(s, args.history, func(j client.Job) []rest.PastCheckpoint {
			return rest.CheckpointsOf(j).History(args.pipeline, args.historyStatus, cmp.Or(args.historyLimit, 20))
		})
	}
	return nil
}

// printOfJob returns a query that prints one view of a job. An unknown job's is empty.
func printOfJob[T any](s *script, id client.ID, view func(client.Job) T) func(context.Context) error {
	return func(ctx context.Context) error {
		j, err := s.client.Job(ctx, id)
		if err != nil && !client.IsUnknownJob(err) {
			return err
		}
		j.ID = id
		return s.printJSON(view(j))
	}
}

func (s *script) list(ctx context.Context) error {
	list, err := s.client.Jobs(ctx, client.Filter{})
	if err != nil {
		return err
	}
	header := []string{"Job ID", "Job Name", "Job Status", "Submit Time", "Finished Time"}
	grid := [][]string{header, make([]string, len(header))}
	for _, j := range list.Jobs {
		grid = append(grid, []string{j.ID.String(), diag.Printable(j.Name, ""), string(j.State), localTime(j.Created), localTime(j.Ended)})
	}
	for i := range header {
		for _, row := range grid {
			grid[1][i] = strings.Repeat("-", max(len(grid[1][i]), terminal.Width(row[i])))
		}
	}
	terminal.Grid(s.stdout, "", grid)
	return nil
}

type jobMeasurements struct {
	ID      int64                         `json:"jobId"`
	Metrics map[string][]rest.Measurement `json:"metrics"`
}

func (s *script) runningMetrics(ctx context.Context) error {
	list, err := s.client.Jobs(ctx, client.Filter{States: []client.State{client.Running}})
	if err != nil {
		return err
	}
	all := []jobMeasurements{}
	for _, j := range list.Jobs {
		all = append(all, jobMeasurements{int64(j.ID), rest.MeasurementsOf(j)})
	}
	return s.printJSON(all)
}

// jobDetail is what -j prints. Times are in milliseconds since 1970.
type jobDetail struct {
	ID        int64                  `json:"jobId"`
	Name      string                 `json:"jobName"`
	Status    client.State           `json:"jobStatus"`
	Submitted int64                  `json:"submitTime"`
	Finished  *int64                 `json:"finishTime"`
	Pipelines map[int]pipelineDetail `json:"pipelineStateMapperMap"`
	Error     *string                `json:"errorMessage"`
}

type pipelineDetail struct {
	Status client.State `json:"pipelineStatus"`
}

// pipelineStates has the states of a job that a pipeline has another name for.
var pipelineStates = map[client.State]client.State{
	client.Pending: "CREATED", client.DoingSavepoint: client.Running, client.SavepointDone: client.Finished,
}

func (s *script) show(ctx context.Context) error {
	j, err := s.client.Job(ctx, s.args.show)
	if client.IsUnknownJob(err) {
		return s.printJSON(map[string]string{"err": fmt.Sprintf("jobId : %d not found", s.args.show)})
	} else if err != nil {
		return err
	}
	detail := jobDetail{ID: int64(j.ID), Name: j.Name, Status: j.State, Submitted: j.Created.UnixMilli(), Pipelines: map[int]pipelineDetail{}}
	for i := range j.Pipelines {
		detail.Pipelines[i+1] = pipelineDetail{cmp.Or(pipelineStates[j.State], j.State)}
	}
	if j.State.Ended() {
		detail.Finished = new(j.Ended.UnixMilli())
	}
	if j.State == client.Failed && j.Failure != nil {
		detail.Error = &j.Failure.Message
	}
	return s.printJSON(detail)
}

// cancel tries every job, whatever happens to the others.
func (s *script) cancel(ctx context.Context) (failed error) {
	for _, id := range s.args.cancel {
		if _, err := s.client.Cancel(ctx, id); err != nil && !client.IsUnknownJob(err) {
			s.tell(err)
			failed = exitFailed
		}
	}
	return failed
}

func (s *script) savepoint(ctx context.Context) error {
	j, err := s.client.Savepoint(ctx, s.args.save)
	if err == nil {
		s.printLogLine("Job (%d) end with state %s", j.ID, j.State)
		s.printNextSteps(summaryOf(j))
	}
	return err
}
