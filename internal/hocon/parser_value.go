package hocon

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// value reads all that stands side by side in one line. The separator is the
// token after the key, and nil in a list.
func (p *parser) value(sep *token) (node, entry) {
	if p.json {
		return p.jsonValue(), entry{}
	}
	if !p.tok.startsValue() {
		p.noValue(sep)
		return nil, entry{}
	}
	if p.typographic() {
		return nil, entry{}
	}
	run := valueRun{first: p.tok, sep: sep}
	var parts []part
	for len(parts) == 0 || p.continues(&run.last) {
		if sep == nil && len(parts) > 0 {
			p.doubtJoinedItems(&run.last)
		}
		run.glued = run.last.kind == word && p.tok.gap == ""
		run.last = p.tok
		run.length++
		n := p.single()
		if n == nil {
			return nil, entry{}
		}
		parts = append(parts, part{run.last.gap, n})
	}
	if !p.endsWell(&run) {
		return nil, entry{}
	}
	p.doubtSingleQuotes(&run)
	parts[0].gap = ""
	return join(parts), entry{start: run.first.at, line: run.last.at.line, last: run.last.kind}
}

// continues reports whether the current token is joined to the part that began with last.
func (p *parser) continues(last *token) bool {
	t := &p.tok
	mixed := last.opens() && t.isText() || last.isText() && t.opens()
	return t.startsValue() && !t.newline && !mixed && !p.stopped
}

// join makes one node of parts, and one string if they are all plain text.
func join(parts []part) node {
	if len(parts) == 1 {
		return parts[0].value
	}
	at := parts[0].value.place()
	var text strings.Builder
	for _, part := range parts {
		v, plain := part.value.(*Value)
		if !plain {
			return &concatenation{located{at}, parts}
		}
		text.WriteString(part.gap)
		text.WriteString(textOf(v))
	}
	return &Value{Kind: String, Pos: at, Text: text.String()}
}

// textOf is what a scalar or a null contributes to a longer string.
func textOf(v *Value) string {
	if v.Kind == Null {
		return "null"
	}
	return v.Text
}

// single reads the value that the current token starts.
func (p *parser) single() node {
	t := p.tok
	if p.count(1 + len(t.marks)); t.opens() {
		return p.bracketed()
	}
	if t.kind == substitution && p.embedded {
		p.fail(t.at, "a ${ } cannot be filled here", fixQuote)
		return nil
	}
	if t.flaw != nil {
		p.doubt(t.flaw.at, t.flaw.message, t.flaw.fix)
	}
	p.advance()
	at := p.pos(t.at)
	switch {
	case t.kind == substitution:
		t.ref.pos, t.ref.targets = at, p.targets(t.ref.path)
		return t.ref
	case t.kind == quoted && len(t.marks) > 0 && !p.embedded:
		return &template{located{at}, t.text, t.marks}
	case t.kind == quoted:
		return &Value{Kind: String, Pos: at, Text: t.text}
	case t.text == "null":
		return &Value{Kind: Null, Pos: at}
	}
	return &Value{Kind: kindOfWord(t.text), Pos: at, Text: t.text}
}

// targets says where a substitution looks. In an included file, that is first
// among the file's own keys.
func (p *parser) targets(path []string) []target {
	targets := []target{{path: path}}
	if len(p.base.path) > 0 && !p.base.listed {
		targets = []target{{path: slices.Concat(p.base.path, path)}, {path: path}}
	}
	for i, t := range targets {
		if n := len(p.path); !p.listed && n <= len(t.path) && slices.Equal(t.path[:n], p.path) {
			targets[i] = target{path: t.path[n:], own: true}
		}
	}
	return targets
}

func (p *parser) jsonKey() []string {
	key := p.tok
	switch {
	case p.typographic():
	case key.kind == word:
		p.fail(key.at, "a JSON key needs double quotes", "add them, or rename the file to .conf if it is HOCON")
	case key.kind != quoted:
		p.unexpected("a key")
	default:
		if p.advance(); p.tok.kind == separator && p.tok.text == ":" {
			return []string{key.text}
		}
		p.fail(key.at, "this key is not followed by a colon", `write "key": value`)
	}
	return nil
}

func (p *parser) jsonValue() node {
	switch t := &p.tok; {
	case p.typographic():
	case t.kind == word && p.depth == 0 && !p.embedded:
		p.fail(t.at, "the file is named .json but does not start with {", "rename it to .conf if it is HOCON")
	case t.kind == word && (kindOfWord(t.text) == String || !json.Valid([]byte(t.text))), t.kind == substitution:
		p.fail(t.at, "this is not a JSON number, true, false or null", fixQuote)
	case t.startsValue():
		return p.single()
	default:
		p.unexpected("a value")
	}
	return nil
}

func (p *parser) doubt(at spot, message, fix string) {
	p.report(diag.DoubtfulSyntax.Warnf("%s", message).At(p.pos(at)).Fix("%s", fix))
}

func (p *parser) doubtJoinedItems(last *token) {
	if t := &p.tok; t.kind == last.kind && (t.opens() || t.kind == quoted && t.gap != "") {
		p.doubt(t.at, "with no comma before it, this is joined to the item before it", "add a comma if they are two items")
	}
}

func (p *parser) doubtSingleQuotes(run *valueRun) {
	first, last := &run.first, &run.last
	if first.kind == word && last.kind == word && first.text[0] == '\'' && strings.HasSuffix(last.text, "'") && last.offset+len(last.text) > first.offset+1 {
		p.doubt(first.at, "single quotes do not quote: they are part of this value", "use double quotes")
	}
}
