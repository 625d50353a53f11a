//go:build unix

package e2e

import (
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/reference"
)

const promisesFile = "testdata/promises.txt"

// The listing only grows: -update adds what is new, and removes nothing.
func TestNoPromisedNameDisappears(t *testing.T) {
	s := &surface{desk: newDesk(t)}
	s.commands(binary)
	s.commands(agentBinary)
	s.flags("culvert -m local", s.run(234, "-m", "local", "--help").stdout.String())
	s.api()
	s.jobs()
	s.goPackage("../client")
	s.quoted("variable ", `"((?:CULVERT|SEATUNNEL|EDGE_AGENT|TEMPORAL)_[A-Z_]+)"`, "cli", "server/config", "edge/agent", "edge/config")
	s.names = append(s.names, "variable CULVERT_FROM_PASSWORD", "variable CULVERT_TO_PASSWORD") // spelt at run time
	s.quoted("metric ", `\.(?:gauge|counter)\("(\w+)"`, "server/rest")
	s.quoted("metric culvert_agent_", `(?:\{|family\()"([a-z_]+)", "[A-Z1]`, "edge/agent")
	s.quoted("json culvert ", `json:"(\w+)`, "cli", "verify")
	s.quoted("json culvert-agent ", `json:"(\w+)`, "edge/agent")
	slices.Sort(s.names)
	s.names = slices.Compact(s.names)

	text, err := os.ReadFile(promisesFile)
	s.check(err)
	promised := slices.Sorted(strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' }))
	for _, name := range promised {
		if _, kept := slices.BinarySearch(s.names, name); !kept {
			t.Errorf("%s is gone, and users count on it; keep it, at least as an alias", name)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, s.names))))
	if *update {
		s.check(os.WriteFile(promisesFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(all) > len(promised) {
		t.Errorf("%d names are new; `make docs` adds them to %s, which makes them promises", len(all)-len(promised), promisesFile)
	}
}

// surface gathers the names that users write into scripts, dashboards and job files.
type surface struct {
	*desk
	names []string
}

func (s *surface) add(words ...string) { s.names = append(s.names, strings.Join(words, " ")) }

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?\n)\n`)
	helpFlags    = regexp.MustCompile(`(?m)^ {2,6}(-[\w-]+(?:, -[\w-]+)*)`)
)

func (s *surface) commands(program string, words ...string) {
	name := strings.Join(append([]string{filepath.Base(program)}, words...), " ")
	help := s.command(program, slices.Concat(words, []string{"--help"})...).start().wait(0).stdout.String()
	s.add("command", name)
	s.flags(name, help)
	if list := helpCommands.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			if word := strings.Fields(line)[0]; word != "help" && word != "completion" {
				s.commands(program, slices.Concat(words, []string{word})...)
			}
		}
	}
}

func (s *surface) flags(command, help string) {
	own, _, _ := strings.Cut(help, "Global Flags:")
	for _, spellings := range helpFlags.FindAllStringSubmatch(own, -1) {
		for flag := range strings.SplitSeq(spellings[1], ", ") {
			if flag != "-h" && flag != "--help" {
				s.add("flag", command, flag)
			}
		}
	}
}

// api goes by openapi.yaml, which the tests of package rest hold to what is served.
func (s *surface) api() {
	spec, err := openapi3.NewLoader().LoadFromFile("../internal/server/rest/openapi.yaml")
	s.check(err)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			s.add("route", method, path)
			for _, p := range operation.Parameters {
				if p.Value.In == "query" {
					s.add("route", method, path+"?"+p.Value.Name)
				}
			}
		}
	}
	for name, schema := range spec.Components.Schemas {
		for field := range schema.Value.Properties {
			s.add("field", name+"."+field)
		}
	}
}

func (s *surface) jobs() {
	options := func(block string, d option.Declarer) {
		accepted, _ := reference.Options(d)
		for _, o := range accepted {
			for _, name := range append([]string{o.Name}, o.Aliases...) {
				s.add("option", block, name)
			}
		}
	}
	options("env", &job.Env{})
	for _, p := range job.Plugins(connectors.All(io.Discard)) {
		options(string(p.Role), &job.Common{Role: p.Role})
		options(string(p.Role)+" "+p.Name, p.Options())
	}
	for _, code := range diag.Codes() {
		s.add("code", code.ID)
	}
}

// sources lists the files of a package, without its tests.
func (s *surface) sources(folder string) []string {
	files, err := filepath.Glob(filepath.Join(folder, "*.go"))
	s.check(err)
	return slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
}

// quoted finds names that show only in some states of a running program, and so are read from its source.
func (s *surface) quoted(prefix, pattern string, packages ...string) {
	form := regexp.MustCompile(pattern)
	for _, name := range packages {
		for _, file := range s.sources(filepath.Join("../internal", name)) {
			text, err := os.ReadFile(file)
			s.check(err)
			for _, match := range form.FindAllSubmatch(text, -1) {
				s.add(prefix + string(match[1]))
			}
		}
	}
}

// goPackage lists what a package exports, with fields and methods under their types.
func (s *surface) goPackage(folder string) {
	exported := func(owner string, names ...*ast.Ident) {
		for _, name := range names {
			if name.IsExported() && (owner == "" || ast.IsExported(owner)) {
				s.add("go", filepath.Base(folder)+"."+strings.TrimPrefix(owner+"."+name.Name, "."))
			}
		}
	}
	for _, path := range s.sources(folder) {
		file, err := parser.ParseFile(gotoken.NewFileSet(), path, nil, parser.SkipObjectResolution)
		s.check(err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.FuncDecl:
				exported(receiverOf(n), n.Name)
				return false
			case *ast.ValueSpec:
				exported("", n.Names...)
			case *ast.TypeSpec:
				exported("", n.Name)
				if record, ok := n.Type.(*ast.StructType); ok {
					for _, field := range record.Fields.List {
						exported(n.Name.Name, field.Names...)
					}
				}
			}
			return true
		})
	}
}

func receiverOf(f *ast.FuncDecl) (name string) {
	if f.Recv != nil {
		ast.Inspect(f.Recv.List[0].Type, func(node ast.Node) bool {
			if ident, ok := node.(*ast.Ident); ok && name == "" {
				name = ident.Name
			}
			return true
		})
	}
	return name
}
