package split

import "context"

// A range costs a disk sync and is read again from its start after a kill, so one
// of the default size takes between a fraction of a second and a few.
const (
	usualRows  = 100_000
	usualCells = 20 * usualRows
	fewestRows = 1000
)

// Goal says how finely to cut. The first of its fields that is not 0 decides.
type Goal struct {
	Parts int   // the number of ranges
	Rows  int64 // the rows in each
	Lanes int   // how many lanes the ranges should keep busy
	// Pace, if not 0, is the rows that a lane may read in a second. A range is
	// checkpointed only at its end, so it should not take much longer than that.
	Pace int64
}

// Extent is how many rows there are, and how many go in a range.
type Extent struct {
	Rows  int64 // about how many there are; -1 for more than were worth counting
	Size  int64
	fixed bool // the goal was a number of ranges
}

// Small reports whether one range will do.
func (e Extent) Small() bool { return e.Rows >= 0 && e.Rows <= e.Size }

// Parts returns how many ranges the rows fill, if their number is known.
func (e Extent) Parts() int64 { return divideUp(e.Rows, e.Size) }

// Measure sizes the ranges. Estimate is a cheap guess at the number of rows, or -1.
// Statistics lag behind a load, so a low guess is checked, by a count that stops early.
func Measure(ctx context.Context, db Querier, r Relation, goal Goal, estimate int64) (Extent, error) {
	if goal.Parts > 0 {
		rows, err := r.Count(ctx, db, 0)
		return Extent{Rows: rows, Size: max(divideUp(rows, int64(goal.Parts)), 1), fixed: true}, err
	}
	size, lanes := goal.Rows, int64(1)
	if size == 0 {
		size, lanes = min(usualRows, usualCells/int64(max(len(r.Columns), 1))), int64(max(goal.Lanes, 1))
		if goal.Pace > 0 {
			size = min(size, goal.Pace)
		}
	}
	plenty := size * lanes
	if estimate > plenty {
		return Extent{Rows: estimate, Size: size}, nil
	}
	rows, err := r.Count(ctx, db, plenty+1)
	if rows > plenty {
		return Extent{Rows: -1, Size: size}, err
	}
	return Extent{Rows: rows, Size: min(size, max(divideUp(rows, lanes), fewestRows))}, err
}

func divideUp(n, by int64) int64 { return n/by + min(n%by, 1) }
