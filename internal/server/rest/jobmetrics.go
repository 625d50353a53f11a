package rest

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/client"
)

// metricText is one figure, or one for each table.
type metricText struct {
	total  string
	tables map[string]string
}

func (m metricText) MarshalJSON() ([]byte, error) {
	if m.tables != nil {
		return json.Marshal(m.tables)
	}
	return json.Marshal(m.total)
}

// measures are the counts of a job object, each with the name of its rate.
var measures = []struct {
	count, rate string
	role        client.Role
	of          func(client.Count) int64
}{
	{"SourceReceivedCount", "SourceReceivedQPS", client.Source, func(c client.Count) int64 { return c.Rows }},
	{"SourceReceivedBytes", "SourceReceivedBytesPerSeconds", client.Source, func(c client.Count) int64 { return c.Bytes }},
	{"SinkWriteCount", "SinkWriteQPS", client.Sink, func(c client.Count) int64 { return c.Rows }},
	{"SinkWriteBytes", "SinkWriteBytesPerSeconds", client.Sink, func(c client.Count) int64 { return c.Bytes }},
	{"SinkCommittedCount", "SinkCommittedQPS", client.Sink, func(c client.Count) int64 { return c.CommittedRows }},
	{"SinkCommittedBytes", "SinkCommittedBytesPerSeconds", client.Sink, func(c client.Count) int64 { return c.CommittedBytes }},
}

// countedSeconds is the time that a job's counts cover.
func countedSeconds(j client.Job) float64 {
	from, to := j.Started, cmp.Or(j.Ended, time.Now())
	if j.Restored || from.IsZero() {
		from = j.Created
	}
	// By the wall clock, which is all that a stored job has, so that the answer never changes.
	return max(to.Round(0).Sub(from), time.Millisecond).Seconds()
}

// Measurement is one plugin's value of a metric.
type Measurement struct {
	Metric string            `json:"metric"`
	Value  float64           `json:"value"`
	At     int64             `json:"timestamp"`
	Tags   map[string]string `json:"tags"`
}

// MeasurementsOf returns a job's metrics by name, as seatunnel.sh prints them.
func MeasurementsOf(j client.Job) map[string][]Measurement {
	all, seconds, at := map[string][]Measurement{}, countedSeconds(j), cmp.Or(j.Ended, time.Now()).UnixMilli()
	add := func(name, vertex string, value float64) {
		// A vertex's counts lie together.
		if list := all[name]; len(list) == 0 || list[len(list)-1].Tags["taskName"] != vertex {
			all[name] = append(list, Measurement{Metric: name, At: at, Tags: map[string]string{"jobId": j.ID.String(), "taskName": vertex}})
		}
		all[name][len(all[name])-1].Value += value
	}
	for _, m := range measures {
		for _, c := range j.Counts {
			for _, table := range []string{"", "#" + c.Table} {
				if c.Role == m.role {
					add(m.count+table, c.Vertex, float64(m.of(c)))
					add(m.rate+table, c.Vertex, float64(m.of(c))/seconds)
				}
			}
		}
	}
	return all
}

// metricsOf gives rates as averages.
func metricsOf(j client.Job) map[string]metricText {
	seconds := countedSeconds(j)
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	rate := func(n int64) string { return strconv.FormatFloat(float64(n)/seconds, 'f', 3, 64) }

	var queued int64
	if j.Live != nil {
		queued = j.Live.QueuedBytes
	}
	metrics := map[string]metricText{"IntermediateQueueSize": {total: count(queued)}}
	for _, m := range measures {
		var total int64
		counts, rates := map[string]string{}, map[string]string{}
		for _, c := range j.Counts {
			if c.Role == m.role {
				place, _, _ := strings.Cut(c.Vertex, "-") // Sink[0] of Sink[0]-Jdbc
				key := place + "." + c.Table
				total, counts[key], rates[key] = total+m.of(c), count(m.of(c)), rate(m.of(c))
			}
		}
		metrics[m.count], metrics["Table"+m.count] = metricText{total: count(total)}, metricText{tables: counts}
		metrics[m.rate], metrics["Table"+m.rate] = metricText{total: rate(total)}, metricText{tables: rates}
	}
	return metrics
}
