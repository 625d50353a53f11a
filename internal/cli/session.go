package cli

import (
	"context"
	"errors"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// session is one command's dealings with a server.
type session struct {
	*app
	client *client.Client
	// file is the job that was sent, if any.
	file jobText
	// unreachable is the fix for a server that is not there.
	unreachable string
}

// submit sends a job, with its file if args name one, and prints its warnings.
func (s *session) submit(ctx context.Context, args *jobArgs, submission client.Submission) (client.Job, error) {
	if args.path == "" {
		return s.client.Submit(ctx, submission)
	}
	if err := args.pack(&submission); err != nil {
		return client.Job{}, err
	}
	s.file = jobText{args.path, []byte(submission.Text)}
	j, err := s.client.Submit(ctx, submission)
	if err != nil {
		return j, err
	}
	// Only a check gives warnings with their lines. If it fails, the job's log still has them.
	verdict, _ := s.client.Check(ctx, submission)
	for _, p := range verdict.Problems {
		if p.Warning {
			s.printProblem(problemOf(p, s.file.name), &s.file)
		}
	}
	return j, nil
}

// tell prints an error's problems and returns them. An exit code has none.
func (s *session) tell(err error) []*diag.Error {
	if _, told := errors.AsType[exitCode](err); told || err == nil {
		return nil
	}
	problems := problemsOf(err, s.file.name, s.unreachable)
	for _, p := range problems {
		s.printProblem(p, &s.file)
	}
	return problems
}

// printFailure prints why a job failed, if it did.
func (s *session) printFailure(j client.Job) {
	if j.State == client.Failed && j.Failure != nil {
		s.printProblem(problemOf(*j.Failure, s.file.name), &s.file)
	}
}

// statusOf lets a server's job be shown as one that runs here is.
func (s *session) statusOf(id client.ID) statusFunc {
	return func(ctx context.Context) (engine.Status, error) {
		j, err := s.client.Job(ctx, id)
		return statusOf(j), err
	}
}

func statusOf(j client.Job) engine.Status {
	status := engine.Status{State: ledger.State(j.State), Done: -1}
	for _, c := range j.Counts {
		switch c.Role {
		case client.Source:
			status.Rows += c.Rows
		case client.Sink:
			status.Open = append(status.Open, ledger.Count{Side: ledger.Written, Rows: c.Rows})
		}
	}
	if j.Waiting != "" {
		status.Reports = []engine.Report{{Report: connector.Report{Phase: diag.Printable("pending: "+j.Waiting, "")}}}
	}
	if j.Live == nil {
		return status
	}
	status.Done = min(j.Live.Done, 1)
	for _, r := range j.Live.Readers {
		report := connector.Report{Phase: diag.Printable(r.Phase, ""), Position: r.Position, Lag: time.Duration(r.LagSeconds * float64(time.Second))}
		status.Reports = append(status.Reports, engine.Report{Report: report})
	}
	return status
}

// summaryOf sums up a server's job as one that ran here.
func summaryOf(j client.Job) *summary {
	s := &summary{JobID: j.ID.String(), JobName: j.Name, State: ledger.State(j.State), Restored: j.Restored}
	if !j.Started.IsZero() && j.State.Ended() {
		s.Seconds = j.Ended.Sub(j.Started).Seconds()
	}
	deadLetter := map[string]bool{}
	for _, v := range j.Graph {
		deadLetter[v.Name] = v.DeadLetter
	}
	for _, c := range j.Counts {
		count := tableCount{Vertex: c.Vertex, Table: c.Table, Rows: c.Rows, Bytes: c.Bytes, Rejected: c.Rejected}
		switch s.RowsRejected += c.Rejected; c.Role {
		case client.Source:
			s.Sources, s.RowsRead = append(s.Sources, count), s.RowsRead+c.Rows
		case client.Transform:
			s.Transforms = append(s.Transforms, count)
		case client.Sink:
			if j.State.Ended() {
				count.Rows, count.Staged = c.CommittedRows, c.Rows-c.CommittedRows
			}
			if s.Sinks = append(s.Sinks, count); !deadLetter[c.Vertex] {
				s.RowsWritten += count.Rows
			}
		}
	}
	if j.State == client.SavepointDone && j.Savepoint != nil {
		s.Savepoint = j.Savepoint.Place
	}
	if j.Restorable {
		s.Resume = "culvert job restore " + s.JobID
	}
	return s
}
