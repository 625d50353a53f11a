//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/culvert-sync/culvert/client"
)

// stream submits a streaming job, which from then on must look after itself.
func (s *soak) stream(ctx context.Context, name, text string) (client.ID, error) {
	id := client.ID(len(s.streams) + 1)
	s.streams = append(s.streams, id)
	return id, s.submit(ctx, id, fmt.Sprintf("env { job.name = %s, job.mode = STREAMING, checkpoint.interval = 300, job.retry.interval.seconds = 0 }%s", name, text))
}

// submit tries until the server has the job, as a scheduler would.
func (s *soak) submit(ctx context.Context, id client.ID, text string) error {
	return s.eventually(ctx, func() error {
		_, err := s.api.Submit(ctx, client.Submission{ID: id, Text: text})
		if refusal, ok := errors.AsType[*client.Error](err); ok && len(refusal.Problems) > 0 && refusal.Problems[0].Code == "JOB_ID_TAKEN" {
			return nil // only the answer was lost
		}
		return err
	})
}

// job returns a job as it stands. One that has stopped fails the soak, and is restored so that the rest can be seen.
func (s *soak) job(ctx context.Context, id client.ID) (client.Job, error) {
	job, err := s.api.Job(ctx, id)
	if err != nil || !job.State.Ended() || job.State == client.Finished {
		return job, err
	}
	finding := fmt.Sprintf("job %d (%s) needed a restore: %s at %s", id, job.Name, job.State, job.Ended.Format("15:04:05.000"))
	if job.Failure != nil {
		finding += ": " + job.Failure.Code + ": " + job.Failure.Message
	}
	if _, known := s.findings.LoadOrStore(finding, true); !known {
		log.Print(finding)
	}
	return s.api.Restore(ctx, id)
}

// written returns the rows that a job has committed to its sinks.
func (s *soak) written(ctx context.Context, id client.ID) (rows int64, err error) {
	job, err := s.job(ctx, id)
	if err == nil && job.State != client.Running {
		err = fmt.Errorf("the %s job is %s %s", job.Name, job.State, job.Waiting)
	}
	for _, count := range job.Counts {
		if count.Role == client.Sink {
			rows += count.CommittedRows
		}
	}
	return rows, err
}

// awaitProgress waits until each streaming job has committed more rows.
func (s *soak) awaitProgress(ctx context.Context) error {
	before, moved := map[client.ID]int64{}, map[client.ID]bool{}
	return s.await(ctx, func() (all error) {
		for _, id := range s.streams {
			if moved[id] {
				continue
			}
			rows, err := s.written(ctx, id)
			if _, seen := before[id]; err == nil && !seen {
				before[id] = rows
			}
			if moved[id] = err == nil && rows > before[id]; !moved[id] {
				all = errors.Join(all, err, fmt.Errorf("job %d commits no rows", id))
			}
		}
		return all
	})
}
