package diag

import (
	"cmp"
	"slices"
)

// MaxProblems is the most problems that a [List] keeps, of errors and of warnings each.
const MaxProblems = 100

// List collects the problems of one job file, so that all are reported at once.
// The zero value is ready to use.
type List struct {
	problems []*Error
	errors   int // every error added, kept or not
	kept     map[bool]int
}

// Add notes a problem. One that is already listed is counted but not repeated.
func (l *List) Add(e *Error) {
	if !e.Warning {
		l.errors++
	}
	same := func(o *Error) bool { return o.Code == e.Code && o.Pos == e.Pos && o.Message() == e.Message() }
	if l.kept[e.Warning] >= MaxProblems || slices.ContainsFunc(l.problems, same) {
		return
	}
	if l.kept == nil {
		l.kept = map[bool]int{}
	}
	l.kept[e.Warning]++
	l.problems = append(l.problems, e)
}

// Errors counts the errors added so far. Compare two readings to learn whether
// a step failed.
func (l *List) Errors() int { return l.errors }

// All returns the problems in the order of their places.
func (l *List) All() []*Error {
	return slices.SortedStableFunc(slices.Values(l.problems), func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column))
	})
}
