package transform

import (
	"reflect"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const refitFix = "change the transform to fit the table's new columns, and start a new job"

// translate returns what the steps of a change to the input come to in the output.
func translate(steps []table.Step, before, after *version) ([]table.Step, error) {
	// successor gives the place after the change of each input column, or -1.
	successor := make([]int, len(before.in.Columns))
	for i, c := range before.in.Columns {
		successor[i] = after.in.Index(c.Name)
	}
	var out []table.Step
	retyped := map[int]bool{}
	for _, step := range steps {
		from, to := before.in.Index(step.From), after.in.Index(step.To)
		switch {
		case step.Action == table.Truncate:
			if !before.KeepsRows {
				out = append(out, step)
			}
		case from < 0:
		case step.Action == table.DropColumn:
			successor[from] = -1
		case step.Action == table.RetypeColumn:
			retyped[from] = true
		case step.Action == table.RenameColumn:
			successor[from] = to
		}
		if err := checkStep(step, before, after); err != nil {
			return nil, err
		}
	}
	pairs := pair(before, after, successor)
	var renames, retypes []table.Step
	for i, j := range pairs {
		old := before.Out.Columns[i]
		if j < 0 {
			out = append(out, table.Step{Action: table.DropColumn, From: old.Name})
			continue
		}
		now, origin := after.Out.Columns[j], before.Origins[i]
		if old.Name != now.Name {
			renames = append(renames, table.Step{Action: table.RenameColumn, From: old.Name, To: now.Name})
		}
		if !alike(old, now) || origin.Same && retyped[origin.From[0]] {
			retypes = append(retypes, table.Step{Action: table.RetypeColumn, From: old.Name, To: now.Name})
		}
	}
	out = slices.Concat(out, renames, retypes)
	for j, c := range after.Out.Columns {
		if !slices.Contains(pairs, j) {
			out = append(out, table.Step{Action: table.AddColumn, To: c.Name})
		}
	}
	return out, nil
}

// checkStep refuses a step after which the rule still binds, but no longer does its job.
func checkStep(step table.Step, before, after *version) error {
	from, to := before.in.Index(step.From), after.in.Index(step.To)
	switch renamed := step.Action == table.RenameColumn; {
	case (renamed || step.Action == table.DropColumn) && slices.Contains(before.Checks, from):
		return diag.SchemaChangeRefused.Errorf("the table %s no longer has the column %q, which the transform tests", before.in.ID, step.From).Fix(refitFix)
	case renamed && !before.passes(from) && after.passes(to) && before.Out.Index(step.From) < 0 && before.Out.Index(step.To) < 0:
		return diag.SchemaChangeRefused.Errorf("the column %q of %s, which the transform leaves out, was renamed to %q and would now get through",
			step.From, before.in.ID, step.To).Fix(refitFix)
	}
	return nil
}

// pair returns the place after the change of each output column, or -1. A computed
// column is known by its name, and any other by the input column that it is.
func pair(before, after *version, successor []int) []int {
	continues := func(i, j int) bool {
		old, now := before.Origins[i], after.Origins[j]
		return old.Same && now.Same && successor[old.From[0]] == now.From[0]
	}
	pairs, taken := make([]int, len(before.Origins)), make([]bool, len(after.Origins))
	for i, c := range before.Out.Columns {
		pairs[i] = -1
		if j := after.Out.Index(c.Name); j >= 0 && !taken[j] && (continues(i, j) || !before.Origins[i].Same && !after.Origins[j].Same) {
			pairs[i], taken[j] = j, true
		}
	}
	for i := range pairs {
		for j := 0; pairs[i] < 0 && j < len(taken); j++ {
			if !taken[j] && continues(i, j) {
				pairs[i], taken[j] = j, true
			}
		}
	}
	return pairs
}

// passes reports whether an input column is in the output.
func (b *Binding) passes(column int) bool {
	return slices.ContainsFunc(b.Origins, func(o Origin) bool { return o.Same && o.From[0] == column })
}

// alike reports whether a target would give two columns the same type.
func alike(a, b table.Column) bool {
	return a.Type.Equal(b.Type) && a.Length == b.Length && a.Native == b.Native && reflect.DeepEqual(a.Scale, b.Scale)
}
