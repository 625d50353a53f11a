package hocon

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Resolving is lazy, and has two steps. To settle a field is to learn its outer
// form: nothing, a scalar, a list of unresolved items, or an object of unsettled
// fields. That is all a substitution needs in order to follow a path, so fields
// may refer to their siblings and objects to each other. To expand a field is
// to settle it and everything inside it.

// cell is one definition of a key, on top of the earlier ones.
type cell struct {
	value   node
	earlier *cell
	key     *diag.Pos // until the cell has its turn among the merged fields

	result        node
	settled, busy bool
}

func (c *cell) place() diag.Pos { return c.value.place() }

// stack is objects that are yet to be merged, the one that wins first.
type stack struct {
	located
	layers []*object
}

func layersOf(n node) []*object {
	switch n := n.(type) {
	case *object:
		return []*object{n}
	case *stack:
		return n.layers
	}
	return nil
}

func isBroken(n node) bool {
	v, ok := n.(*Value)
	return ok && v.Kind == Broken
}

// maxSteps bounds the work of resolving. A value that is used once takes four steps at most.
const maxSteps = 5 * MaxValues

type resolver struct {
	opts     Options
	problems *diag.List
	used     map[string]bool
	root     *object

	following *reference // the innermost substitution being looked up
	settling  int        // how many cells are busy
	expanding []node     // the objects and lists being expanded

	steps, bytes, values int
	stopped              bool // a limit has been passed
}

// fail reports a problem, and returns the value that stands in for what has it.
func (r *resolver) fail(problem *diag.Error) *Value {
	if !r.stopped {
		r.problems.Add(problem)
	}
	return &Value{Kind: Broken, Pos: problem.Pos}
}

func (r *resolver) stop(problem *diag.Error) *Value {
	broken := r.fail(problem)
	r.stopped = true
	return broken
}

// spend is called before doing so much work, and reports whether to go on.
func (r *resolver) spend(steps, bytes int, at diag.Pos) bool {
	r.steps, r.bytes = r.steps+steps, r.bytes+bytes
	if !r.stopped && (r.steps > maxSteps || r.bytes > MaxExpandedSize || r.values > MaxValues) {
		r.stop(diag.JobTooLarge.Errorf("substitution makes the job larger than %d MiB or %d values", MaxExpandedSize>>20, MaxValues).
			At(at).Fix("look for values that each repeat the one before"))
	}
	return !r.stopped
}

// finish resolves a whole tree. It returns nil if that passes a limit.
func (r *resolver) finish(root node, at diag.Pos) *Value {
	if v := r.expand(root, at); !r.stopped {
		return v
	}
	return nil
}

// expand returns the final value of n, or nil for a ${?name} that nothing
// fills. An object gets the place at.
func (r *resolver) expand(n node, at diag.Pos) *Value {
	form := r.settle(&cell{value: n})
	if form == nil {
		return nil
	}
	r.values++
	if v, ok := form.(*Value); ok {
		r.spend(0, len(v.Text), n.place())
		return v
	}
	switch {
	case !r.spend(0, 0, at):
		return nil
	case slices.Contains(r.expanding, form):
		return r.fail(diag.BadSubstitution.Errorf("this value refers to an object or a list that it is part of").At(n.place()).
			Fix("refer to one key inside it, as in ${outer->inner}"))
	case len(r.expanding) == MaxDepth:
		return r.stop(tooDeep(at))
	}
	r.expanding = append(r.expanding, form)
	defer func() { r.expanding = r.expanding[:len(r.expanding)-1] }()
	if l, ok := form.(*list); ok {
		return r.expandList(l)
	}
	return r.expandObject(form.(*object), at)
}

func (r *resolver) expandList(l *list) *Value {
	v := &Value{Kind: List, Pos: l.pos}
	for i := 0; i < len(l.items) && !r.stopped; i++ {
		if item := r.expand(l.items[i], l.items[i].place()); item != nil {
			v.Items = append(v.Items, item)
		}
	}
	return v
}

func (r *resolver) expandObject(o *object, at diag.Pos) *Value {
	v := &Value{Kind: Object, Pos: at, Fields: make([]Field, 0, len(o.fields))}
	for _, f := range o.fields {
		if !r.spend(0, len(f.key), f.pos) {
			break
		}
		if value := r.expand(f.value, f.pos); value != nil {
			v.Fields = append(v.Fields, Field{Key: f.key, Pos: f.pos, Value: value})
		}
	}
	return v
}

// settle returns nil, a *Value, a *list or a merged *object.
func (r *resolver) settle(c *cell) node {
	switch {
	case c == nil:
		return nil
	case c.busy:
		return r.cycle(c)
	case c.settled:
		return c.result
	case r.settling > MaxSubstitutionChain+1: // expand wraps the first field in a cell of its own
		return r.stop(diag.JobTooLarge.Errorf("more than %d substitutions wait on one another", MaxSubstitutionChain).At(c.place()))
	}
	r.settling++
	c.busy = true
	c.result = r.overlay(c)
	c.busy, c.settled = false, true
	r.settling--
	return c.result
}

