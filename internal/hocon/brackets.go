package hocon

// A bracket that is missing or left over shows only far from its cause, and
// makes nonsense of what lies between. So brackets are paired before parsing:
// indentation suggests where each mistake is, and the parser reads the tokens
// as they would be with that mistake repaired.

// maxRepairs bounds the passes over a file whose brackets do not pair up.
const maxRepairs = 6

// repair changes the tokens at one offset.
type repair struct {
	insert []tokenKind // brackets to put before the token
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
		added := token{kind: r.insert[s.inserted-1], at: t.at, offset: t.offset, repaired: true}
		added.newline = added.opens() && t.newline
		return added
	}
	s.holding, t.repaired = false, s.inserted > 0
	// The end of the text shares its offset with the closers put before it, and would come again.
	if r.drop && t.kind != endOfText {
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
