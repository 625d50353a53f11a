package jobs

import (
	"time"

	"github.com/culvert-sync/culvert/client"
)

const (
	keptSamples = 600 // ten minutes of them
	leastGap    = 500 * time.Millisecond
)

// series holds a running job's recent samples, oldest first.
type series struct {
	samples       []client.Sample
	read, written int64 // at the last of them
}

func (s *series) last() client.Sample {
	if len(s.samples) == 0 {
		return client.Sample{}
	}
	return s.samples[len(s.samples)-1]
}

func (s *series) add(report client.Job) {
	// After a late tick the next follows at once, and a rate over an instant is a false spike.
	if report.Live == nil || report.Live.At.Sub(s.last().At) < leastGap {
		return
	}
	var read, written int64
	for _, c := range report.Counts {
		if c.Role == client.Source {
			read += c.Rows
		} else {
			written += c.Rows
		}
	}
	sample := report.Live.Sample
	// Counts fall back when a lane restarts, and the first holds the runs before.
	if seconds := sample.At.Sub(s.last().At).Seconds(); len(s.samples) > 0 {
		sample.ReadPerSecond, sample.WrittenPerSecond = float64(max(0, read-s.read))/seconds, float64(max(0, written-s.written))/seconds
	}
	s.samples, s.read, s.written = append(s.samples[max(0, len(s.samples)+1-keptSamples):], sample), read, written
}

// Samples returns a sample for each second of an unfinished job's last ten minutes.
func (m *Manager) Samples(id client.ID) []client.Sample {
	return append([]client.Sample{}, m.runner.samples(int64(id))...)
}
