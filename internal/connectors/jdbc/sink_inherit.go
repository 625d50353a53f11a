package jdbc

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// A job that is imported from a savepoint has marker rows of its own. It fences those
// of its ancestors for good, since their ledgers could still run them from the same place.

// inheritedGeneration is the fence of such a row. Its attempt is the heir's incarnation.
const inheritedGeneration = math.MaxInt64

func heirFence(incarnation string) connector.Epoch {
	number, _ := strconv.ParseInt(incarnation, 16, 64) // ten hex digits
	return connector.Epoch{Generation: inheritedGeneration, Attempt: number}
}

func errInherited() error {
	return diag.JobMoved.Errorf("the job's savepoint was restored on another machine or under another id, and going on here too would repeat its rows").
		Fix("take a savepoint there and restore that; if that job wrote nothing, restore this one under a new id")
}

// inherit takes over the lane's rows of earlier lives, before it first gets its own.
func (w *writer) inherit(ctx context.Context, m markers, settled mark) error {
	if len(w.lane.Job.Ancestors) == 0 {
		return nil
	}
	if _, own, err := m.read(ctx, w.row); err != nil || own != nil {
		return err
	}
	for _, ancestor := range w.lane.Job.Ancestors {
		var expected mark
		if settled.Generation <= ancestor.Generation { // the first such life committed it
			expected, settled = settled, mark{}
		}
		if err := w.succeed(ctx, m, ancestor, expected); err != nil {
			return err
		}
	}
	return nil
}

// succeed fences an ancestor's row, and compares it with the commit that the savepoint knows of.
func (w *writer) succeed(ctx context.Context, m markers, ancestor connector.Life, expected mark) error {
	row := markerRow{jobKey(ancestor.ID, ancestor.Incarnation, w.index), w.row.lane}
	overtaken := func(how string) {
		diag.Log(w.log, diag.SavepointOvertaken.Warnf("lane %d of job %d %s, so %s may get some rows again", w.lane.Index, ancestor.ID, how, w.server))
	}
	fence, committed, err := m.read(ctx, row)
	switch {
	case err != nil:
		return err
	case committed == nil:
		if expected.Checkpoint > 0 {
			overtaken("has ended elsewhere since this savepoint, or lost its marker")
		}
		return nil
	case committed.Checkpoint < expected.Checkpoint:
		return w.errBehind(committed.Checkpoint, expected.Checkpoint)
	case fence.Generation == inheritedGeneration:
		if !slices.ContainsFunc(w.lane.Job.Lives(), func(l connector.Life) bool { return heirFence(l.Incarnation) == fence }) {
			overtaken("was restored from this savepoint before")
		}
		return nil
	}
	last, err := m.raiseFence(ctx, row, heirFence(w.lane.Job.Incarnation))
	if err == nil && last.Generation > ancestor.Generation {
		overtaken("went on after this savepoint")
	}
	return err
}

// inherited reports whether an earlier life of the job made a commit.
func inherited(job connector.Job, commit mark) bool {
	return slices.ContainsFunc(job.Ancestors, func(a connector.Life) bool { return commit.Generation <= a.Generation })
}

// bequeathed reports whether another job has gone on from this one's savepoint.
func (m markers) bequeathed(ctx context.Context, job connector.Job, sink int) (bool, error) {
	return anyRow(ctx, m.conn, fmt.Sprintf("%s WHERE job = '%s' AND fence_generation = %d",
		m.quoted, jobKey(job.ID, job.Incarnation, sink), int64(inheritedGeneration)))
}
