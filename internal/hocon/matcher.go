package hocon

import (
	"fmt"
	"slices"
)

// bracket is an opener that the matcher has met.
type bracket struct {
	closer tokenKind
	at     spot
	offset int
	indent int32 // of its line
	filled bool  // a token has followed it
	flat   bool  // its contents are not indented, so indentation tells nothing
	end    int   // the offset at which indentation says it ends, or 0
	lines  outline
}

// outline is the indentation of the lines directly inside a bracket, as steps
// that rise from left to right.
type outline []step

// step is a run of lines that reaches the latest one, none of them left of the column.
type step struct {
	column int32
	at     spot // of its first token
	offset int
}

func (o *outline) add(t *token) {
	s := step{t.at.column, t.at, t.offset}
	for n := len(*o); n > 0 && (*o)[n-1].column >= s.column; n-- {
		s.at, s.offset, *o = (*o)[n-1].at, (*o)[n-1].offset, (*o)[:n-1]
	}
	*o = append(*o, s)
}

// stray is a closer that seems to belong to no opener.
type stray struct {
	token
	block *step // the indented lines that it seems to end, if there are any
}

// matcher is one attempt to pair the brackets.
type matcher struct {
	tokens   stream
	open     []bracket
	top      outline   // of the lines outside all brackets
	unclosed []bracket // those that seem to have taken another's closer
	strays   []stray
	surplus  map[tokenKind]int // by kind of closer: openers less closers, in the whole text
}

func closerOf(opener tokenKind) tokenKind {
	if opener == openBrace {
		return closeBrace
	}
	return closeBracket
}

func openerOf(closer tokenKind) tokenKind {
	if closer == closeBrace {
		return openBrace
	}
	return openBracket
}

func symbol(closer tokenKind) (opening, closing string) {
	if closer == closeBrace {
		return "{", "}"
	}
	return "[", "]"
}

// run returns the first token at which the pairing fails.
func (m *matcher) run() (failure token, failed bool) {
	var indent int32
	for {
		t := m.tokens.next()
		if t.opens() {
			m.surplus[closerOf(t.kind)]++
		} else if t.closes() {
			m.surplus[t.kind]--
		}
		if t.newline {
			indent = t.at.column
		}
		if !failed && t.kind != comment && !m.match(&t, indent) {
			failure, failed = t, true
		}
		// The parser refuses what is nested too deeply.
		if t.kind == endOfText || len(m.open) > MaxDepth {
			return failure, failed
		}
	}
}

func (m *matcher) match(t *token, indent int32) bool {
	if len(m.open) > 0 && t.kind != endOfText {
		m.observe(&m.open[len(m.open)-1], t)
	}
	if t.newline && !t.closes() {
		m.outline().add(t)
	}
	switch {
	case t.kind == endOfText:
		return len(m.open) == 0
	case t.opens():
		m.open = append(m.open, bracket{closer: closerOf(t.kind), at: t.at, offset: t.offset, indent: indent, flat: t.repaired})
	case t.closes():
		if len(m.open) == 0 || m.open[len(m.open)-1].closer != t.kind {
			return false
		}
		m.close(t)
	}
	return true
}

func (m *matcher) outline() *outline {
	if len(m.open) == 0 {
		return &m.top
	}
	return &m.open[len(m.open)-1].lines
}

// suspect describes the closer t, which the matcher has reached, as a stray.
func (m *matcher) suspect(t *token) stray {
	lines := *m.outline()
	if i := slices.IndexFunc(lines, func(s step) bool { return s.column > t.at.column }); i >= 0 && t.newline {
		return stray{*t, &lines[i]}
	}
	return stray{token: *t}
}

// observe notes whether the indentation of t puts it outside b.
func (m *matcher) observe(b *bracket, t *token) {
	outside := t.newline && t.at.column <= b.indent
	if t.closes() {
		outside = t.newline && t.at.column < b.indent &&
			slices.ContainsFunc(m.open, func(outer bracket) bool { return outer.indent == t.at.column })
	} else if !b.filled {
		b.filled, b.flat = true, b.flat || outside
	}
	if outside && !b.flat && b.end == 0 {
		b.end = t.offset
	}
}

func (m *matcher) close(t *token) {
	const enough = 64 // only the first that fits is ever blamed
	b := m.open[len(m.open)-1]
	defer func() { m.open = m.open[:len(m.open)-1] }()
	if t.repaired || t.newline && t.at.column == b.indent {
		return
	}
	if b.end != 0 && len(m.unclosed) < enough {
		m.unclosed = append(m.unclosed, b)
	}
	lex := &m.tokens.lexer
	inWord := t.gap == "" && lex.wordLength(lex.rest()) > 0
	if (inWord || t.newline && t.at.column > b.indent) && len(m.strays) < enough {
		m.strays = append(m.strays, m.suspect(t))
	}
}

// mend repairs the likeliest cause of the failure at t, and describes it.
func (m *matcher) mend(s *stream, t *token) *flaw {
	if len(m.open) == 0 {
		return m.mendStray(s, t, 0)
	}
	b := m.open[len(m.open)-1]
	opening, closing := symbol(b.closer)
	lacking, extra := m.surplus[b.closer] > 0, m.surplus[t.kind] < 0
	switch {
	case t.closes() && extra && !lacking:
		return m.mendStray(s, t, b.offset)
	case t.closes() && extra == lacking:
		s.repair(t.offset, true, b.closer)
		return &flaw{t.at, fmt.Sprintf("this %s does not match the %s on line %d", t.text, opening, b.at.line), "write " + closing}
	}
	within := func(o bracket) bool { return o.closer == b.closer && o.offset > b.offset }
	if i := slices.IndexFunc(m.unclosed, within); i >= 0 {
		b = m.unclosed[i]
	}
	if b.end == 0 {
		b.end = t.offset
	}
	s.repair(b.end, false, b.closer)
	fix := fmt.Sprintf("add %s at the end", closing)
	if b.end < len(s.lexer.text) {
		lex := s.lexer
		lex.take(b.end)
		if fix = fmt.Sprintf("add %s before line %d", closing, lex.spot().line); lex.spot().line == b.at.line {
			fix = fmt.Sprintf("add %s later in this line", closing)
		}
	}
	return &flaw{b.at, fmt.Sprintf("this %s is never closed", opening), fix}
}

// mendStray deals with the closer t, or a more suspect one of its kind past the
// offset: it gets an opener if it ends indented lines, and is otherwise dropped.
func (m *matcher) mendStray(s *stream, t *token, past int) *flaw {
	culprit := m.suspect(t)
	if i := slices.IndexFunc(m.strays, func(o stray) bool { return o.kind == t.kind && o.offset > past }); i >= 0 {
		culprit = m.strays[i]
	}
	opening, closing := symbol(t.kind)
	if block := culprit.block; block != nil {
		s.repair(block.offset, false, openerOf(t.kind))
		return &flaw{block.at, fmt.Sprintf("a %s is missing before this line", opening),
			fmt.Sprintf("add it, or remove the %s on line %d", closing, culprit.at.line)}
	}
	s.repair(culprit.offset, true)
	return &flaw{culprit.at, fmt.Sprintf("this %s closes nothing", closing),
		fmt.Sprintf("remove it, add the %s that it belongs to, or quote the value that holds it", opening)}
}
