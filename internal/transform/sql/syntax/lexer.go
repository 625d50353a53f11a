package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

type tokenKind uint8

const (
	endToken  tokenKind = iota
	wordToken           // a keyword, or a name without quotes
	backtickToken
	doubleQuotedToken
	textToken
	integerToken
	fractionToken
	symbolToken
)

type token struct {
	at   At
	kind tokenKind
	text string // without single quotes or backticks
	key  string // a word in upper case, or a symbol; empty for the rest
}

// tokenize splits a query. The last token is an endToken.
func tokenize(query string) []token {
	var tokens []token
	for at := 0; ; {
		if at = skipBlanks(query, at); at == len(query) {
			return append(tokens, token{at: At(len(strings.TrimRightFunc(query, unicode.IsSpace)))})
		}
		t, size := scan(query[at:], at)
		t.at = At(at)
		tokens, at = append(tokens, t), at+size
	}
}

// skipBlanks returns the offset after any white space and comments.
func skipBlanks(query string, at int) int {
	for {
		rest := strings.TrimLeftFunc(query[at:], unicode.IsSpace)
		at = len(query) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"):
			comment, _, _ := strings.Cut(rest, "\n")
			at += len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				Refuse(at, diag.SQLSyntax.Errorf("this comment is never closed").Fix("end it with */"))
			}
			at += len(comment) + len("/**/")
		default:
			return at
		}
	}
}

var symbols = strings.Fields("<= >= <> != || + - * / % = < > ( ) , . ; [ ]")

// scan reads the token that starts rest, and returns its size.
func scan(rest string, at int) (token, int) {
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case first == '\'':
		text, size := unquote(rest, at)
		return token{kind: textToken, text: text}, size
	case first == '`':
		text, size := unquote(rest, at)
		if text == "" {
			Refuse(at, diag.SQLSyntax.Errorf("this name is empty"))
		}
		return token{kind: backtickToken, text: text}, size
	case first == '"':
		_, size := unquote(rest, at)
		return token{kind: doubleQuotedToken, text: rest[:size]}, size
	case digits(rest) > 0 || first == '.' && digits(rest[1:]) > 0:
		return scanNumber(rest)
	case inWord(first):
		return scanWord(rest)
	}
	for _, s := range symbols {
		if strings.HasPrefix(rest, s) {
			return token{kind: symbolToken, text: s, key: s}, len(s)
		}
	}
	first, _ := utf8.DecodeRuneInString(rest)
	Refuse(at, diag.SQLSyntax.Errorf("the character %q has no meaning here", first).
		Fix("put text in plain single quotes, and a name in backticks"))
	return token{}, 0
}

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("_$@#", r)
}

func scanWord(rest string) (token, int) {
	word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, inWord))]
	return token{kind: wordToken, text: word, key: strings.ToUpper(word)}, len(word)
}

func scanNumber(rest string) (token, int) {
	kind, size := integerToken, digits(rest)
	if strings.HasPrefix(rest[size:], ".") {
		kind, size = fractionToken, size+1+digits(rest[size+1:])
	}
	if tail := rest[size:]; len(tail) > 1 && (tail[0] == 'e' || tail[0] == 'E') {
		prefix := 1
		if tail[1] == '+' || tail[1] == '-' {
			prefix++
		}
		if n := digits(tail[prefix:]); n > 0 {
			kind, size = fractionToken, size+prefix+n
		}
	}
	if next, _ := utf8.DecodeRuneInString(rest[size:]); kind == integerToken && inWord(next) {
		return scanWord(rest) // a name such as 2nd_line
	}
	return token{kind: kind, text: rest[:size]}, size
}

func digits(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }

// unquote reads up to the quote that closes the one at the start. Two stand for one.
func unquote(rest string, at int) (text string, size int) {
	quote := rest[:1]
	for size = 1; ; size++ {
		end := strings.Index(rest[size:], quote)
		if end < 0 {
			Refuse(at, diag.SQLSyntax.Errorf("this quote is never closed").
				Fix("close it; inside quotes, write %s%s for one", quote, quote))
		}
		if size += end + 1; !strings.HasPrefix(rest[size:], quote) {
			return strings.ReplaceAll(rest[1:size-1], quote+quote, quote), size
		}
	}
}
