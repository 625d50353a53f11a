package hocon

import (
	"fmt"
	"slices"
)

// A bracket that is missing or left over shows only far from its cause, and
// makes nonsense of what lies between. So brackets are paired before parsing:
// indentation suggests where each mistake is, and the parser reads the tokens
// as they would be with that mistake repaired.

// maxRepairs bounds the passes over a file whose brackets do not pair up.
const maxRepairs = 6

// repair changes the tokens at one offset.
type repair struct {
	insert []tokenKind // closers to put before the token
	drop   bool
}

// stream yields a lexer's tokens with repairs applied. A copy reads ahead.
type stream struct {
	lexer   lexer
	repairs map[int]repair

	held     token
	holding  bool
	inserted int // before the held token
}

func (s *stream) next() token {
	if s.repairs == nil {
		return s.lexer.next()
	}
	if !s.holding {
		s.held, s.holding, s.inserted = s.lexer.next(), true, 0
	}
	t, r := s.held, s.repairs[s.held.offset]
	if s.inserted < len(r.insert) {
		s.inserted++
		return token{kind: r.insert[s.inserted-1], at: t.at, offset: t.offset, repaired: true}
	}
	s.holding, t.repaired = false, s.inserted > 0
	if r.drop {
		after := s.next()
		after.newline, after.repaired = after.newline || t.newline, true
		return after
	}
	return t
}

func (s *stream) repair(offset int, drop bool, insert ...tokenKind) {
	if s.repairs == nil {
		s.repairs = map[int]repair{}
	}
	r := s.repairs[offset]
	s.repairs[offset] = repair{append(r.insert, insert...), r.drop || drop}
}

// balance repairs s, which is at its start, and returns the flaws worth
// reporting. It reports whether the brackets now pair up.
func (s *stream) balance() (flaws []*flaw, ok bool) {
	for range maxRepairs {
		m := matcher{tokens: *s, surplus: map[tokenKind]int{}}
		failure, failed := m.run()
		if !failed {
			return flaws, true
		}
		if f := m.mend(s, &failure); !m.tokens.lexer.swallowed {
			flaws = append(flaws, f)
		}
	}
	return flaws, false
}

// bracket is an opener that the matcher has met.
type bracket struct {
	closer tokenKind
	at     spot
	offset int
	indent int32 // of its line
	filled bool  // a token has followed it
	flat   bool  // its contents are not indented, so indentation tells nothing
	end    int   // the offset at which indentation says it ends, or 0
}

// matcher is one attempt to pair the brackets.
type matcher struct {
	tokens   stream
	open     []bracket
	unclosed []bracket         // those that seem to have taken another's closer
	strays   []token           // closers that seem to belong to no opener
	surplus  map[tokenKind]int // by kind of closer: openers less closers, in the whole text
}

func closerOf(opener tokenKind) tokenKind {
	if opener == openBrace {
		return closeBrace
	}
	return closeBracket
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
	switch {
	case t.kind == endOfText:
		return len(m.open) == 0
	case t.opens():
		m.open = append(m.open, bracket{closer: closerOf(t.kind), at: t.at, offset: t.offset, indent: indent})
	case t.closes():
		if len(m.open) == 0 || m.open[len(m.open)-1].closer != t.kind {
			return false
		}
		m.close(t)
	}
	return true
}

// observe notes whether the indentation of t puts it outside b.
func (m *matcher) observe(b *bracket, t *token) {
	outside := t.newline && t.at.column <= b.indent
	if t.closes() {
		outside = t.newline && t.at.column < b.indent &&
			slices.ContainsFunc(m.open, func(outer bracket) bool { return outer.indent == t.at.column })
	} else if !b.filled {
		b.filled, b.flat = true, outside
	}
	if outside && !b.flat && b.end == 0 {
		b.end = t.offset
	}
}

func (m *matcher) close(t *token) {
	const enough = 64 // only the first that fits is ever blamed
	b := m.open[len(m.open)-1]
	m.open = m.open[:len(m.open)-1]
	if t.repaired || t.newline && t.at.column == b.indent {
		return
	}
	if b.end != 0 && len(m.unclosed) < enough {
		m.unclosed = append(m.unclosed, b)
	}
	lex := &m.tokens.lexer
	inWord := t.gap == "" && lex.wordLength(lex.rest()) > 0
	if (inWord || t.newline && t.at.column > b.indent) && len(m.strays) < enough {
		m.strays = append(m.strays, *t)
	}
}

// mend repairs the likeliest cause of the failure at t, and describes it.
func (m *matcher) mend(s *stream, t *token) *flaw {
	if len(m.open) == 0 {
		return m.dropStray(s, t, 0)
	}
	b := m.open[len(m.open)-1]
	opening, closing := symbol(b.closer)
	lacking, extra := m.surplus[b.closer] > 0, m.surplus[t.kind] < 0
	switch {
	case t.closes() && extra && !lacking:
		return m.dropStray(s, t, b.offset)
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

// dropStray removes t, or a more suspect closer of its kind past the offset.
func (m *matcher) dropStray(s *stream, t *token, past int) *flaw {
	if i := slices.IndexFunc(m.strays, func(o token) bool { return o.kind == t.kind && o.offset > past }); i >= 0 {
		t = &m.strays[i]
	}
	s.repair(t.offset, true)
	opening, closing := symbol(t.kind)
	return &flaw{t.at, fmt.Sprintf("this %s closes nothing", closing),
		fmt.Sprintf("remove it, add the %s that it belongs to, or quote the value that holds it", opening)}
}