// overlay combines the definitions of one key. Objects merge; anything else
// hides what came before it, which is then never evaluated.
func (r *resolver) overlay(last *cell) node {
	var layers []*object
	for c := last; c != nil; c = c.earlier {
		n := r.evaluate(c.value, c)
		if more := layersOf(n); more != nil {
			layers = append(layers, more...)
		} else if n != nil {
			if layers == nil || isBroken(n) {
				return n
			}
			break
		}
	}
	switch {
	case layers == nil:
		return nil
	case len(layers) == 1 && layers[0].index != nil:
		return layers[0]
	}
	return r.merge(layers)
}

// merge makes one object of layers. The first layer wins, and its keys come first.
func (r *resolver) merge(layers []*object) *object {
	merged := &object{located: layers[0].located, index: map[string]*cell{}}
	for _, layer := range slices.Backward(layers) {
		for i, f := range layer.fields {
			if !r.spend(2, len(f.key), f.pos) {
				return merged
			}
			merged.index[f.key] = &cell{value: f.value, earlier: merged.index[f.key], key: &layer.fields[i].pos}
		}
	}
	for _, layer := range layers {
		for _, f := range layer.fields {
			if c := merged.index[f.key]; c.key != nil {
				merged.fields, c.key = append(merged.fields, field{f.key, *c.key, c}), nil
			}
		}
	}
	return merged
}

// evaluate returns the outer form of n, which is all or part of the definition
// in. Objects are left unmerged, so that += in one sees the keys of the others.
func (r *resolver) evaluate(n node, in *cell) node {
	if !r.spend(1, 0, n.place()) {
		return &Value{Kind: Broken}
	}
	switch n := n.(type) {
	case *cell:
		return r.settle(n)
	case *template:
		return r.fill(n)
	case *reference:
		return r.substitute(n, in)
	case *concatenation:
		return r.concatenate(n, in)
	case *addition:
		return r.add(in)
	case *pluginBlock:
		return r.plugin(n)
	}
	return n
}

// add evaluates a whole run of += at once, which keeps a long one linear.
func (r *resolver) add(last *cell) node {
	var added []node
	c := last
	for ; c != nil; c = c.earlier {
		a, ok := c.value.(*addition)
		if !ok {
			break
		}
		added = append(added, a.item)
	}
	slices.Reverse(added)
	at := added[0].place()
	before := r.settle(c)
	if l, ok := before.(*list); ok {
		at, added = l.pos, slices.Concat(l.items, added)
	} else if isBroken(before) {
		return before
	} else if before != nil {
		return r.fail(diag.BadSubstitution.Errorf("+= adds to a list, but this key holds %s", kindOf(before)).At(at).
			Fix("put its earlier value in [ ]"))
	}
	r.spend(len(added), 0, at)
	return &list{located: located{at}, items: added}
}

// kindOf is the kind of an evaluated node.
func kindOf(n node) Kind {
	switch n := n.(type) {
	case *Value:
		return n.Kind
	case *list:
		return List
	}
	return Object
}

func (r *resolver) concatenate(c *concatenation, in *cell) node {
	parts := make([]part, len(c.parts))
	var present []node
	for i, p := range c.parts {
		if parts[i] = (part{p.gap, r.evaluate(p.value, in)}); parts[i].value != nil {
			present = append(present, parts[i].value)
		}
	}
	isScalar := func(n node) bool { return kindOf(n) != List && kindOf(n) != Object }
	switch {
	case slices.ContainsFunc(present, isBroken):
		return &Value{Kind: Broken, Pos: c.pos}
	case present == nil:
		return nil
	case slices.ContainsFunc(present, isScalar):
		return r.joinText(parts, c.pos)
	}
	var items []node
	var layers []*object
	for _, n := range present {
		if kindOf(n) != kindOf(present[0]) {
			return r.cannotJoin(n, kindOf(present[0]).String(), c.pos)
		}
		if l, ok := n.(*list); ok && r.spend(len(l.items), 0, c.pos) {
			items = append(items, l.items...)
		} else if o, ok := n.(*object); ok {
			layers = append(layers, o)
		}
	}
	if layers == nil {
		return &list{located: c.located, items: items}
	}
	slices.Reverse(layers)
	return &stack{c.located, layers}
}

func (r *resolver) joinText(parts []part, at diag.Pos) node {
	joined := &Value{Kind: String, Pos: at}
	var text strings.Builder
	for _, p := range parts {
		var piece string
		var unset []Reference
		if v, ok := p.value.(*Value); ok {
			piece, unset = textOf(v), v.Unset
		} else if l, ok := p.value.(*list); ok && l.text != "" {
			piece = l.text
		} else if p.value != nil {
			return r.cannotJoin(p.value, "text", at)
		}
		if !r.spend(len(unset), len(p.gap)+len(piece), at) {
			break
		}
		text.WriteString(p.gap)
		text.WriteString(piece)
		joined.Unset = append(joined.Unset, unset...)
	}
	joined.Text = text.String()
	return joined
}

func (r *resolver) cannotJoin(n node, other string, at diag.Pos) *Value {
	return r.fail(diag.BadSubstitution.Errorf("%s cannot be joined with %s", kindOf(n), other).At(at).
		Fix("put a comma or a line break between two values"))
}
