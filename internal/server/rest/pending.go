package rest

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
)

type pendingJobs struct {
	Queue struct {
		Size     int    `json:"size"`
		Strategy string `json:"scheduleStrategy"`
		Oldest   *int64 `json:"oldestEnqueueTimestamp"`
		Newest   *int64 `json:"newestEnqueueTimestamp"`
		Lacking  int    `json:"lackingTaskGroups"`
	} `json:"queueSummary"`
	Cluster struct {
		Slots       int      `json:"totalSlots"`
		FreeSlots   int      `json:"freeSlots"`
		UsedSlots   int      `json:"assignedSlots"`
		WorkerCount int      `json:"workerCount"`
		Workers     []worker `json:"workers"`
	} `json:"clusterSnapshot"`
	Jobs []pendingJob `json:"pendingJobs"`
}

// pendingJob counts a lane as a task group.
type pendingJob struct {
	ID        int64             `json:"jobId"`
	Name      string            `json:"jobName"`
	Status    client.State      `json:"jobStatus"`
	Enqueued  int64             `json:"enqueueTimestamp"`
	Waited    int64             `json:"waitDurationMs"`
	Lacking   int               `json:"lackingTaskGroups"`
	Reason    string            `json:"failureReason"`
	Message   string            `json:"failureMessage"`
	Blocking  []int64           `json:"blockingJobIds"`
	Pipelines []pendingPipeline `json:"pipelines"`
}

type pendingPipeline struct {
	ID    int    `json:"pipelineId"`
	Name  string `json:"pipelineName"`
	Lanes int    `json:"totalTaskGroups"`
}

func (a *api) pendingJobs(r *http.Request) (answer pendingJobs, err error) {
	q := queryOf(r)
	only, limit := q.id("jobId"), q.number("limit", 0, 0)
	workers, err := a.listWorkers(r)
	if err = cmp.Or(q.err, err); err != nil {
		return answer, err
	}
	// A job that resumes with the server is stored as running while it waits.
	list, err := a.Jobs.Jobs(r.Context(), client.Filter{States: unfinishedStates, Oldest: true})
	room, queue := &answer.Cluster, &answer.Queue
	room.WorkerCount, room.Workers = len(workers), workers
	for _, w := range workers {
		room.Slots, room.FreeSlots, room.UsedSlots = room.Slots+w.Slots, room.FreeSlots+w.FreeSlots, room.UsedSlots+w.UsedSlots
	}
	if queue.Strategy = "WAIT"; a.Reject {
		queue.Strategy = "REJECT"
	}
	answer.Jobs = []pendingJob{}
	var times []int64
	for _, j := range list.Jobs {
		if j.State != client.Pending {
			continue
		}
		p := a.pendingJobOf(r, j, workers)
		times, queue.Lacking = append(times, p.Enqueued), queue.Lacking+p.Lacking
		if (only == 0 || only == j.ID) && (limit == 0 || len(answer.Jobs) < limit) {
			answer.Jobs = append(answer.Jobs, p)
		}
	}
	if queue.Size = len(times); queue.Size > 0 {
		queue.Oldest, queue.Newest = new(slices.Min(times)), new(slices.Max(times))
	}
	return answer, err
}

func (a *api) pendingJobOf(r *http.Request, j client.Job, workers []worker) pendingJob {
	p := pendingJob{
		ID: int64(j.ID), Name: j.Name, Status: j.State, Enqueued: j.Created.UnixMilli(), Waited: time.Since(j.Created).Milliseconds(),
		Reason: "SYSTEM_NOT_READY", Message: j.Waiting, Blocking: []int64{}, Pipelines: []pendingPipeline{},
	}
	if a.Jobs.Queued(r.Context(), j) {
		p.Lacking, p.Reason = j.Lanes, "RESOURCE_NOT_ENOUGH"
		for _, w := range workers {
			if cluster.Matches(w.Tags, j.Tags) {
				p.Blocking = append(p.Blocking, w.Running...)
			}
		}
		slices.Sort(p.Blocking)
		p.Blocking = slices.Compact(p.Blocking)
	}
	for _, v := range j.Graph {
		if v.Role == client.Source {
			p.Pipelines = append(p.Pipelines, pendingPipeline{v.Index + 1, v.Name, v.Lanes})
		}
	}
	return p
}
