package rest

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/culvert-sync/culvert/client"
)

type checkpoint struct {
	ID        int64  `json:"checkpointId"`
	Type      string `json:"checkpointType"`
	Status    string `json:"status"`
	Triggered int64  `json:"triggerTimestamp"`
	*completion
	Failure string `json:"failureReason,omitempty"`
}

type completion struct {
	Completed int64 `json:"completedTimestamp"`
	Millis    int64 `json:"durationMillis"`
	Size      int64 `json:"stateSize"`
}

var checkpointTypes = map[client.CheckpointKind]string{
	client.RoutineCheckpoint: "CHECKPOINT_TYPE", client.LastCheckpoint: "COMPLETED_POINT_TYPE", client.SavepointCheckpoint: "SAVEPOINT_TYPE",
}

func checkpointOf(c client.Checkpoint) checkpoint {
	out := checkpoint{ID: c.Number, Type: checkpointTypes[c.Kind], Status: "FAILED", Triggered: c.Began.UnixMilli(), Failure: c.Failure}
	if c.Failure == "" {
		out.Status, out.completion = "COMPLETED", &completion{c.Ended.UnixMilli(), c.Ended.UnixMilli() - out.Triggered, c.Bytes}
	}
	return out
}

// PastCheckpoint is an entry of a job's checkpoint history.
type PastCheckpoint struct {
	Pipeline   int        `json:"pipelineId"`
	Checkpoint checkpoint `json:"checkpoint"`
	// noted is its end, made to fall along a pipeline's history. Starts do not: a
	// savepoint begins before the checkpoints that it asks of the lanes.
	noted int64
}

// CheckpointOverview is SeaTunnel's account of a job's checkpoints.
type CheckpointOverview struct {
	ID        client.ID             `json:"jobId"`
	Updated   int64                 `json:"updatedAt"`
	Pipelines []pipelineCheckpoints `json:"pipelines"`
}

// pipelineCheckpoints has none in progress: a lane tells of a checkpoint when it is over.
type pipelineCheckpoints struct {
	ID     int `json:"pipelineId"`
	Counts struct {
		Triggered  int64 `json:"triggered"`
		Completed  int64 `json:"completed"`
		Failed     int64 `json:"failed"`
		InProgress int64 `json:"inProgress"`
		Restored   int64 `json:"restored"`
	} `json:"counts"`
	Completed  *checkpoint      `json:"latestCompleted"`
	Failed     *checkpoint      `json:"latestFailed"`
	Savepoint  *checkpoint      `json:"latestSavepoint"`
	InProgress [0]checkpoint    `json:"inProgress"`
	History    []PastCheckpoint `json:"history"`
}

func (a *api) checkpointOverview(r *http.Request) (CheckpointOverview, error) {
	j, err := a.jobOrID(r)
	return CheckpointsOf(j), err
}

// CheckpointsOf sums up a job's checkpoints.
func CheckpointsOf(j client.Job) CheckpointOverview {
	o := CheckpointOverview{ID: j.ID, Updated: max(0, j.Created.UnixMilli()), Pipelines: make([]pipelineCheckpoints, len(j.Pipelines))}
	for i, p := range j.Pipelines {
		out := &o.Pipelines[i]
		out.ID, out.History = i+1, []PastCheckpoint{}
		out.Counts.Triggered, out.Counts.Completed, out.Counts.Failed, out.Counts.Restored = p.Completed+p.Failed, p.Completed, p.Failed, p.Restored
		noted := int64(math.MaxInt64)
		for _, c := range p.History {
			told := checkpointOf(c)
			noted = min(noted, c.Ended.UnixMilli())
			out.History, o.Updated = append(out.History, PastCheckpoint{out.ID, told, noted}), max(o.Updated, c.Ended.UnixMilli())
			if c.Failure != "" {
				out.Failed = cmp.Or(out.Failed, &told)
				continue
			}
			if out.Completed = cmp.Or(out.Completed, &told); c.Kind == client.SavepointCheckpoint {
				out.Savepoint = cmp.Or(out.Savepoint, &told)
			}
		}
	}
	return o
}

func (a *api) checkpointHistory(r *http.Request) ([]PastCheckpoint, error) {
	q := queryOf(r)
	pipeline, limit, status := q.number("pipelineId", 0, 1), q.number("limit", 20, 1), q.choice("status", "", "COMPLETED", "FAILED", "CANCELED")
	o, err := a.checkpointOverview(r)
	return o.History(pipeline, status, limit), cmp.Or(err, q.err)
}

// History lists the newest checkpoints. A pipeline of 0 and an empty status stand for all.
func (o CheckpointOverview) History(pipeline int, status string, limit int) []PastCheckpoint {
	history := []PastCheckpoint{}
	for _, p := range o.Pipelines {
		for _, c := range p.History {
			if (pipeline == 0 || pipeline == p.ID) && (status == "" || status == c.Checkpoint.Status) {
				history = append(history, c)
			}
		}
	}
	slices.SortStableFunc(history, func(a, b PastCheckpoint) int { return cmp.Compare(b.noted, a.noted) })
	return history[:min(len(history), limit)]
}
