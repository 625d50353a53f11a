package hocon

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Near a mistake, what looks like a key may be part of a password. So these
// messages show punctuation and no other text.

const (
	fixQuote    = "put the whole value in double quotes"
	unquotedURL = "a URL needs quotes"
)

// fail reports a syntax error, unless another one already accounts for it.
func (p *parser) fail(at spot, message, fix string) {
	if slices.Contains(p.unpaired, at.line) || p.tok.repaired && p.failed {
		return
	}
	p.report(diag.JobSyntax.Errorf("%s", message).At(p.pos(at)).Fix("%s", fix))
}

// skip moves past the rest of the entry that began at the offset start: to the
// next line, or to a comma with a key after it.
func (p *parser) skip(start int, inObject bool) {
	for depth := 0; p.tok.kind != endOfText && !p.stopped; p.advance() {
		ahead := p.tokens
		switch t := &p.tok; {
		case depth == 0 && (t.closes() || t.newline && t.offset != start && t.kind != comma):
			return
		case depth == 0 && t.kind == comma:
			if key := ahead.next(); inObject && key.isText() && ahead.next().kind == separator {
				p.advance()
				return
			}
		case depth == 0 && t.opens() && ahead.next().newline:
			// A block of several lines may hold mistakes of its own.
			if p.bracketed(); p.tok.kind == comma {
				p.advance()
			}
			return
		case t.opens():
			depth++
		case t.closes():
			depth--
		}
	}
}

// unexpected reports the current token, which is not what is wanted.
func (p *parser) unexpected(wanted string) {
	switch t := &p.tok; t.kind {
	case malformed:
		p.fail(t.flaw.at, t.flaw.message, t.flaw.fix)
	case reserved:
		p.needsQuotes()
	case endOfText:
		p.fail(t.at, "the text ends where "+wanted+" should be", "check that it was saved in full")
	case comma:
		p.fail(t.at, "there is a comma where "+wanted+" should be", "remove it")
	case substitution:
		p.fail(t.at, "there is a ${ } where "+wanted+" should be", "write key = ${name}; keys are never substituted")
	default:
		p.fail(t.at, fmt.Sprintf("there is a %s where %s should be", t.text, wanted), "remove it, or add "+wanted+" before it")
	}
}

// needsQuotes reports the current token, which is punctuation inside unquoted text.
func (p *parser) needsQuotes() {
	ahead, fix := p.tokens, fixQuote
	switch next := ahead.next(); {
	case next.kind == malformed && next.flaw.message == unquotedURL:
		p.fail(p.tok.at, unquotedURL, fix)
		return
	case p.tok.text == `\` || next.text == `\`:
		fix += ", and " + fixBackslash
	case p.tok.text == "$":
		fix += "; a variable is written ${name}"
	}
	p.fail(p.tok.at, fmt.Sprintf("the character %s is allowed only inside double quotes", p.tok.text[:1]), fix)
}

// typographic reports the current token if it starts with a word processor's quote.
func (p *parser) typographic() bool {
	c, _ := utf8.DecodeRuneInString(p.tok.text)
	if p.tok.kind == quoted || !strings.ContainsRune("“”„‘’＂", c) {
		return false
	}
	p.fail(p.tok.at, fmt.Sprintf("%c is a typographic quote, which does not start a string", c), `use plain double quotes: "`)
	return true
}

// badKey reports a field that began at first, and has no separator after so many words.
func (p *parser) badKey(first *token, words int, previous entry) {
	onLine := words == 0 || !p.tok.newline
	switch {
	case previous.last == word && previous.line == first.at.line && first.kind != comma && first.kind != malformed:
		p.fail(previous.start, "this value ends at its first comma, and what follows is not an option",
			fixQuote+`, as in "decimal(10, 2)" or "map<string, int>", or write a list in [ ]`)
	case words == 0 && p.tok.kind == openBrace:
		p.fail(first.at, "this block has no name", "write its key before the {, or put several blocks in a list: key = [{ ... }, { ... }]")
	case words == 0:
		p.unexpected("a key")
	case onLine && p.tok.kind == malformed:
		p.unexpected("=")
	case onLine && p.tok.kind == reserved:
		p.fail(p.tok.at, "a key with the character "+p.tok.text+" needs double quotes", `write "key" = value`)
	case first.kind == word && (strings.HasPrefix(first.text, "--") || first.text[0] == ';'):
		p.fail(first.at, "this line is not an option", "start a comment with #")
	default:
		p.fail(first.at, "this key is not followed by = or {", "write key = value, or key { ... }")
	}
}

func (p *parser) noValue(sep *token) {
	if sep != nil && (p.atEnd() || p.tok.kind == comma) {
		p.emptyValue(sep)
		return
	}
	p.unexpected("a value")
}

func (p *parser) emptyValue(sep *token) {
	p.fail(sep.at, "there is no value after this "+sep.text, `add one; an empty string is written ""`)
}

// valueRun describes the tokens that have been read as one value.
type valueRun struct {
	sep         *token // nil in a list
	first, last token
	length      int
	glued       bool // last follows a word with no space between
}

// endsWell reports whether the current token may follow the value, and if not, says why.
func (p *parser) endsWell(run *valueRun) bool {
	t, last := &p.tok, &run.last
	if t.newline || p.atEnd() || t.kind == comma || last.opens() {
		return true
	}
	// Whether the last word would do as the key of the current token.
	keyed := last.isText() && (t.kind == separator || t.opens() && t.gap != "")
	if t.text == ":" && last.kind == word {
		ahead := p.tokens
		keyed = ahead.next().gap != "" || run.sep != nil && run.sep.text == ":" && kindOfWord(last.text) == String
	}
	switch {
	case t.kind == malformed:
		p.unexpected("a comma")
	case keyed && run.sep == nil && t.opens():
		p.fail(run.first.at, "an item of a list has no key", "add a comma between two items, or put the item in { }")
	case keyed && run.sep == nil:
		p.fail(run.first.at, "a list holds values, not keys", "put the item in { }, or in double quotes if it is text")
	case keyed && run.length == 1 && run.first.newline:
		p.emptyValue(run.sep)
	case keyed && run.length > 1 && !run.glued:
		p.fail(last.at, "a comma is missing before this option",
			"add a comma or a line break; if it is all one value, put that in double quotes")
	default:
		p.needsQuotes()
	}
	return false
}
