package hocon

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
)

// A section is source, transform or sink at the top of a job. Its blocks form a
// list, so that two with one name are two plugins and do not merge.

const pluginName = "plugin_name"

func isSection(key string) bool { return key == "source" || key == "transform" || key == "sink" }

// atSection reports whether the object being opened is a section.
func (p *parser) atSection() bool {
	const depth = 2 // the root, and the section itself
	return !p.embedded && !p.listed && p.depth == depth && len(p.path) == 1 && isSection(p.path[0])
}

// pluginField reads one entry of a section.
func (p *parser) pluginField(m *members, previous entry) (entry, bool) {
	if !p.atInclude() {
		return p.field(m, previous)
	}
	inc, ok := p.includeStatement()
	if ok {
		p.report(diag.IgnoredInclude.Warnf("an include directly inside %s adds no plugins", p.path[0]).At(inc.pos).
			Fix("include options inside a plugin's block, or a whole %s { } at the top of the file", p.path[0]))
	}
	return entry{}, ok
}

func pluginsOf(section *object) *list {
	plugins := &list{located: section.located}
	for _, f := range section.fields {
		plugins.items = append(plugins.items, &pluginBlock{located{f.pos}, f.key, f.value})
	}
	return plugins
}

func warnOfReplacedSections(root *object, problems *diag.List) {
	filled := map[string]diag.Pos{}
	for _, f := range root.fields {
		plugins, ok := f.value.(*list)
		if !ok || !isSection(f.key) {
			continue
		}
		if earlier, ok := filled[f.key]; ok {
			problems.Add(diag.OverriddenValue.Warnf("this %s replaces the one at %s, whose plugins will not run", f.key, earlier).
				At(f.pos).Fix("put all the plugins in one %s { }", f.key))
		}
		if delete(filled, f.key); len(plugins.items) > 0 {
			filled[f.key] = f.pos
		}
	}
}

// job resolves the root of a job file.
func (r *resolver) job(written *object) *Value {
	r.root = r.merge([]*object{written})
	for i, f := range r.root.fields {
		if !isSection(f.key) {
			continue
		}
		// A substitution or a key with -> can still make a section an object.
		if section, ok := r.settle(r.root.index[f.key]).(*object); ok {
			r.root.fields[i].value = pluginsOf(section)
		}
	}
	return r.finish(r.root, written.pos)
}

// plugin gives a block its name, which a plugin_name inside it overrides.
func (r *resolver) plugin(b *pluginBlock) node {
	body := r.evaluate(b.body, &cell{})
	if body == nil || isBroken(body) {
		return body
	}
	layers := layersOf(body)
	if layers == nil {
		problem := diag.JobSyntax.Errorf("%.80q stands where a plugin should, but is not a block", b.name).At(b.pos).
			Fix("move the option into a plugin's block: Name { ... }")
		if b.name == pluginName {
			problem.Fix("write Name { ... }, or make the section a list: [{ plugin_name = Name, ... }]")
		}
		return r.fail(problem)
	}
	name := &object{fields: []field{{pluginName, b.pos, &Value{Kind: String, Pos: b.pos, Text: b.name}}}}
	return &stack{b.located, append(slices.Clip(layers), name)}
}
