//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// lanes opens writers of one lane of a Jdbc sink into the table t.
type lanes struct {
	*rig
	sink *job.Sink
}

func newLanes(t *testing.T, key string) lanes {
	r := newRig(t)
	r.do("CREATE TABLE t (id int PRIMARY KEY)")
	loader := job.Loader{Secrets: &diag.Secrets{}, Log: slog.New(slog.DiscardHandler), Registry: connector.Registry{
		Sources: []connector.SourcePlugin{fake.Source()}, Sinks: []connector.SinkPlugin{jdbc.Sink(Dialect)},
	}}
	plan, problems := loader.Load(t.Context(), "job.conf", fmt.Appendf(nil,
		"env {}\nsource { FakeSource { schema { fields { id = int } } } }\nsink { Jdbc { table = t, primary_keys = [%s], %s } }", key, r.db.Options()))
	if plan == nil {
		t.Fatal(problems.All())
	}
	return lanes{r, plan.Sinks[0]}
}

func (l lanes) open(attempt int64, pending connector.Token) (connector.Writer, error) {
	w, err := l.sink.Impl.Open(l.Context(), connector.Lane{
		Job: connector.Job{ID: 1, Incarnation: "0123456789"}, Epoch: connector.Epoch{Generation: 1, Attempt: attempt},
		Pending: pending, Transaction: l.sink.Impl.Traits().Transactional, Reject: func(bad connector.BadRow) error { return bad.Err },
	})
	if err == nil {
		l.Cleanup(func() { _ = w.Close() })
	}
	return w, err
}

func (l lanes) prepare(w connector.Writer, id int32) (connector.Token, error) {
	b := table.NewBuilder(l.sink.Tables[0])
	b.Columns[0].AppendInt32(id)
	b.EndRow()
	if err := w.Write(l.Context(), b.Finish()); err != nil {
		return nil, err
	}
	return w.Prepare(l.Context(), 1)
}

func TestAnOvertakenWriterCanWriteNothing(t *testing.T) {
	for name, key := range map[string]string{"appends": "", "upserts": "id"} {
		t.Run(name, func(t *testing.T) {
			l := newLanes(t, key)
			older, err := l.open(1, nil)
			l.check(err)
			newer, err := l.open(2, nil)
			l.check(err)
			_, err = l.prepare(older, 1)
			expectCode(t, err, diag.Fenced, false)
			_, err = l.open(1, nil)
			expectCode(t, err, diag.Fenced, false)
			token, err := l.prepare(newer, 2)
			if l.check(err); token != nil {
				l.check(newer.(connector.Transactor).Commit(t.Context(), token))
			}
			l.db.Expect("SELECT id FROM t", "2")
		})
	}
}

func TestAnOvertakenWriterCannotCommitWhatItPrepared(t *testing.T) {
	l := newLanes(t, "")
	frozen, err := l.open(1, nil)
	l.check(err)
	token, err := l.prepare(frozen, 1)
	l.check(err)
	newer, err := l.open(2, token)
	l.check(err)
	if err := newer.(connector.Transactor).Commit(t.Context(), token); !errors.Is(err, connector.ErrRolledBack) {
		t.Errorf("recovery gave %v", err)
	}
	if frozen.(connector.Transactor).Commit(t.Context(), token) == nil {
		t.Error("the frozen writer committed")
	}
	l.db.Expect("SELECT count(*) FROM t", "0")
}
