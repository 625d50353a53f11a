package job

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/sqljob"
)

// Loader plans job files.
type Loader struct {
	Registry connector.Registry
	// Files gives the variables, the environment and the included files.
	Files hocon.Options
	// Offline plans without contacting anything; see [connector.Env].
	Offline bool
	// Replay, if not 0, plans to write the bad rows that the job of this id set aside.
	Replay int64
	// SourcesOnly leaves the transforms and sinks out of the plan, which cannot then be run.
	SourcesOnly bool
	// Name, if set, overrides job.name.
	Name string
	// Defaults apply where the job says nothing.
	Defaults Defaults
	// Keep describes, by path, local places that no sink may clear.
	Keep map[string]string
	// Confine limits what the job may reach on this machine. Nil limits nothing.
	Confine *confine.Limits
	// Secrets is told of every secret in the job.
	Secrets *diag.Secrets
	Log     *slog.Logger
}

// planner holds one call of Load. It goes on after an error wherever the rest
// can still be judged, so that a file's problems all come at once.
type planner struct {
	Loader
	problems *diag.List
	plan     *Plan
}

// Parse reads a job in the language that its name's ending stands for.
func Parse(name string, src []byte, files hocon.Options, problems *diag.List) *hocon.Document {
	files.Reserved = option.TablePlaceholders
	if strings.EqualFold(filepath.Ext(name), ".sql") {
		return sqljob.Parse(name, src, files, problems)
	}
	return hocon.Parse(name, src, files, problems)
}

// Load plans the job in src. The plan is nil if the problems include an error.
func (l Loader) Load(ctx context.Context, name string, src []byte) (*Plan, *diag.List) {
	p := &planner{Loader: l, problems: &diag.List{}, plan: &Plan{}}
	doc := Parse(name, src, l.Files, p.problems)
	if doc.Root == nil {
		return nil, p.problems
	}
	for _, variable := range slices.Sorted(maps.Keys(l.Files.Variables)) {
		if !doc.Used[variable] {
			p.problems.Add(diag.UnusedVariable.Warnf("the job does not use the variable %q", variable).At(diag.Pos{File: name}))
		}
	}
	p.readEnv(doc.Root)
	sources, transforms, sinks := p.section(doc.Root, SourceRole), p.section(doc.Root, TransformRole), p.section(doc.Root, SinkRole)
	if count := len(sources) + len(transforms) + len(sinks); count > MaxPlugins {
		p.problems.Add(diag.TooManyPlugins.Errorf("the job has %d plugins; the limit is %d", count, MaxPlugins).At(doc.Root.Pos))
		return nil, p.problems
	}
	p.build(ctx, sources, transforms, sinks)
	if l.Replay != 0 && p.problems.Errors() == 0 {
		p.replay(ctx, doc.Root.Pos)
	}
	if p.problems.Errors() > 0 {
		return nil, p.problems
	}
	p.plan.Digest = p.digest(doc.Root)
	return p.plan, p.problems
}

func (p *planner) scope(owner string) option.Scope {
	return option.Scope{Owner: owner, Problems: p.problems, Secret: p.Secrets.Add}
}

func (p *planner) readEnv(root *hocon.Value) {
	block := p.find(root, "env", true)
	if block != nil && block.Kind != hocon.Object {
		p.problems.Add(diag.MissingSection.Errorf("env is %s, not a block", block.Kind).At(block.Pos).Fix("write env { }"))
	}
	if block == nil || block.Kind != hocon.Object {
		block = &hocon.Value{Kind: hocon.Object}
	}
	option.Decode(block, p.scope("env"), &p.plan.Env)
	p.plan.Env.complete(p.Name, p.Defaults)
	p.plan.Env.Given = map[string]string{}
	for _, f := range block.Fields {
		p.plan.Env.note(f.Key, f.Value)
	}
}

// find returns a top-level section, or nil if it is absent or already reported.
func (p *planner) find(root *hocon.Value, name string, required bool) *hocon.Value {
	if v := root.Get(name); v != nil && v.Kind != hocon.Null {
		if v.Kind == hocon.Broken {
			return nil
		}
		return v
	}
	problem := diag.MissingSection.Errorf("the job has no %q section", name).At(root.Pos).Fix("add %s { ... }", name)
	for _, f := range root.Fields {
		if f.Key != name && !f.Value.Scalar() && diag.Nearest(f.Key, []string{name}) != "" {
			if !required {
				problem, required = diag.UnknownSection.Warnf("%q is not a section, so nothing in it runs", f.Key), true
			}
			problem.At(f.Pos).Fix("did you mean %q?", name)
		}
	}
	if required {
		p.problems.Add(problem)
	}
	return nil
}

