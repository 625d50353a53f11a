package job

import (
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
)

// wire gives each block its input and output streams, and returns the transforms
// in an order in which they can be planned. A block whose inputs could not all
// be found is left with none.
func (p *planner) wire(sources, transforms, sinks []*block) []*block {
	for _, b := range slices.Concat(sources, transforms) {
		b.out = &Stream{Name: b.output, From: b.Vertex}
	}
	switch {
	case len(sources) == 0 || len(sinks) == 0: // reported already
		return transforms
	case len(sources) == 1 && len(transforms) <= 1 && len(sinks) == 1:
		p.wireSimple(slices.Concat(sources, transforms, sinks))
		return transforms
	}
	p.wireByName(slices.Concat(sources, transforms), slices.Concat(transforms, sinks))
	return p.order(transforms)
}

// wireSimple joins a source, perhaps a transform, and a sink in that order.
func (p *planner) wireSimple(chain []*block) {
	for i, b := range chain[1:] {
		from := chain[i]
		b.in = []*Stream{from.out}
		for _, name := range b.inputs {
			switch name {
			case from.output:
			case chain[0].output:
				problem := diag.BadWiring.Errorf("%s reads the source's %q, so the %s transform would be bypassed", b.owner(), name, from.Plugin)
				p.report(b, inputKey, problem.Fix("read the transform's plugin_output, or remove the transform"))
			default:
				problem := diag.BadWiring.Warnf("nothing produces %q, so %s reads %s", name, b.owner(), from.owner()).
					Fix("set plugin_output = %q on %s", name, from.owner())
				if from.output != "" {
					problem.Fix("did you mean %q?", from.output)
				}
				p.report(b, inputKey, problem)
			}
		}
	}
}

func (p *planner) wireByName(producers, consumers []*block) {
	const why = "only a job with one source, one sink and at most one transform may leave it out"
	byName := map[string]*block{}
	for _, b := range producers {
		switch first := byName[b.output]; {
		case b.output == "":
			p.report(b, outputKey, diag.BadWiring.Errorf("%s needs plugin_output", b.owner()).Fix("name its output; "+why))
		case first != nil:
			p.report(b, outputKey, diag.BadWiring.Errorf("%q is already the output of %s on line %d", b.output, first.owner(), first.Pos.Line).
				Fix("give each its own name, and list both in a plugin_input to read them together"))
		default:
			byName[b.output] = b
		}
	}
	names := slices.Sorted(maps.Keys(byName))
	read, guessing := map[string]bool{}, false
	for _, b := range consumers {
		if len(b.inputs) == 0 {
			p.report(b, inputKey, diag.BadWiring.Errorf("%s needs plugin_input", b.owner()).Fix("name what it reads; "+why))
			guessing = true
		}
		for i, name := range b.inputs {
			read[name] = true
			switch from := byName[name]; {
			case from == nil:
				p.report(b, inputKey, diag.BadWiring.Errorf("nothing produces %q", name).Fix("the outputs are %q", names).Suggest(name, names))
				guessing = true
			case slices.Contains(b.inputs[:i], name):
				p.report(b, inputKey, diag.BadWiring.Errorf("%q is listed twice", name).Fix("list it once"))
			default:
				b.in = append(b.in, from.out)
			}
		}
		if len(b.in) < len(b.inputs) {
			b.in = nil
		}
	}
	for _, name := range names {
		// After a wrong input, an unread output is most likely the same mistake.
		if !read[name] && !guessing {
			p.report(byName[name], outputKey, diag.BadWiring.Errorf("nothing reads %q", name).
				Fix("name it in a plugin_input, or remove %s", byName[name].owner()))
		}
	}
}

// order sorts transforms so that each follows those that it reads.
func (p *planner) order(transforms []*block) []*block {
	var sorted []*block
	waiting := map[*Stream]bool{}
	for _, b := range transforms {
		waiting[b.out] = true
	}
	ready := func(b *block) bool { return !slices.ContainsFunc(b.in, func(s *Stream) bool { return waiting[s] }) }
	for left := slices.Clone(transforms); len(left) > 0; {
		i := slices.IndexFunc(left, ready)
		if i < 0 {
			p.report(left[0], inputKey, diag.BadWiring.Errorf("the input of %s comes from a cycle of transforms", left[0].owner()).
				Fix("make every transform's input lead back to a source"))
			for _, b := range left {
				b.in = nil
			}
			continue
		}
		sorted, waiting[left[i].out] = append(sorted, left[i]), false
		left = slices.Delete(left, i, i+1)
	}
	return sorted
}
