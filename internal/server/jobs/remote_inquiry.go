package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/retry"
)

func (m *remote) check(ctx context.Context, r request) finding {
	r.Defaults = new(defaults(m.opts.Loader.Defaults))
	return m.inquire(ctx, inquiry{Request: r, Probe: true})
}

func (m *remote) discard(ctx context.Context, r *record, retire bool) (finding, error) {
	r.renumber()
	d := &disposal{Job: int64(r.report.ID), Retire: retire, Turn: endTurn(r.number(), 0)}
	// The turn is stored first, so that a restore takes a later one.
	if err := m.ledger.AlterSubmission(ctx, d.Job, func(s *ledger.Submission) error { s.Turn = r.turn; return nil }); err != nil {
		return finding{}, err
	}
	return m.askWorker(ctx, inquiry{Request: r.request, Discard: d}, r.report.Tags)
}

// inquire has a worker plan the job, since a server need not reach its files and databases.
// If none can, the job is judged by its text alone, which will not do for a probe.
func (m *remote) inquire(ctx context.Context, q inquiry) finding {
	found := m.examine(ctx, inquiry{Request: q.Request, Offline: true}, nil)
	if !found.Valid {
		return found
	}
	answer, err := m.askWorker(ctx, q, found.Outline.Tags)
	if err == nil {
		return answer
	}
	if q.Probe {
		found.Valid, found.Problems = false, append(found.Problems, Describe(err, &diag.Secrets{}))
	}
	return found
}

// whyNoAnswer returns nil if an inquiry can reach a worker with the tags.
func (m *remote) whyNoAnswer(ctx context.Context, tags map[string]string) error {
	if lack := m.workers(ctx).lack(client.Job{Tags: tags}); lack != "" {
		return diag.NoRoom.Errorf("the job's systems cannot be tried: %s", lack).Fix("start one")
	}
	return m.temporalTrouble()
}

func (m *remote) askWorker(ctx context.Context, q inquiry, tags map[string]string) (found finding, err error) {
	if err := m.whyNoAnswer(ctx, tags); err != nil {
		return found, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer giveUp(nil)
	watcher.Go(func() {
		for retry.Sleep(ctx, pulseInterval) == nil {
			if err := m.whyNoAnswer(ctx, tags); err != nil {
				giveUp(err)
			}
		}
	})
	name, inquiries, findings := rand.Text(), m.ledger.Board(inquiryBoard), m.ledger.Board(findingBoard)
	defer func() {
		// The inquiry holds secrets. What a failure leaves here expires.
		always := context.WithoutCancel(ctx)
		_ = errors.Join(inquiries.Remove(always, name), findings.Remove(always, name))
	}()
	body, err := json.Marshal(q)
	if err == nil {
		err = inquiries.Post(ctx, name, body)
	}
	if err == nil {
		err = m.opts.Cluster.Inquire(ctx, name, tags, planLimit)
	}
	if err == nil {
		body, err = findings.Read(ctx, name)
	}
	if err == nil {
		err = json.Unmarshal(body, &found)
	} else {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return found, err
}
