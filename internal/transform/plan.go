package transform

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// stage applies at most one rule to each table of a stream.
type stage struct {
	inputs  map[table.ID]planned
	outputs []*table.Table
	places  map[table.ID]int // in outputs
	feeders map[table.ID]int // how many input tables end up in each output
}

type planned struct {
	rule Rule // nil if the table passes unchanged
	in   *table.Table
	*Binding
}

// plan makes the transform that passes each input table through its rules.
func plan(input []*table.Table, rules [][]Rule) (connector.Transform, error) {
	s := &stage{inputs: map[table.ID]planned{}, places: map[table.ID]int{}, feeders: map[table.ID]int{}}
	later := map[table.ID][]Rule{}
	for i, in := range input {
		p := planned{in: in, Binding: Pass(in)}
		if len(rules[i]) > 0 {
			var err error
			p.rule = rules[i][0]
			if p.Binding, err = vetAndBind(p.rule, in); err != nil {
				return nil, err
			}
		}
		if len(rules[i]) > 1 && p.Out != nil {
			later[p.Out.ID] = rules[i][1:]
		}
		s.inputs[in.ID] = p
		for _, out := range []*table.Table{p.Out, p.Side} {
			if err := s.produce(in, out); err != nil {
				return nil, err
			}
		}
	}
	if len(later) == 0 {
		return s, nil
	}
	rules = make([][]Rule, len(s.outputs))
	for i, out := range s.outputs {
		rules[i] = later[out.ID]
	}
	rest, err := plan(s.outputs, rules)
	return chain{s, rest}, err
}

func vetAndBind(rule Rule, in *table.Table) (*Binding, error) {
	if v, ok := rule.(Vetter); ok {
		if err := v.Vet(in); err != nil {
			return nil, err
		}
	}
	return rule.Bind(in)
}

// produce adds a table to the output, where tables of one id become one.
func (s *stage) produce(in, out *table.Table) error {
	if out == nil {
		return nil
	}
	s.feeders[out.ID]++
	place, known := s.places[out.ID]
	if !known {
		s.places[out.ID], s.outputs = len(s.outputs), append(s.outputs, out)
		return nil
	}
	first := s.outputs[place]
	if !first.RowType().Equal(out.RowType()) {
		return diag.TablesDiffer.Errorf("the table %s cannot become part of %s: it has the columns %s, and an earlier table has %s",
			in.ID, out.ID, out.RowType(), first.RowType())
	}
	s.outputs[place] = merge(first, out)
	return nil
}

// merge returns first with room for the rows of other. Its keys stay, but two tables
// may well hold one value.
func merge(first, other *table.Table) *table.Table {
	out := *first
	out.Columns = slices.Clone(first.Columns)
	for i, theirs := range other.Columns {
		c := &out.Columns[i]
		c.NotNull = c.NotNull && theirs.NotNull
		if c.Length != 0 && (theirs.Length == 0 || theirs.Length > c.Length) {
			c.Length, c.Native = theirs.Length, theirs.Native
		}
		if c.Scale != nil && (theirs.Scale == nil || *theirs.Scale > *c.Scale) {
			c.Scale, c.Native = theirs.Scale, theirs.Native
		}
	}
	return unenforced(&out)
}

// unenforced returns t with keys that are not known to be unique.
func unenforced(t *table.Table) *table.Table {
	out := *t
	out.Constraints = slices.Clone(t.Constraints)
	if t.PrimaryKey != nil {
		key := *t.PrimaryKey
		key.Enforced, out.PrimaryKey = false, &key
	}
	for i := range out.Constraints {
		out.Constraints[i].Enforced = false
	}
	return &out
}

func (s *stage) Tables() []*table.Table { return s.outputs }

// Changes implements [connector.ChangeTracer].
func (s *stage) Changes(in map[table.ID]connector.Changes) map[table.ID]connector.Changes {
	out := map[table.ID]connector.Changes{}
	for id, p := range s.inputs {
		kind := in[id]
		if p.Labels {
			kind = min(kind, connector.LabelledChanges)
		}
		if p.Out != nil && !p.Inserts {
			out[p.Out.ID] = max(out[p.Out.ID], kind)
		}
	}
	return out
}

func (s *stage) Uses(out connector.Uses) connector.Uses {
	uses := connector.Uses{}
	for _, p := range s.inputs {
		if p.Out != nil {
			p.addUses(uses, out[p.Out.ID])
		}
		if p.Side != nil {
			uses.AddAll(p.in, connector.Whole)
			uses.AddMeta(p.in.ID, out[p.Side.ID].Meta...)
		}
	}
	return uses
}

func (p planned) addUses(uses connector.Uses, out connector.Use) {
	add := func(columns []int, need connector.Need) {
		for _, c := range columns {
			uses.Add(p.in.ID, p.in.Columns[c].Name, need)
		}
	}
	adds := p.Adds
	// An update can bring in a row that was kept out, so nothing holds its old values.
	key := p.in.PrimaryKey.Names()
	if slices.ContainsFunc(p.Decides, func(c int) bool { return !slices.Contains(key, p.in.Columns[c].Name) }) {
		adds |= connector.New
	}
	for i, origin := range p.Origins {
		switch need := out.Columns[p.Out.Columns[i].Name]; {
		case need != 0 && len(origin.From) > 1:
			// If one input changed and another is left out, the value is neither known nor unchanged.
			add(origin.From, (need|adds|connector.New)&^p.Spares)
		case need != 0:
			add(origin.From, (need|adds)&^p.Spares)
		case !origin.Total:
			add(origin.From, connector.Read)
		}
	}
	add(p.Decides, connector.Whole)
	add(p.Checks, connector.Read)
	uses.AddMeta(p.in.ID, slices.Concat(out.Meta, p.Meta)...)
}

// chain is one transform after another.
type chain struct {
	first *stage
	rest  connector.Transform
}

func (c chain) Changes(in map[table.ID]connector.Changes) map[table.ID]connector.Changes {
	return c.rest.(connector.ChangeTracer).Changes(c.first.Changes(in))
}

func (c chain) Tables() []*table.Table { return c.rest.Tables() }

func (c chain) Uses(out connector.Uses) connector.Uses { return c.first.Uses(c.rest.Uses(out)) }

func (c chain) Open(reject Reject) connector.Operator {
	first, rest := c.first.Open(reject), c.rest.Open(reject)
	return func(in table.Event, emit func(table.Event) error) error {
		return first(in, func(e table.Event) error { return rest(e, emit) })
	}
}
