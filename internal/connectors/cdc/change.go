package cdc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func (f *feed) Truncate(t *Captured) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.aside && f.skips(truncate) {
		diag.Log(f.lane.Log, diag.ChangeSkipped.Warnf("%s was truncated, and the job's settings skip that, so the target keeps its rows", t.in.name))
		t.count++
		return nil
	}
	// Every later change is wanted, since what the snapshot held of it goes too.
	next := t.shape
	next.Emptied = next.Emptied || t.filter != nil
	t.filter = nil
	return f.change(t, next, []table.Step{{Action: table.Truncate}}, 1)
}

func (f *feed) Alter(t *Captured, to *Version, steps []table.Step) error {
	return f.alter(t, to, steps, 1)
}

func (f *feed) Reshape(t *Captured, to *Version, steps []table.Step) error {
	return f.alter(t, to, steps, 0)
}

// Rewind keeps the planned columns if the sinks will not hear of the changes that lead to them.
func (f *feed) Rewind(t *Captured, to *Version, names map[string]string) error {
	if f.passes(table.AddColumn) {
		return f.Reshape(t, to, nil)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	next := shape{Version: t.in.keyed(to), Out: t.shape.out()}
	for _, c := range next.Out.Columns {
		if at := to.Table.Index(names[c.Name]); at >= 0 && !to.Table.Columns[at].Type.Equal(c.Type) {
			return diag.CapturedTableChanged.Errorf("the column %q of %s had another type where the job starts", c.Name, t.in.name).
				Fix("set schema-changes.enabled = true, and resume the job")
		}
		next.From = append(next.From, names[c.Name])
	}
	return f.change(t, next, nil, 0)
}

func (f *feed) alter(t *Captured, to *Version, steps []table.Step, counts int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := shape{Version: t.in.keyed(to), Emptied: t.shape.Emptied}
	for _, step := range steps {
		if t.filter != nil && step.Action == table.RenameColumn {
			t.filter.key = slices.Clone(t.filter.key)
			if at := slices.Index(t.filter.key, step.From); at >= 0 {
				t.filter.key[at] = step.To
			}
		}
	}
	if !f.aside && (t.shape.Out != nil || slices.ContainsFunc(steps, func(s table.Step) bool { return !f.passes(s.Action) })) {
		var err error
		if steps, err = f.withhold(t, &next, steps); err != nil {
			return err
		}
	}
	return f.change(t, next, steps, counts)
}

// change gives a table its next shape, and passes on the steps alone between two positions.
func (f *feed) change(t *Captured, next shape, steps []table.Step, counts int) error {
	if err := f.flush(true); err != nil {
		return err
	}
	before := t.shape.out()
	if !alike(next, t.shape) {
		t.take(next)
		shapes := map[string]shape{}
		maps.Copy(shapes, f.position.Shapes)
		shapes[t.in.name], f.position.Shapes = t.shape, shapes
	}
	t.count += counts
	chunk := connector.Chunk{Position: storedLogPosition.Encode(f.here())}
	if len(steps) > 0 && (f.envelope == nil || f.aside) {
		chunk.Events = []table.Event{&table.Change{Before: before, After: t.shape.out(), Steps: steps}}
		f.lane.Log.Info(t.in.name + ": " + describeSteps(steps))
	}
	return f.send(chunk)
}

// withhold sets what the sinks see of a version if they are not told of every step, and
// returns those that they are told of.
func (f *feed) withhold(t *Captured, next *shape, steps []table.Step) (passed []table.Step, err error) {
	was, now := t.shape.out(), next.Version.Table
	out := *was
	out.Columns, next.Out = nil, &out
	for i, from := range t.shape.from() {
		column, source, kept := was.Columns[i], from, true
		own := slices.DeleteFunc(slices.Clone(steps), func(s table.Step) bool { return from == "" || s.From != from })
		for _, step := range own {
			source = step.To
			if step.Action == table.RenameColumn && f.passes(step.Action) {
				column.Name = step.To
			}
		}
		for _, step := range own {
			switch passes := f.passes(step.Action); {
			case step.Action == table.DropColumn && passes:
				kept, passed = false, append(passed, table.Step{Action: step.Action, From: column.Name})
			case step.Action == table.DropColumn:
				column.NotNull = false
			case passes:
				typed := now.Columns[now.Index(source)]
				if typed.Name = column.Name; step.Action == table.RetypeColumn {
					column = typed
				}
				passed = append(passed, table.Step{Action: step.Action, From: was.Columns[i].Name, To: column.Name})
			}
		}
		if at := now.Index(source); at >= 0 && now.Columns[at].Type.String() != column.Type.String() {
			return nil, diag.CapturedTableChanged.Errorf("the column %q of %s is now %s, and the job does not pass on that schema change", source, t.in.name, now.Columns[at].Native).
				Fix("set schema-changes.enabled = true, do not exclude modify.column, and resume the job")
		}
		if kept {
			out.Columns, next.From = append(out.Columns, column), append(next.From, source)
		}
	}
	for _, step := range steps {
		at := out.Index(step.To)
		switch awaited := at >= 0 && (next.From[at] == "" || next.From[at] == step.To) && step.Action != table.RetypeColumn; {
		case !f.passes(step.Action) && awaited && out.Columns[at].Type.Equal(now.Columns[now.Index(step.To)].Type):
			next.From[at] = step.To // the sinks have this column already
		case !f.passes(step.Action):
			diag.Log(f.lane.Log, diag.ChangeSkipped.Warnf("%s: skipped the schema change %s; %s", t.in.name, describeSteps([]table.Step{step}), consequences[step.Action]).
				Fix("to follow it, set schema-changes.enabled = true and resume the job with --resnapshot %s", t.in.name))
		case step.Action == table.AddColumn && out.Index(step.To) < 0:
			out.Columns, next.From = append(out.Columns, now.Columns[now.Index(step.To)]), append(next.From, step.To)
			passed = append(passed, step)
		}
	}
	if !slices.ContainsFunc(keyOf(now), func(name string) bool { return out.Index(name) < 0 }) {
		out.PrimaryKey, out.Constraints = now.PrimaryKey, now.Constraints
	}
	all := make([]int, len(out.Columns))
	for i := range all {
		all[i] = i
	}
	next.Out = out.Select(all) // drops the keys that lack a column
	return passed, nil
}

var consequences = map[table.Action]string{
	table.AddColumn:    "its values are left out",
	table.DropColumn:   "it is null from now on",
	table.RenameColumn: "its values go on under the old name",
	table.RetypeColumn: "the target keeps the old type",
}

func describeSteps(steps []table.Step) string {
	parts := make([]string, len(steps))
	for i, s := range steps {
		if parts[i] = strings.TrimSpace(string(s.Action) + " " + cmp.Or(s.From, s.To)); s.Action == table.RenameColumn {
			parts[i] += " to " + s.To
		}
	}
	return strings.Join(parts, ", ")
}

// stepsByName leads from one table to another if their rows need not survive.
func stepsByName(was, now *table.Table) (steps []table.Step) {
	for _, c := range was.Columns {
		if at := now.Index(c.Name); at < 0 {
			steps = append(steps, table.Step{Action: table.DropColumn, From: c.Name})
		} else if !sameType(c, now.Columns[at]) {
			steps = append(steps, table.Step{Action: table.RetypeColumn, From: c.Name, To: c.Name})
		}
	}
	for _, c := range now.Columns {
		if was.Index(c.Name) < 0 {
			steps = append(steps, table.Step{Action: table.AddColumn, To: c.Name})
		}
	}
	return steps
}
