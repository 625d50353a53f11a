package hocon

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// scope says where in the document the parser is.
type scope struct {
	path   []string // the keys from the root
	listed bool     // inside a list, where no path leads
	depth  int
}

// parser builds the tree of one file. Its methods return nil or false after
// reporting a mistake, and the enclosing object or list skips to its next entry.
type parser struct {
	*load
	scope
	base   scope // where the file is included
	origin diag.Pos
	json   bool
	tokens stream
	tok    token
	// unpaired holds the lines with a bracket already reported, where any
	// further mistake is likely to be the same one.
	unpaired []int32
}

// parse reads the one value that a text holds. In HOCON that is an object,
// whose braces may be left out.
func (l *load) parse(lex lexer, origin diag.Pos, in scope) node {
	p := &parser{load: l, scope: in, base: in, origin: origin, json: lex.json, tokens: stream{lexer: lex}}
	flaws, balanced := p.tokens.balance()
	for _, f := range flaws {
		p.fail(f.at, f.message, f.fix)
		p.unpaired = append(p.unpaired, f.at.line)
	}
	if !balanced && len(flaws) > 0 {
		return nil
	}
	p.advance()
	var root node
	before, start := l.errors, p.pos(p.tok.at)
	switch {
	case p.json:
		root = p.jsonValue()
	case p.tok.kind == openBrace:
		root = p.bracketed()
	case p.tok.kind == openBracket:
		p.fail(p.tok.at, "this is a list, where an object should be", "write key = value, or key { ... }")
	default:
		p.depth++
		root = p.fields(start)
	}
	if p.tok.kind != endOfText && l.errors == before {
		p.fail(p.tok.at, "there is more text after the end of the outermost value", "remove it, or move it inside the outer braces")
	}
	return root
}

func (p *parser) pos(at spot) diag.Pos {
	if p.embedded {
		return p.origin
	}
	return diag.Pos{File: p.origin.File, Line: int(at.line), Column: int(at.column)}
}

func (p *parser) advance() {
	for p.tok = p.tokens.next(); p.tok.kind == comment && !p.stopped; p.tok = p.tokens.next() {
		p.fail(p.tok.at, "JSON has no comments", "remove it, or rename the file to .conf, which takes JSON with comments")
	}
}

// atEnd reports whether the current object or list has no more entries.
func (p *parser) atEnd() bool { return p.tok.closes() || p.tok.kind == endOfText || p.stopped }

// count notes n more values, which start at the current token.
func (p *parser) count(n int) {
	if p.values += n; p.values > MaxValues {
		p.stop(diag.JobTooLarge.Errorf("the job has more than %d values", MaxValues).At(p.pos(p.tok.at)))
	}
}

// bracketed reads an object or a list.
func (p *parser) bracketed() node {
	outer, opener := p.scope, p.tok
	defer func() { p.scope = outer }()
	if p.depth++; p.depth > MaxDepth {
		p.stop(tooDeep(p.pos(opener.at)))
		return nil
	}
	p.advance()
	var n node
	switch at := p.pos(opener.at); {
	case opener.kind == openBracket:
		n = p.items(at)
	case p.atSection():
		p.listed = true
		n = pluginsOf(p.entries(at, p.pluginField))
	default:
		n = p.fields(at)
	}
	if p.tok.kind != closerOf(opener.kind) {
		// Only a text with more wrong than can be repaired comes here.
		if !p.failed {
			p.fail(opener.at, "this "+opener.text+" is never closed", "")
		}
		p.failed, p.stopped = true, true
	}
	p.advance()
	return n
}

// entry is what the parser remembers of a field or an item while it reads the next.
type entry struct {
	start spot // of the value
	line  int32
	last  tokenKind // of the first token of the value's last part
}

// sequence reads the entries of an object or a list, and what separates them.
func (p *parser) sequence(inObject bool, read func(previous entry) (entry, bool)) {
	var previous entry
	for !p.atEnd() {
		start := p.tok.offset
		var ok bool
		if previous, ok = read(previous); !ok || !p.separated(previous, inObject) {
			previous = entry{}
			p.skip(start, inObject)
		}
	}
}

