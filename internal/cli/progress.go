package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/terminal"
)

const (
	barInterval = 200 * time.Millisecond
	logInterval = 10 * time.Second
	// rateWindow is how far back the rate and the time left look.
	rateWindow = 10 * time.Second
)

// statusFunc says how far a job has come, be it here or on a server.
type statusFunc func(context.Context) (engine.Status, error)

// watch hands a job's status to show, at once and then at each interval.
func watch(ctx context.Context, interval time.Duration, status statusFunc, show func(sample)) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(interval); ctx.Err() == nil; {
			// An unreadable ledger or a lost server is reported by whoever waits for the job.
			if now, err := status(ctx); err == nil {
				show(sample{time.Now(), now})
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// showProgress draws a bar on a terminal, and elsewhere logs a line now and then.
func (a *app) showProgress(ctx context.Context, status statusFunc) (end func()) {
	interval := logInterval
	if a.screen.Live() {
		interval = barInterval
	}
	var m meter
	stop := watch(ctx, interval, status, func(s sample) {
		if m.add(s.at, s.Status) {
			a.drawProgress(m.reading())
		}
	})
	return func() {
		stop()
		a.screen.Show("")
	}
}

func (a *app) drawProgress(r reading) {
	if a.screen.Live() {
		a.screen.Show(r.bar(a.screen.Width()))
	} else if r.rate > 0 || r.turned || slices.ContainsFunc(r.Reports, lags) { // an idle job stays quiet
		a.log.Info(r.String())
	}
}

func lags(r engine.Report) bool { return r.Lag > 0 }

// phases lists the distinct phases of a status.
func phases(s engine.Status) (all []string) {
	for _, r := range s.Reports {
		if !slices.Contains(all, r.Phase) {
			all = append(all, r.Phase)
		}
	}
	return all
}

// meter turns statuses into rates.
type meter struct {
	samples []sample
}

type sample struct {
	at time.Time
	engine.Status
}

// add reports whether there are enough samples for a reading.
func (m *meter) add(at time.Time, status engine.Status) bool {
	m.samples = append(m.samples, sample{at, status})
	for len(m.samples) > 2 && at.Sub(m.samples[0].at) > rateWindow {
		m.samples = m.samples[1:]
	}
	return len(m.samples) > 1
}

type reading struct {
	engine.Status
	rate float64       // rows a second
	left time.Duration // negative if unknown
	// turned is set if a phase has begun or ended since the sample before.
	turned bool
}

func (m *meter) reading() reading {
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	r := reading{Status: last.Status, left: -1, rate: max(0, float64(last.Rows-first.Rows)/last.at.Sub(first.at).Seconds())}
	r.turned = !slices.Equal(phases(m.samples[len(m.samples)-2].Status), phases(last.Status))
	for _, from := range m.samples {
		if from.Done < 0 && from.Rows == 0 {
			from.Done = 0 // the size was not known yet, but nothing had been read
		}
		if from.Done >= 0 && last.Done > from.Done {
			const year = 365 * 24 * time.Hour
			r.left = time.Duration(min(float64(last.at.Sub(from.at))*(1-last.Done)/(last.Done-from.Done), float64(year)))
			break
		}
	}
	return r
}

func (r reading) String() string {
	text := fmt.Sprintf("%s rows, %s rows/s", terminal.Grouped(r.Rows), terminal.Grouped(int64(r.rate)))
	if r.Done >= 0 {
		text = fmt.Sprintf("%d%%, %s", int(r.Done*100), text)
	}
	for _, report := range r.Reports {
		if part := describeReport(report); !strings.Contains(text, part) {
			text += "; " + part
		}
	}
	if r.left >= 0 {
		text += fmt.Sprintf(", %s left", r.left.Round(time.Second))
	}
	return text
}

func describeReport(r engine.Report) string {
	if r.Position == "" {
		return r.Phase
	}
	return diag.Printable(fmt.Sprintf("%s at %s, lag %s", r.Phase, r.Position, r.Lag.Round(10*time.Millisecond)), "")
}

// bar fits the reading into width columns.
func (r reading) bar(width int) string {
	const longestText, longestBar = 56, 30
	cells := min(longestBar, width-longestText)
	if r.Done < 0 || cells < 5 {
		return terminal.Clip(r.String(), width)
	}
	filled := int(r.Done * float64(cells))
	return terminal.Clip(strings.Repeat("█", filled)+strings.Repeat("░", cells-filled)+" "+r.String(), width)
}
