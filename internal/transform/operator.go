package transform

import (
	"fmt"
	"reflect"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// operator is a stage in one lane.
type operator struct {
	*stage
	reject  Reject
	current map[table.ID]*version // by input table
}

// version is a rule at work on one version of a table.
type version struct {
	*Binding
	in *table.Table
	// as is what its batches go out as. One version of an output keeps one pointer,
	// also while the input changes in ways that do not show.
	as    *table.Table
	apply Apply
}

func (s *stage) Open(reject Reject) connector.Operator {
	o := &operator{stage: s, reject: reject, current: map[table.ID]*version{}}
	return func(in table.Event, emit func(table.Event) error) error {
		if c, ok := in.(*table.Change); ok {
			return o.change(c, emit)
		}
		return o.batch(in.(*table.Batch), emit)
	}
}

func (o *operator) batch(in *table.Batch, emit func(table.Event) error) error {
	v, err := o.versionOf(in.Table)
	if err != nil || v.Out == nil {
		return err
	}
	return v.apply(in, func(out *table.Batch) error {
		as := v.as
		if v.Side != nil && out.Table == v.Side {
			as = o.outputs[o.places[v.Side.ID]]
		}
		switch {
		case out.Rows == 0:
			return nil
		case out.Table == as:
			return emit(out)
		}
		relabelled := *out
		relabelled.Table = as
		return emit(&relabelled)
	})
}

func (o *operator) change(c *table.Change, emit func(table.Event) error) error {
	before, err := o.versionOf(c.Before)
	if err != nil || before.Out == nil {
		return err
	}
	after, err := o.versionOf(c.After)
	if err != nil {
		return err
	}
	steps, err := translate(c.Steps, before, after)
	if err != nil || len(steps) == 0 {
		return err
	}
	for _, step := range steps {
		if id := before.Out.ID; o.feeders[id] > 1 && step.Action != table.AddColumn {
			return diag.SchemaChangeRefused.Errorf("cannot apply %q of the table %s to %s, which also holds the rows of other tables", step.Action, c.Before.ID, id).
				Fix("merged tables can only gain columns; make the change in all of them and in the target, and start a new job")
		}
	}
	return emit(&table.Change{Before: before.as, After: after.as, Steps: steps, Afresh: c.Afresh})
}

// versionOf binds the table's rule anew whenever the table is not the one last seen.
func (o *operator) versionOf(in *table.Table) (*version, error) {
	last := o.current[in.ID]
	if last != nil && last.in == in {
		return last, nil
	}
	p, known := o.inputs[in.ID]
	if !known {
		return nil, fmt.Errorf("the table %s was not planned", in.ID)
	}
	b, err := p.rebind(in)
	if err != nil {
		return nil, err
	}
	v := &version{Binding: b, in: in, as: b.Out}
	switch {
	case reflect.DeepEqual(b.Out, p.Out) && p.Out != nil:
		v.as = o.outputs[o.places[p.Out.ID]]
	case last != nil && reflect.DeepEqual(b.Out, last.Out):
		v.as = last.as
	case b.Out != nil && o.feeders[b.Out.ID] > 1:
		v.as = unenforced(b.Out)
	}
	v.apply = func(in *table.Batch, emit Emit) error { return emit(b.Assemble(in, nil)) }
	if b.Open != nil {
		v.apply = b.Open(o.reject)
	}
	o.current[in.ID] = v
	return v, nil
}

func (p planned) rebind(in *table.Table) (*Binding, error) {
	switch {
	case in == p.in:
		return p.Binding, nil
	case p.rule == nil:
		return Pass(in), nil
	}
	b, err := p.rule.Bind(in)
	if err != nil {
		cause := diag.From(err, diag.SchemaChangeRefused)
		return nil, diag.SchemaChangeRefused.Errorf("the table %s changed, and the transform no longer fits it: %s", in.ID, cause.Message()).
			At(cause.Pos).Fix(refitFix)
	}
	return b, nil
}