// separated moves past the end of an entry, and reports whether the next can be read.
func (p *parser) separated(e entry, inObject bool) bool {
	switch at := p.tok.at; {
	case p.atEnd():
	case p.tok.kind == comma:
		if p.advance(); p.json && p.tok.closes() {
			p.fail(at, "JSON allows no comma after the last entry", "remove this comma")
		}
	case p.json && p.tok.newline && p.tok.startsValue():
		p.fail(at, "a comma is missing before this entry", "add one at the end of the entry before it")
	case !p.json && p.tok.newline:
	case !p.json && inObject && e.last == openBrace && p.atBlock():
	case p.tok.startsValue():
		p.fail(at, "a comma is missing before this entry", "add one; a quote inside a string is written \\\"")
		return false
	default:
		p.unexpected("a comma")
		return false
	}
	return true
}

// atBlock reports whether `key {` or `key = {` comes next.
func (p *parser) atBlock() bool {
	ahead := p.tokens
	t := ahead.next()
	if t.kind == separator {
		t = ahead.next()
	}
	return p.tok.isText() && t.kind == openBrace
}

func (p *parser) items(at diag.Pos) *list {
	l := &list{located: located{at}}
	p.listed = true
	p.sequence(false, func(entry) (entry, bool) {
		item, e := p.value(nil)
		l.items = append(l.items, item)
		return e, item != nil
	})
	return l
}

func (p *parser) fields(at diag.Pos) *object { return p.entries(at, p.fieldOrInclude) }

// members gathers the fields of one { ... }.
type members struct {
	fields []field
	seen   map[string]field // by whole path, and not those that were included
}

func (p *parser) entries(at diag.Pos, read func(*members, entry) (entry, bool)) *object {
	m := &members{seen: map[string]field{}}
	p.sequence(true, func(previous entry) (entry, bool) { return read(m, previous) })
	return &object{located: located{at}, fields: m.fields}
}

func (p *parser) fieldOrInclude(m *members, previous entry) (entry, bool) {
	if !p.atInclude() {
		return p.field(m, previous)
	}
	inc, ok := p.includeStatement()
	if ok {
		m.fields = append(m.fields, p.include(inc)...)
	}
	return entry{}, ok
}

func (p *parser) field(m *members, previous entry) (entry, bool) {
	at := p.pos(p.tok.at)
	keys := p.key(previous)
	if keys == nil {
		return entry{}, false
	}
	outer, sep := p.scope, p.tok
	defer func() { p.scope = outer }()
	p.path, p.depth, p.listed = append(p.path, keys...), p.depth+len(keys)-1, p.listed || sep.text == "+="
	if p.count(len(keys) - 1); p.depth > MaxDepth {
		p.stop(tooDeep(at))
	}
	if sep.kind == separator {
		p.advance()
	}
	value, e := p.value(&sep)
	if value == nil {
		return e, false
	}
	if sep.text == "+=" {
		value = &addition{located{value.place()}, value}
	}
	p.noteKey(m, field{strings.Join(keys, "->"), at, value})
	for _, key := range slices.Backward(keys[1:]) {
		value = &object{located: located{at}, fields: []field{{key, at, value}}}
	}
	m.fields = append(m.fields, field{keys[0], at, value})
	return e, true
}

// key reads a key, as far as the separator or brace that must follow it.
func (p *parser) key(previous entry) []string {
	if p.json {
		return p.jsonKey()
	}
	first := p.tok
	if p.typographic() {
		return nil
	}
	var path pathBuilder
	words := 0
	for ; p.tok.isText() && (words == 0 || !p.tok.newline); words++ {
		path.add(&p.tok)
		p.advance()
	}
	if words == 0 || p.tok.kind != separator && p.tok.kind != openBrace {
		p.badKey(&first, words, previous)
		return nil
	}
	keys, ok := path.finish()
	if !ok {
		p.fail(first.at, "-> needs a key on each side", "put a key that holds -> in double quotes")
		return nil
	}
	return keys
}

// noteKey reports a key that its object already has.
func (p *parser) noteKey(m *members, f field) {
	earlier, repeated := m.seen[f.key]
	m.seen[f.key] = f
	if !repeated {
		return
	}
	was, wasScalar := writtenScalar(earlier.value)
	is, isScalar := writtenScalar(f.value)
	switch {
	case p.json:
		p.report(diag.JobSyntax.Errorf("the key %.80q is repeated", f.key).At(f.pos).
			Fix("remove this one, or the one on line %d", earlier.pos.Line))
	case wasScalar && isScalar && was != is:
		p.report(diag.OverriddenValue.Warnf("%.80q is set again, so its value on line %d is ignored", f.key, earlier.pos.Line).
			At(f.pos).Fix("remove one of the two"))
	}
}

func writtenScalar(n node) (string, bool) {
	switch n := n.(type) {
	case *Value:
		return n.Text, true
	case *template:
		return n.text, true
	}
	return "", false
}