// block is one plugin of the job file on its way into the plan.
type block struct {
	Vertex
	Common
	value  *hocon.Value
	plugin int // its place in the registry, or -1
	in     []*Stream
	out    *Stream
}

func (b *block) owner() string { return "the " + b.Plugin + " " + string(b.Vertex.Role) }

// report adds a problem at one of a block's common options.
func (p *planner) report(b *block, option string, problem *diag.Error) {
	p.problems.Add(problem.At(b.options.Pos(option)))
}

func (p *planner) section(root *hocon.Value, role Role) []*block {
	list := p.find(root, string(role), role != TransformRole)
	switch {
	case list == nil:
		return nil
	case list.Kind != hocon.List:
		p.problems.Add(diag.MissingSection.Errorf("%s is %s, not a list of plugins", role, list.Kind).At(list.Pos).
			Fix(`write %s { Name { ... } }, or in JSON "%s": [{"plugin_name": ...}]`, role, role))
		return nil
	case len(list.Items) == 0 && role != TransformRole:
		p.problems.Add(diag.MissingSection.Errorf("the job has no %s", role).At(list.Pos).
			Fix("add one of %s", strings.Join(p.pluginNames(role), ", ")))
	}
	var blocks []*block
	for i, v := range list.Items {
		b := &block{Vertex: Vertex{Role: role, Index: i, Pos: v.Pos}, Common: Common{Role: role}, value: v}
		p.identify(b)
		if role != TransformRole {
			b.value = p.unshade(v)
		}
		// Only the wiring is wanted here. Mistakes are reported when the block is
		// decoded together with its plugin's own options.
		option.Decode(b.value, option.Scope{Problems: &diag.List{}}, &b.Common)
		blocks = append(blocks, b)
	}
	return blocks
}

func (p *planner) identify(b *block) {
	role, name := b.Vertex.Role, b.value.Get("plugin_name")
	b.plugin = -1
	switch {
	case b.value.Kind == hocon.Broken || name != nil && name.Kind == hocon.Broken:
		return
	case name == nil || strings.TrimSpace(name.Text) == "":
		p.problems.Add(diag.UnknownPlugin.Errorf("this %s does not say which plugin it is", role).At(b.Pos).
			Fix("add plugin_name, one of %s", strings.Join(p.pluginNames(role), ", ")))
		return
	}
	b.Plugin = name.Text
	names := p.pluginNames(role)
	if b.plugin = slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name.Text) }); b.plugin >= 0 {
		b.Plugin = names[b.plugin]
		return
	}
	problem := diag.UnknownPlugin.Errorf("there is no %s called %q", role, name.Text)
	if inSeaTunnel(role, name.Text) {
		problem = diag.NotSupported.Errorf("the %s %s is not supported yet", name.Text, role)
	}
	if len(names) > 0 {
		problem.Fix("the %ss are %s", role, strings.Join(names, ", "))
	}
	if problem.Code == diag.UnknownPlugin {
		problem.Suggest(name.Text, names)
	}
	p.problems.Add(problem.At(name.Pos))
}

func (p *planner) pluginNames(role Role) []string {
	var names []string
	for _, plugin := range Plugins(p.Registry) {
		if plugin.Role == role {
			names = append(names, plugin.Name)
		}
	}
	return names
}

// Plugin describes a plugin of any role.
type Plugin struct {
	connector.Info
	Role    Role
	Options func() option.Declarer
}

// Plugins lists a registry's sources, transforms and sinks, each in its order.
func Plugins(r connector.Registry) []Plugin {
	var all []Plugin
	for _, p := range r.Sources {
		all = append(all, Plugin{p.Info, SourceRole, func() option.Declarer { return p.New() }})
	}
	for _, p := range r.Transforms {
		all = append(all, Plugin{p.Info, TransformRole, func() option.Declarer { return p.New() }})
	}
	for _, p := range r.Sinks {
		all = append(all, Plugin{p.Info, SinkRole, p.Options})
	}
	return all
}
