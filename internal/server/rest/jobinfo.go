package rest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

// jobInfo is SeaTunnel's job object. Of an unknown job it has only the id.
type jobInfo struct {
	ID client.ID `json:"jobId"`
	*knownJob
	*unfinishedJob
	*endedJob
}

type knownJob struct {
	Name    string                `json:"jobName"`
	Status  client.State          `json:"jobStatus"`
	Created string                `json:"createTime"`
	Dag     dag                   `json:"jobDag"`
	Jars    [0]string             `json:"pluginJarsUrls"`
	Metrics map[string]metricText `json:"metrics"`
}

type unfinishedJob struct {
	Env      map[string]string `json:"envOptions"`
	Restored bool              `json:"isStartWithSavePoint"`
}

type endedJob struct {
	Ended string  `json:"finishTime"`
	Error *string `json:"errorMsg"`
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func infoOf(j client.Job) jobInfo {
	info := jobInfo{ID: j.ID, knownJob: &knownJob{Name: j.Name, Status: j.State, Created: localTime(j.Created), Dag: dagOf(j), Metrics: metricsOf(j)}}
	if !j.State.Ended() {
		info.unfinishedJob = &unfinishedJob{j.Env, j.Restored}
		return info
	}
	info.endedJob = &endedJob{Ended: localTime(j.Ended)}
	if j.Failure != nil {
		info.Error = new((&jobs.Refusal{Problems: []client.Problem{*j.Failure}}).Error())
	}
	return info
}

// jobOrID returns the job that the path names. An unknown one has its id and no state.
func (a *api) jobOrID(r *http.Request) (client.Job, error) {
	if r.PathValue("id") == "" {
		return client.Job{}, badRequest("The jobId must not be empty.")
	}
	id, err := parseID("jobId", r.PathValue("id"))
	if err != nil {
		return client.Job{}, err
	}
	j, err := a.Jobs.Job(r.Context(), id)
	if codeOf(err) == diag.UnknownJob {
		return client.Job{ID: id}, nil
	}
	return j, err
}

func (a *api) jobInfo(r *http.Request) (jobInfo, error) {
	j, err := a.jobOrID(r)
	if err != nil || j.State == "" {
		return jobInfo{ID: j.ID}, err
	}
	return infoOf(j), nil
}

func (a *api) runningJobs(w http.ResponseWriter, r *http.Request) error {
	return a.writeJobs(w, r, client.Filter{States: unfinishedStates})
}

func (a *api) finishedJobs(w http.ResponseWriter, r *http.Request) error {
	states := slices.Clone(endedStates)
	if name := r.PathValue("state"); name != "" {
		states = slices.DeleteFunc(states, func(s client.State) bool { return !strings.EqualFold(string(s), name) })
	}
	return a.writeJobs(w, r, client.Filter{States: states, Oldest: true})
}

type jobPage struct {
	Data  []jobInfo `json:"data"`
	Total int       `json:"total"`
}

// writeJobs answers with an array, or with a page if one is asked for. No states select no jobs.
func (a *api) writeJobs(w http.ResponseWriter, r *http.Request, f client.Filter) (err error) {
	q := queryOf(r)
	page := q.number("page", 0, 1)
	if page > 0 {
		f.Limit = q.number("rows", 10, 1)
		f.Offset = (page - 1) * f.Limit
	}
	var list client.JobList
	if err = q.err; err == nil && len(f.States) > 0 {
		list, err = a.Jobs.Jobs(r.Context(), f)
	}
	if err != nil {
		return err
	}
	infos := make([]jobInfo, len(list.Jobs))
	for i, j := range list.Jobs {
		infos[i] = infoOf(j)
	}
	switch {
	case page == 0:
		return writeJSON(w, r, http.StatusOK, infos)
	case page > 1 && len(infos) == 0:
		return badRequest("page %d is past the end of the %d jobs", page, list.Total)
	}
	return writeJSON(w, r, http.StatusOK, jobPage{infos, list.Total})
}

type dag struct {
	ID       client.ID         `json:"jobId"`
	Env      map[string]string `json:"envOptions"`
	Edges    map[int][]edge    `json:"pipelineEdges"`
	Vertices []vertex          `json:"vertexInfoMap"`
}

type edge struct {
	From int `json:"inputVertexId,string"`
	To   int `json:"targetVertexId,string"`
}

type vertex struct {
	ID     int         `json:"vertexId"`
	Role   client.Role `json:"type"`
	Name   string      `json:"vertexName"`
	Tables []string    `json:"tablePaths"`
}

// dagOf numbers the vertices from 1. Each source heads a pipeline, and a vertex
// that several reach is named for the first of them.
func dagOf(j client.Job) dag {
	d := dag{ID: j.ID, Env: j.Env, Edges: map[int][]edge{}, Vertices: []vertex{}}
	ids, pipelines := map[string]int{}, map[string][]int{}
	for i, v := range j.Graph {
		ids[v.Name] = i + 1
		var reached []int
		if v.Role == client.Source {
			reached = []int{v.Index + 1}
			d.Edges[v.Index+1] = []edge{}
		}
		for _, input := range v.Inputs {
			for _, p := range pipelines[input] {
				d.Edges[p], reached = append(d.Edges[p], edge{ids[input], i + 1}), append(reached, p)
			}
		}
		slices.Sort(reached)
		pipelines[v.Name] = slices.Compact(reached)
		name, first := v.Name, 1 // a dead-letter sink has no input
		if len(reached) > 0 {
			first = reached[0]
		}
		if v.Role == client.Sink {
			name += "-MultiTableSink"
		}
		d.Vertices = append(d.Vertices, vertex{i + 1, v.Role, fmt.Sprintf("pipeline-%d [%s]", first, name), v.Tables})
	}
	return d
}
