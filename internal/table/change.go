package table

import (
	"slices"
	"strings"
)

// Change is a schema change or a truncate. It travels in order with the rows:
// batches before it belong to Before, batches after it to After.
type Change struct {
	Before *Table
	After  *Table
	Steps  []Step
	// Afresh is set if its truncate only makes way for a new snapshot of the table. A
	// sink that cannot remove rows lets that follow those it has.
	Afresh bool
}

func (*Change) event() {}

// Action is what one [Step] does.
type Action string

// The actions.
const (
	AddColumn    Action = "add column"
	DropColumn   Action = "drop column"
	RenameColumn Action = "rename column"
	RetypeColumn Action = "retype column"
	Truncate     Action = "truncate"
)

// Step is one part of a [Change]. From names a column of Before and To one of
// After; each is empty where the action has no such column.
type Step struct {
	Action Action
	From   string
	To     string
}

// Truncates reports whether the change removes all rows.
func (c *Change) Truncates() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Action == Truncate })
}

// String lists the steps, such as "add column zone, rename column qty to amount".
func (c *Change) String() string {
	steps := make([]string, len(c.Steps))
	for i, s := range c.Steps {
		if steps[i] = strings.TrimSpace(string(s.Action) + " " + s.From); s.To != "" && s.To != s.From {
			if s.From != "" {
				steps[i] += " to"
			}
			steps[i] += " " + s.To
		}
	}
	return strings.Join(steps, ", ")
}
