package hocon

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endOfText tokenKind = iota
	word                // text outside quotes
	quoted
	substitution
	openBrace
	closeBrace
	openBracket
	closeBracket
	comma
	separator // =, : or +=
	reserved  // a character that only a quoted string may hold
	comment   // only in JSON, where it is a mistake
	malformed // its flaw says how
)

// spot is a line and a column.
type spot struct{ line, column int32 }

type token struct {
	kind     tokenKind
	newline  bool // it is the first on its line
	repaired bool // it is, or follows, a repair of the brackets
	at       spot
	offset   int
	gap      string // the white space before it
	text     string // of a quoted string, without quotes and escapes
	marks    []spot // where each ${ in a quoted string stands
	ref      *reference
	flaw     *flaw // an error if the token is malformed, and otherwise a warning
}

// flaw is what is wrong with a token. The parser reports it, unless it is
// skipping the token after another mistake.
type flaw struct {
	at           spot
	message, fix string
}

func (t *token) opens() bool  { return t.kind == openBrace || t.kind == openBracket }
func (t *token) closes() bool { return t.kind == closeBrace || t.kind == closeBracket }
func (t *token) isText() bool { return t.kind == word || t.kind == quoted }

func (t *token) startsValue() bool { return t.isText() || t.opens() || t.kind == substitution }

// lexer cuts text into tokens. A copy reads ahead without disturbing the original.
type lexer struct {
	text string
	json bool

	offset       int
	line, column int32 // those before the offset
	// swallowed is set once a malformed token has taken in a bracket, after
	// which brackets that fail to pair up are no news.
	swallowed bool
}

func (l *lexer) rest() string { return l.text[l.offset:] }
func (l *lexer) spot() spot   { return spot{l.line + 1, l.column + 1} }

// take moves past n bytes and returns them.
func (l *lexer) take(n int) string {
	taken := l.text[l.offset : l.offset+n]
	for i := range n {
		if taken[i] == '\n' {
			l.line, l.column = l.line+1, 0
		} else if utf8.RuneStart(taken[i]) {
			l.column++
		}
	}
	l.offset += n
	return taken
}

// takeUntil moves to the first character for which stop holds, or to the end.
func (l *lexer) takeUntil(stop func(rune) bool) string {
	n := strings.IndexFunc(l.rest(), stop)
	if n < 0 {
		n = len(l.rest())
	}
	return l.take(n)
}

func (l *lexer) takeLine() string { return l.takeUntil(func(c rune) bool { return c == '\n' }) }

func (l *lexer) isSpace(c rune) bool {
	if c == ' ' || c == '\n' || c == '\t' || c == '\r' {
		return true
	}
	return !l.json && (unicode.IsSpace(c) || c == '\ufeff' || '\x1c' <= c && c <= '\x1f')
}

func (l *lexer) atComment() bool {
	return strings.HasPrefix(l.rest(), "#") || strings.HasPrefix(l.rest(), "//")
}

func (l *lexer) next() token {
	t := token{newline: l.offset == 0}
	for line := l.line; ; l.takeLine() {
		t.gap = l.takeUntil(func(c rune) bool { return !l.isSpace(c) })
		t.newline = t.newline || l.line > line
		if l.json || !l.atComment() {
			break
		}
	}
	t.at, t.offset = l.spot(), l.offset
	l.scan(&t)
	if t.kind == malformed && strings.ContainsAny(l.text[t.offset:l.offset], "{}[]") {
		l.swallowed = true
	}
	return t
}

func (l *lexer) scan(t *token) {
	switch rest := l.rest(); {
	case rest == "":
	case l.atComment():
		t.kind, t.text = comment, l.takeLine()
	case strings.HasPrefix(rest, "/*") && (l.json || t.newline):
		l.blockComment(t)
	case !l.json && strings.HasPrefix(rest, `"""`):
		l.rawString(t)
	case rest[0] == '"':
		l.quotedString(t)
	case strings.HasPrefix(rest, "${"):
		l.substitution(t)
	case strings.HasPrefix(rest, "+="):
		t.kind, t.text = separator, l.take(2)
	case punctuation(rest[0]) != word:
		t.kind, t.text = punctuation(rest[0]), l.take(1)
	default:
		l.word(t)
	}
}

// punctuation returns the kind of token that starts with c.
func punctuation(c byte) tokenKind {
	switch c {
	case '{':
		return openBrace
	case '}':
		return closeBrace
	case '[':
		return openBracket
	case ']':
		return closeBracket
	case ',':
		return comma
	case '=', ':':
		return separator
	case '$', '"', '+', '#', '`', '^', '?', '!', '@', '*', '&', '\\':
		return reserved
	}
	return word
}

// spoil makes t malformed, keeping the first flaw found in it.
func (t *token) spoil(at spot, message, fix string) {
	if t.kind != malformed {
		t.kind, t.flaw = malformed, &flaw{at, message, fix}
	}
}

