package rest

import (
	"cmp"
	"net/http"
	"time"

	"github.com/culvert-sync/culvert/client"
)

const defaultWindow = 3 * time.Minute

type realtimeJob struct {
	ID     client.ID `json:"jobId"`
	Latest int64     `json:"latestBucketStartMs"`
}

type realtimeJobs struct {
	Jobs []realtimeJob `json:"jobs"`
}

func (a *api) realtimeJobs(r *http.Request) (realtimeJobs, error) {
	list, err := a.Jobs.Jobs(r.Context(), client.Filter{States: []client.State{client.Running}})
	answer := realtimeJobs{[]realtimeJob{}}
	for _, j := range list.Jobs {
		if samples := a.Jobs.Samples(j.ID); len(samples) > 0 {
			answer.Jobs = append(answer.Jobs, realtimeJob{j.ID, samples[len(samples)-1].At.UnixMilli()})
		}
	}
	return answer, err
}

// window holds a job's samples. They are of the whole job, since a lane runs its
// source, transforms and sinks as one.
type window struct {
	Enabled bool  `json:"enabled"`
	Bucket  int64 `json:"bucketMs"`
	From    int64 `json:"fromMs"`
	To      int64 `json:"toMs"`

	graph   []client.Vertex
	samples []client.Sample
}

func (a *api) window(r *http.Request) (window, error) {
	q := queryOf(r)
	j, err := a.jobOrID(r)
	w := window{Enabled: true, Bucket: time.Second.Milliseconds(), To: time.Now().UnixMilli(), graph: j.Graph}
	w.From = w.To - int64(q.number("windowMs", int(defaultWindow.Milliseconds()), 1))
	for _, s := range a.Jobs.Samples(j.ID) {
		if s.At.UnixMilli() >= w.From {
			w.samples = append(w.samples, s)
		}
	}
	return w, cmp.Or(err, q.err)
}

type vertexWindow struct {
	window
	Vertices []vertexSeries `json:"vertices"`
}

type vertexSeries struct {
	ID     int           `json:"vertexId"`
	Points []vertexPoint `json:"points"`
}

type vertexPoint struct {
	At   int64   `json:"ts"`
	Rate float64 `json:"rowsPerSecond"`
}

func (a *api) realtimeVertices(r *http.Request) (vertexWindow, error) {
	w, err := a.window(r)
	answer := vertexWindow{w, []vertexSeries{}}
	for i, v := range w.graph {
		if v.Role == client.Transform {
			continue
		}
		points := make([]vertexPoint, len(w.samples))
		for j, s := range w.samples {
			if points[j] = (vertexPoint{s.At.UnixMilli(), s.ReadPerSecond}); v.Role == client.Sink {
				points[j].Rate = s.WrittenPerSecond
			}
		}
		answer.Vertices = append(answer.Vertices, vertexSeries{i + 1, points})
	}
	return answer, err
}

type edgeWindow struct {
	window
	Edges []edgeSeries `json:"edges"`
}

type edgeSeries struct {
	Target int         `json:"targetVertexId"`
	Points []edgePoint `json:"points"`
}

type edgePoint struct {
	At   int64   `json:"ts"`
	Fill float64 `json:"queueFillRatio"`
}

func (a *api) realtimeEdges(r *http.Request) (edgeWindow, error) {
	w, err := a.window(r)
	answer, points := edgeWindow{w, []edgeSeries{}}, make([]edgePoint, len(w.samples))
	for i, s := range w.samples {
		points[i] = edgePoint{s.At.UnixMilli(), s.QueueFill}
	}
	for i, v := range w.graph {
		if v.Role == client.Sink {
			answer.Edges = append(answer.Edges, edgeSeries{i + 1, points})
		}
	}
	return answer, err
}
