// Package reference writes the manual's generated pages from the declarations
// of options and error codes.
package reference

import (
	"fmt"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
)

// Option is an option under its full name, such as schema.columns[].name.
type Option struct {
	Name string
	Type string
	// Default is its value when absent, or "required", or empty.
	Default string
	Help    string
	// Aliases are its other spellings, as full names.
	Aliases []string
}

// Options lists what a configuration accepts, with the keys of nested blocks
// after their block, and names the SeaTunnel options that it refuses.
func Options(d option.Declarer) (accepted []Option, refused []string) {
	listed := map[string]string{} // by name and help, the full name first listed
	var visit func(prefix string, d option.Declarer)
	visit = func(prefix string, d option.Declarer) {
		inherits := false
		for _, spec := range option.Describe(d) {
			// An entry of a list of tables takes the options of the block around it.
			if first, ok := listed[spec.Name+spec.Help]; ok && first == spec.Name {
				inherits = true
				continue
			}
			name := prefix + spec.Name
			if listed[spec.Name+spec.Help] = name; spec.Unsupported {
				refused = append(refused, name)
				continue
			}
			accepted = append(accepted, describe(prefix, spec))
			if spec.Nested != nil && strings.HasPrefix(spec.Type, "list") {
				visit(name+"[].", spec.Nested())
			} else if spec.Nested != nil {
				visit(name+".", spec.Nested())
			}
		}
		if inherits {
			accepted = append(accepted, Option{Name: prefix + "*", Help: "The options above."})
		}
	}
	visit("", d)
	return accepted, refused
}

func describe(prefix string, spec option.Spec) Option {
	o := Option{Name: prefix + spec.Name, Type: spec.Type, Default: spec.Default, Help: spec.Help}
	if printable := diag.Printable(o.Default, ""); printable != o.Default {
		o.Default = `"` + printable + `"`
	}
	if spec.Required {
		o.Default = "required"
	}
	if len(spec.Choices) > 0 {
		o.Help += " One of " + code(spec.Choices) + "."
	}
	for _, alias := range spec.Aliases {
		o.Aliases = append(o.Aliases, prefix+alias)
	}
	if len(spec.Aliases) > 0 {
		o.Help += " Also spelt " + code(spec.Aliases) + "."
	}
	if spec.Secret {
		o.Help += " Kept out of logs."
	}
	return o
}

func code(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

const generated = "<!-- Generated from the code by `make docs`. -->\n\n"

// Pages returns the generated pages by their paths under docs/.
func Pages(registry connector.Registry) map[string]string {
	pages := map[string]string{"errors.md": errorsPage()}
	var index strings.Builder
	index.WriteString(generated + "# Option reference\n\n`culvert plugins NAME` prints the same for one plugin.\n\n## Plugins\n\n| Plugin | Role | Purpose |\n|---|---|---|\n")
	for _, p := range job.Plugins(registry) {
		file := strings.ToLower(p.Name) + "-" + string(p.Role) + ".md"
		fmt.Fprintf(&index, "| [%s](%s) | %s | %s |\n", p.Name, file, p.Role, p.Summary)
		pages["reference/"+file] = fmt.Sprintf("%s# %s %s\n\n%s\n\n%s\n\n## Options\n\nIt also takes the [options of every %s](README.md#every-%[3]s).\n\n%[7]s",
			generated, p.Name, p.Role, p.Summary, strings.TrimSpace(p.Notes), p.Role, optionTable(p.Options()))
	}
	index.WriteString("\n## env\n\n" + optionTable(&job.Env{}))
	index.WriteString("\nKeys that start with " + code(job.ForeignEnvKeys) + " are for other engines, and are passed over.\n")
	for _, role := range []job.Role{job.SourceRole, job.TransformRole, job.SinkRole} {
		fmt.Fprintf(&index, "\n## Every %s\n\n%s", role, optionTable(&job.Common{Role: role}))
	}
	pages["reference/README.md"] = index.String()
	return pages
}

func optionTable(d option.Declarer) string {
	accepted, refused := Options(d)
	cell := strings.NewReplacer("|", `\|`).Replace
	var out strings.Builder
	out.WriteString("| Option | Type | Default | Meaning |\n|---|---|---|---|\n")
	for _, o := range accepted {
		if o.Default != "" && o.Default != "required" {
			o.Default = "`" + o.Default + "`"
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", o.Name, o.Type, cell(o.Default), cell(o.Help))
	}
	if len(refused) > 0 {
		fmt.Fprintf(&out, "\nNot supported yet, and refused: %s.\n", code(refused))
	}
	return out.String()
}

func errorsPage() string {
	var out strings.Builder
	out.WriteString(generated + "# Errors and warnings\n\nEach has a code that never changes. `culvert explain CODE` prints its entry.\n")
	for _, c := range diag.Codes() {
		fmt.Fprintf(&out, "\n## %s\n\n%s\n\n**What to do:** %s\n", c.ID, c.Meaning, c.Remedy)
	}
	return out.String()
}
