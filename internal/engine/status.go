package engine

import (
	"context"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Status is how far a running job has come, unsettled work included.
type Status struct {
	State ledger.State
	Rows  int64 // read, over all runs
	// Done is the share of the input that has been read, or -1 while the size of
	// the input is unknown.
	Done float64
	// Settled holds the ledger's counts, and Open what each lane has added since.
	Settled, Open []ledger.Count
	// Reports holds what the readers that follow something last said, in lane order.
	Reports     []Report
	QueuedBytes int64
	QueueFill   float64 // the mean over the lanes, from 0 to 1
	// CheckpointAge is the longest that any lane has gone without a checkpoint.
	CheckpointAge time.Duration
}

// Report is that of one of a source's readers.
type Report struct {
	Source job.Vertex
	connector.Report
}

// Status may be called from any goroutine while the job runs.
func (j *Job) Status(ctx context.Context) (Status, error) {
	started := j.started.Load()
	stored, err := j.engine.Ledger.Job(ctx, j.ID)
	if err != nil {
		return Status{}, err
	}
	if !started {
		stored.State = ledger.Scheduled
	}
	j.gauges.settling.Lock()
	defer j.gauges.settling.Unlock()
	status := Status{State: stored.State}
	if status.Settled, err = j.engine.Ledger.Counts(ctx, j.ID); err != nil {
		return Status{}, err
	}
	sources, err := j.engine.Ledger.Progress(ctx, j.ID)
	if err != nil {
		return Status{}, err
	}
	unsettled := j.gauges.addTo(&status, j.plan)
	for _, counts := range [][]ledger.Count{status.Settled, status.Open} {
		for _, c := range counts {
			if c.Side == ledger.Read {
				status.Rows += c.Rows
			}
		}
	}
	// Sources measure in different units, so each weighs the same.
	known := len(sources) == len(j.plan.Sources)
	for _, s := range sources {
		if known = known && s.Sealed && s.Size > 0 && !j.plan.Sources[s.Source].Impl.Traits().Staged; known {
			status.Done += min(1, float64(s.Done+unsettled[s.Source])/float64(s.Size)) / float64(len(sources))
		}
	}
	if !known {
		status.Done = -1
	}
	return status, nil
}

// RoleOf says which kind of plugin takes the counts of a side.
func RoleOf(side ledger.Side) job.Role {
	switch side {
	case ledger.Read, ledger.Unreadable:
		return job.SourceRole
	case ledger.Unfit:
		return job.TransformRole
	}
	return job.SinkRole
}

// Appetite estimates the bytes of rows that the job holds, for comparing jobs.
func (j *Job) Appetite() int64 { return j.gauges.appetite() }

// Observer is told what happens in a job's lanes, from their goroutines. It must not block.
type Observer interface {
	Checkpointed(Checkpoint)
	SetAside(job.DeadLetter)
}

// Checkpoint describes one that has ended. A lane that finds nothing new to store
// has one too, of no rows.
type Checkpoint struct {
	Lane         ledger.LaneID
	Last         bool // the lane has no more to read
	Began, Ended time.Time
	Rows         int64 // read
	Bytes        int64 // of positions and tokens
	Err          error
}
