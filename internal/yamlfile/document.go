// Package yamlfile reads a file of settings, and names the line of each mistake.
package yamlfile

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// The parser's time and memory grow faster than its input, which these bound.
const (
	maxFileSize = 256 << 10
	maxNesting  = 32
	maxMerges   = 1000
)

// Kind is a kind of settings file.
type Kind struct {
	// The codes for a file that is no YAML, a bad value and a key without effect.
	Unreadable, Bad, Ignored *diag.Code
	// Mistaken is the fix for a file that seems to be of another kind.
	Mistaken string
}

// Read hands the file's top section to read, and then warns of the keys that read
// did not ask for. The result is nil if any of the problems is an error.
func Read[T any](kind Kind, file string, src []byte, secrets *diag.Secrets, read func(*Section) *T) (*T, []*diag.Error) {
	doc := &document{Kind: kind, file: file, secrets: secrets}
	var settings *T
	if root := doc.parse(src); root != nil {
		settings = read(root)
		root.warnOfUnknown()
	}
	if doc.problems.Errors() > 0 {
		settings = nil
	}
	return settings, doc.problems.All()
}

// document is one YAML file while it is being read.
type document struct {
	Kind
	file     string
	secrets  *diag.Secrets
	problems diag.List
	root     *Section
	anchors  map[string]ast.Node
	merges   int
}

// parse returns the top section, or nil after noting why there is none.
func (d *document) parse(src []byte) *Section {
	whole := diag.Pos{File: d.file}
	if len(src) > maxFileSize {
		return d.unreadable(whole, "the file is larger than 256 KiB", d.Mistaken)
	}
	text, problem := hocon.Text(d.file, src)
	if problem != nil {
		return d.unreadable(problem.Pos, problem.Message(), problem.Hint)
	}
	tokens := lexer.Tokenize(hideColons(text))
	if deep := tooDeep(tokens); deep != nil {
		return d.unreadable(d.place(deep), "the file is nested too deeply", "check for brackets that are not closed")
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		// The library's full message quotes the file, and so its secrets.
		message := "it cannot be parsed"
		if syntax, ok := errors.AsType[syntaxError](err); ok {
			message, whole = showColons(syntax.GetMessage()), d.place(syntax.GetToken())
		}
		return d.unreadable(whole, "the file is not valid YAML: "+message,
			`indent with spaces, and put single quotes round a value that has \, *, [, { or ": " in it`)
	}

	d.root, d.anchors = d.newSection("", whole), map[string]ast.Node{}
	filled := false
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		at := d.place(doc.Body.GetToken())
		if filled {
			d.problems.Add(d.Ignored.Warnf("only the first YAML document is read").At(at).Fix("remove the --- line above"))
			break
		}
		for _, node := range ast.Filter(ast.AnchorType, doc.Body) {
			if anchor, ok := node.(*ast.AnchorNode); ok && anchor.Name != nil {
				d.anchors[anchor.Name.GetToken().Value] = anchor.Value
			}
		}
		if filled = d.root.fill(d.resolve(doc.Body), 0); !filled {
			return d.unreadable(at, "the file is not a block of keys", d.Mistaken)
		}
	}
	return d.root
}

func (d *document) unreadable(at diag.Pos, message, fix string) *Section {
	d.problems.Add(d.Unreadable.Errorf("%s", message).At(at).Fix("%s", fix))
	return nil
}

// tooDeep returns the token at which brackets, or the blocks opened on one line, pass maxNesting.
func tooDeep(tokens token.Tokens) *token.Token {
	brackets, blocks, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			blocks, line = 0, t.Position.Line
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType:
			blocks++
		}
		if brackets+blocks > maxNesting {
			return t
		}
	}
	return nil
}

func (d *document) place(t *token.Token) diag.Pos {
	if t == nil || t.Position == nil {
		return diag.Pos{File: d.file}
	}
	return diag.Pos{File: d.file, Line: t.Position.Line, Column: t.Position.Column}
}

func (d *document) newSection(prefix string, pos diag.Pos) *Section {
	return &Section{doc: d, prefix: prefix, pos: pos, entries: map[string]entry{}, refused: map[string]bool{}}
}

// resolve looks through tags, anchors and aliases. It returns nil for null.
func (d *document) resolve(node ast.Node) ast.Node {
	for range maxNesting {
		switch n := node.(type) {
		case *ast.NullNode:
			return nil
		case *ast.TagNode:
			if !strings.HasPrefix(n.Start.Value, "!!") {
				d.unreadable(d.place(n.Start), "a value that starts with ! is a tag in YAML", "put the value in single quotes")
			}
			node = n.Value
		case *ast.AnchorNode:
			node = n.Value
		case *ast.AliasNode:
			if node = d.anchors[n.Value.GetToken().Value]; node == nil {
				d.unreadable(d.place(n.Start), "a value that starts with * is an alias in YAML, and this one has no anchor", "put the value in single quotes")
			}
		default:
			return node
		}
	}
	return node
}

// scalar returns a value as it is written, so that the token 007 stays "007".
func scalar(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.StringNode:
		return showColons(n.Value), true
	case *ast.LiteralNode:
		return showColons(n.Value.Value), true
	case ast.ScalarNode:
		return n.GetToken().Value, true
	}
	return "", false
}

// fill takes the entries of a mapping, and reports whether node is one. Those
// that come by a merge key, at a depth above 0, give way to the others.
func (s *Section) fill(node ast.Node, depth int) bool {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		return false
	}
	var merged []ast.Node
	for _, pair := range mapping.Values {
		value := s.doc.resolve(pair.Value)
		if pair.Key.IsMergeKey() {
			if several, ok := value.(*ast.SequenceNode); ok {
				merged = append(merged, several.Values...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		key, _ := scalar(s.doc.resolve(pair.Key))
		earlier, repeated := s.entries[key]
		if repeated && depth > 0 {
			continue
		}
		s.entries[key] = entry{s.doc.place(pair.Key.GetToken()), value}
		if repeated {
			s.doc.problems.Add(s.doc.Ignored.Warnf("%s%.60s is set again on line %d, which wins", s.prefix, key, s.At(key).Line).
				At(earlier.pos).Fix("remove one of the two"))
		}
	}
	for _, other := range merged {
		if s.doc.merges++; s.doc.merges > maxMerges || !s.fill(s.doc.resolve(other), depth+1) {
			return false
		}
	}
	return true
}

// syntaxError is what the parser fails with. The library declares it in a package that
// would add its whole decoder to the agent.
type syntaxError interface {
	error
	GetMessage() string
	GetToken() *token.Token
}
