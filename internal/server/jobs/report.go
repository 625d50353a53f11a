package jobs

import (
	"slices"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// outline puts into a report what follows from the job's plan.
func outline(report *client.Job, plan *job.Plan, secrets *diag.Secrets) {
	planned := client.Job{Name: plan.Env.Name, Mode: client.Mode(plan.Env.Mode), Graph: graphOf(plan), Tags: plan.Env.Tags, Env: map[string]string{}}
	for key, value := range plan.Env.Given {
		planned.Env[key] = secrets.Redact(value)
	}
	copyOutline(report, planned)
}

func copyOutline(report *client.Job, planned client.Job) {
	report.Name, report.Mode, report.Graph, report.Tags, report.Env = planned.Name, planned.Mode, planned.Graph, planned.Tags, planned.Env
	sources := sourcesOf(planned)
	pipelines := make([]client.Pipeline, len(sources))
	copy(pipelines, report.Pipelines)
	report.Lanes, report.Pipelines = 0, pipelines
	for i, source := range sources {
		report.Lanes += source.Lanes
		if pipelines[i].Source = source.Name; pipelines[i].History == nil {
			pipelines[i].History = []client.Checkpoint{}
		}
	}
	if report.Counts == nil {
		report.Counts = countsOf(report.Graph, nil, nil)
	}
}

func sourcesOf(report client.Job) []client.Vertex {
	return slices.DeleteFunc(slices.Clone(report.Graph), func(v client.Vertex) bool { return v.Role != client.Source })
}

func graphOf(plan *job.Plan) (graph []client.Vertex) {
	add := func(v job.Vertex, in []*job.Stream, tables []*table.Table) *client.Vertex {
		vertex := client.Vertex{Name: v.String(), Role: client.Role(v.Role), Index: v.Index, Plugin: v.Plugin, Inputs: []string{}, Tables: []string{}}
		for _, stream := range in {
			vertex.Inputs = append(vertex.Inputs, stream.From.String())
		}
		for _, t := range tables {
			vertex.Tables = append(vertex.Tables, t.ID.String())
		}
		graph = append(graph, vertex)
		return &graph[len(graph)-1]
	}
	for _, source := range plan.Sources {
		add(source.Vertex, nil, source.Out.Tables).Lanes = source.Lanes
	}
	for _, transform := range plan.Transforms {
		add(transform.Vertex, transform.In, transform.Out.Tables)
	}
	for _, sink := range plan.Sinks {
		vertex := add(sink.Vertex, sink.In, sink.Tables)
		if vertex.DeadLetter = sink.DeadLetter; sink.Tables != nil {
			vertex.Guarantee = sink.Promise()
		}
	}
	return graph
}

// countsOf lists the tables of each source and sink, those without rows too, and
// any other that has a count.
func countsOf(graph []client.Vertex, settled, open []ledger.Count) []client.Count {
	counts := []client.Count{}
	for _, v := range graph {
		places := map[string]int{}
		at := func(table string) *client.Count {
			if _, ok := places[table]; !ok {
				places[table], counts = len(counts), append(counts, client.Count{Vertex: v.Name, Role: v.Role, Table: table})
			}
			return &counts[places[table]]
		}
		for _, table := range v.Tables {
			if v.Role != client.Transform {
				at(table)
			}
		}
		for i, c := range slices.Concat(settled, open) {
			if c.Vertex != v.Index || client.Role(engine.RoleOf(c.Side)) != v.Role {
				continue
			}
			count := at(c.Table)
			if c.Side.Bad() {
				count.Rejected += c.Rows
				continue
			}
			if count.Rows, count.Bytes = count.Rows+c.Rows, count.Bytes+c.Bytes; i < len(settled) && c.Side != ledger.Staged {
				count.CommittedRows, count.CommittedBytes = count.CommittedRows+c.Rows, count.CommittedBytes+c.Bytes
			}
		}
	}
	return counts
}

// showStatus puts a running job's status into its report, with the rates of its last sample.
func showStatus(report *client.Job, status engine.Status, last client.Sample) {
	report.Counts = countsOf(report.Graph, status.Settled, status.Open)
	live := &client.Live{
		Sample: last, Done: status.Done, QueuedBytes: status.QueuedBytes,
		CheckpointAgeSeconds: status.CheckpointAge.Seconds(), Readers: []client.Reader{},
	}
	live.At, live.QueueFill, live.LagSeconds = time.Now(), status.QueueFill, 0
	for _, r := range status.Reports {
		reader := client.Reader{Vertex: report.Pipelines[r.Lane.Source].Source, Phase: r.Phase, Position: r.Position, LagSeconds: r.Lag.Seconds(), Address: r.Listens}
		for _, peer := range r.Peers {
			reader.Agents = append(reader.Agents, client.Agent(peer))
		}
		live.Readers, live.LagSeconds = append(live.Readers, reader), max(live.LagSeconds, reader.LagSeconds)
	}
	report.Live = live
}
