package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// badRows is what a lane has set aside since its last checkpoint.
type badRows struct {
	letters *table.Builder // not yet written to the dead-letter sink
	count   int64
	settled int64 // of the whole job, when this lane met the first of them
}

// describeBadRow names the table, the row, the column and, through its cause, the value.
func describeBadRow(row connector.BadRow) *diag.Error {
	place := fmt.Sprintf("table %s, row at %s", row.Table.ID, row.Where)
	if row.Column != "" {
		place += fmt.Sprintf(", column %q", row.Column)
	}
	return diag.From(fmt.Errorf("%s: %w", place, row.Err), diag.RowRefused)
}

// reject fails the job with a bad row, or sets it aside for the dead-letter sink,
// where it becomes part of the same checkpoint as the rows around it.
func (l *lane) reject(ctx context.Context, at job.Vertex, row connector.BadRow) error {
	plan, problem := l.job.plan, describeBadRow(row)
	if plan.DeadLetter == nil || at == plan.DeadLetter.Vertex {
		return problem
	}
	if l.bad.count == 0 {
		var err error
		if l.bad.settled, err = l.job.badRowsSettled(ctx); err != nil {
			return err
		}
		warning := *problem
		warning.Warning = true
		diag.Log(l.job.engine.Log.With("plugin", at.String(), "set_aside_before", l.bad.settled), &warning)
	}
	if l.bad.count++; l.job.overLimit(l.bad.settled + l.bad.count) {
		return tooManyBadRows(plan, "; the last: "+problem.Error())
	}

	side := ledger.Unreadable
	switch at.Role {
	case job.TransformRole:
		side = ledger.Unfit
	case job.SinkRole:
		side = ledger.Refused
		l.gauge.add(countKey{l.writerOf(at.Index).side(), at.Index, row.Table.ID}, -1, 0)
	}
	l.gauge.add(countKey{side, at.Index, row.Table.ID}, 1, 0)
	if l.bad.letters == nil {
		l.bad.letters = table.NewBuilder(job.BadRows)
	}
	letter := job.DeadLetter{
		Job: l.job.ID, Plugin: at, Row: row, Code: problem.Code.ID, Reason: l.job.secrets.Redact(row.Err.Error()), At: time.Now().UTC(),
	}
	if letter.AppendTo(l.bad.letters); l.job.observer != nil {
		l.job.observer.SetAside(letter)
	}
	if l.bad.letters.Size() >= table.BatchSize {
		return l.postLetters(ctx)
	}
	return nil
}

// postLetters writes the rows that were set aside to the dead-letter sink.
func (l *lane) postLetters(ctx context.Context) error {
	if l.bad.letters == nil || l.bad.letters.Rows() == 0 {
		return nil
	}
	return l.deliver(ctx, l.job.plan.DeadLetter, l.bad.letters.Finish())
}

func (j *Job) badRowsSettled(ctx context.Context) (rows int64, err error) {
	counts, err := j.engine.Ledger.Counts(ctx, j.ID)
	for _, c := range counts {
		if c.Side.Bad() {
			rows += c.Rows
		}
	}
	return rows, err
}

func (j *Job) overLimit(rows int64) bool {
	limit := j.plan.Env.BadRowLimit
	return limit >= 0 && rows > limit
}

// checkBadRows catches lanes that each stayed under the limit, and together did not.
// In a replay it catches one that found nothing, which must not count as done.
func (j *Job) checkBadRows(ctx context.Context) error {
	if j.plan.Amends {
		counts, err := j.engine.Ledger.Counts(ctx, j.ID)
		if err == nil && !slices.ContainsFunc(counts, func(c ledger.Count) bool { return c.Side != ledger.Read }) {
			err = diag.BadReplay.Errorf("the dead-letter sink holds no row of job %d", ReplayID(j.ID)).Fix("check the id, and the sink's path or table")
		}
		return err
	}
	rows, err := j.badRowsSettled(ctx)
	if err == nil && j.overLimit(rows) {
		return tooManyBadRows(j.plan, "")
	}
	return err
}

func tooManyBadRows(plan *job.Plan, detail string) error {
	return diag.TooManyBadRows.Errorf("more than %d rows are bad%s", plan.Env.BadRowLimit, detail).
		Fix("mend the cause or raise bad_rows.limit, and resume the job")
}
