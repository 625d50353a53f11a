package rest

import (
	"cmp"
	"net"
	"net/http"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/release"
)

// nodeOf is the server's address, as it was reached.
func nodeOf(r *http.Request) string {
	if address, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		return address.String()
	}
	return r.Host
}

type clusterOverview struct {
	Version   string `json:"projectVersion"`
	Commit    string `json:"gitCommitAbbrev"`
	Slots     int    `json:"totalSlot,string"`
	FreeSlots int    `json:"unassignedSlot,string"`
	Workers   int    `json:"workers,string"`
	Running   int    `json:"runningJobs,string"`
	Pending   int    `json:"pendingJobs,string"`
	Finished  int    `json:"finishedJobs,string"`
	Failed    int    `json:"failedJobs,string"`
	Cancelled int    `json:"cancelledJobs,string"`
}

// clusterOverview takes each parameter as a tag that a worker must have to be counted.
func (a *api) clusterOverview(r *http.Request) (clusterOverview, error) {
	o, workers, err := a.overviewWithWorkers(r)
	answer := clusterOverview{
		Version: a.Version, Commit: cmp.Or(release.Commit(), "unknown"), Running: o.Jobs[client.Running], Pending: o.Jobs[client.Pending],
		Finished: o.Jobs[client.Finished], Failed: o.Jobs[client.Failed], Cancelled: o.Jobs[client.Canceled],
	}
	filter := map[string]string{}
	for key, wanted := range r.URL.Query() {
		filter[key] = wanted[0]
	}
	delete(filter, "pretty")
	for _, w := range workers {
		if cluster.Matches(w.Tags, filter) {
			answer.Slots, answer.FreeSlots, answer.Workers = answer.Slots+w.Slots, answer.FreeSlots+w.FreeSlots, answer.Workers+1
		}
	}
	return answer, err
}

// overviewWithWorkers lists a cluster's workers, or else the server as its own one worker.
func (a *api) overviewWithWorkers(r *http.Request) (client.Overview, []client.Worker, error) {
	o, err := a.Jobs.Overview(r.Context())
	if err != nil || o.Workers != nil {
		return o, o.Workers, err
	}
	self := client.Worker{Name: nodeOf(r), Tags: *a.tags.Load(), Slots: o.Slots, FreeSlots: o.FreeSlots}
	return o, []client.Worker{self}, nil
}

type outcome struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

func (a *api) updateTags(r *http.Request) (outcome, error) {
	given, err := readJSON[map[string]scalar](r)
	if err != nil {
		return outcome{}, err
	}
	if o, err := a.Jobs.Overview(r.Context()); err != nil || o.Workers != nil {
		return outcome{}, cmp.Or(err, badRequest("a cluster's server runs no lanes; a worker gets its tags from --tag"))
	}
	tags := map[string]string{}
	for key, value := range given {
		tags[key] = string(value)
	}
	a.tags.Store(&tags)
	return outcome{"success", "update node tags done."}, nil
}

type worker struct {
	Address   string            `json:"address"`
	Tags      map[string]string `json:"tags"`
	Slots     int               `json:"totalSlots"`
	FreeSlots int               `json:"freeSlots"`
	UsedSlots int               `json:"usedSlots"`
	Dynamic   bool              `json:"dynamicSlot"`
	CPU       float64           `json:"cpuUsage"`
	Memory    float64           `json:"memUsage"`
	Running   []int64           `json:"runningJobIds"`
}

func (a *api) listWorkers(r *http.Request) ([]worker, error) {
	o, workers, err := a.overviewWithWorkers(r)
	if err == nil && o.Workers == nil {
		err = a.measureSelf(r, &workers[0])
	}
	list := []worker{}
	for _, w := range workers {
		told := worker{Address: w.Name, Tags: w.Tags, Slots: w.Slots, FreeSlots: w.FreeSlots, UsedSlots: w.Slots - w.FreeSlots, CPU: w.CPU, Memory: w.Memory, Running: []int64{}}
		for _, id := range w.Jobs {
			told.Running = append(told.Running, int64(id))
		}
		list = append(list, told)
	}
	return list, err
}

func (a *api) measureSelf(r *http.Request, self *client.Worker) error {
	_, self.CPU = a.cpu.shares()
	self.Memory = physicalMemory().UsedPercent / 100
	running, err := a.Jobs.Jobs(r.Context(), client.Filter{States: []client.State{client.Running}})
	for _, j := range running.Jobs {
		if !a.Jobs.Queued(r.Context(), j) {
			self.Jobs = append(self.Jobs, j.ID)
		}
	}
	return err
}

type workerList struct {
	Available bool     `json:"available"`
	Collected int64    `json:"collectedAt"`
	Workers   []worker `json:"workers"`
}

func (a *api) workers(r *http.Request) (workerList, error) {
	list, err := a.listWorkers(r)
	return workerList{true, time.Now().UnixMilli(), list}, err
}