func (l *lexer) blockComment(t *token) {
	body, _, closed := strings.Cut(l.rest(), "*/")
	if l.take(len(body)); closed {
		l.take(2)
	}
	if l.json {
		t.kind = comment
		return
	}
	t.spoil(t.at, "a job file has no /* */ comments", "start each line of the comment with #")
}

var (
	number         = regexp.MustCompile(`^(-?\d+\.?\d*|-\.\d+)([eE][+-]?\d+)?$`)
	signedExponent = regexp.MustCompile(`^-?\d+\.?\d*[eE]\+\d+`)
)

// wordLength counts the bytes of unquoted text at the start of text.
func (l *lexer) wordLength(text string) int {
	for i, c := range text {
		if c < utf8.RuneSelf && punctuation(byte(c)) != word || l.isSpace(c) || c == '/' && strings.HasPrefix(text[i:], "//") {
			return i
		}
	}
	return len(text)
}

func (l *lexer) word(t *token) {
	rest := l.rest()
	n := l.wordLength(rest)
	if strings.HasPrefix(rest[n:], "+") {
		n = max(n, len(signedExponent.FindString(rest)))
	}
	t.kind, t.text = word, l.take(n)
	switch {
	case strings.HasPrefix(l.rest(), "://"):
		// Its // would start a comment, and hide any brace later in the line.
		depth := 0
		l.takeUntil(func(c rune) bool {
			switch c {
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
			return depth < 0 || l.isSpace(c) || c == ','
		})
		t.spoil(t.at, unquotedURL, fixQuote)
	case l.atComment() && kindOfWord(t.text) == String:
		t.flaw = &flaw{l.spot(), "a comment starts here, so the rest of the line is not part of the value",
			"put the whole value in double quotes, or a space before the comment"}
	}
}

func kindOfWord(text string) Kind {
	switch c := text[0]; {
	case text == "true" || text == "false":
		return Bool
	case text == "null":
		return Null
	case (c == '-' || '0' <= c && c <= '9') && number.MatchString(text):
		return Number
	}
	return String
}

// substitution reads ${path}, ${?path} or ${path:default}.
func (l *lexer) substitution(t *token) {
	l.take(2)
	t.kind, t.ref = substitution, &reference{}
	if t.ref.optional = strings.HasPrefix(l.rest(), "?"); t.ref.optional {
		l.take(1)
	}
	var path pathBuilder
	for {
		piece := token{gap: l.takeUntil(func(c rune) bool { return c == '\n' || !l.isSpace(c) })}
		if n := l.wordLength(l.rest()); n > 0 {
			piece.kind, piece.text = word, l.take(n)
		} else if strings.HasPrefix(l.rest(), `"`) {
			l.quotedString(&piece)
		}
		if piece.kind == malformed {
			t.kind, t.flaw = malformed, piece.flaw
		}
		if !piece.isText() {
			break
		}
		path.add(&piece)
	}
	tail := l.takeUntil(func(c rune) bool { return c == '}' || c == '\n' })
	if !strings.HasPrefix(l.rest(), "}") {
		t.spoil(t.at, "this ${ is never closed", "add } after the name")
		return
	}
	l.take(1)
	var named bool
	t.ref.path, named = path.finish()
	t.ref.fallback, t.ref.hasFallback = strings.CutPrefix(tail, ":")
	switch {
	case !named || tail != "" && !t.ref.hasFallback:
		t.spoil(t.at, "this ${ } does not hold a name", "write ${name}, or ${outer->inner} for a nested key")
	case strings.Contains(tail, "${"):
		t.spoil(t.at, "a default cannot hold another ${ }", "set the key twice: key = ${other}, then key = ${?name}")
	}
}

// pathBuilder joins the tokens of a key, and cuts it at each -> outside quotes.
type pathBuilder struct {
	keys    []string
	key     strings.Builder
	started bool // there has been a token
	filled  bool // the current key has text or quotes
	holed   bool // some key had neither
}

func (b *pathBuilder) add(t *token) {
	if b.started {
		b.key.WriteString(t.gap)
	}
	b.started = true
	text := t.text
	// One key past the limit is enough to have the path refused.
	for t.kind == word && len(b.keys) <= MaxDepth {
		before, after, found := strings.Cut(text, "->")
		if !found {
			break
		}
		b.endKey(before)
		text = after
	}
	b.key.WriteString(text)
	b.filled = b.filled || text != "" || t.kind == quoted
}

func (b *pathBuilder) endKey(tail string) {
	b.holed = b.holed || !b.filled && tail == ""
	b.keys = append(b.keys, b.key.String()+tail)
	b.key.Reset()
	b.filled = false
}

// finish returns the keys, and whether none of them is missing.
func (b *pathBuilder) finish() ([]string, bool) {
	b.endKey("")
	return b.keys, !b.holed
}
