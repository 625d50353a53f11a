package expr

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// A compiled LIKE pattern is text in which two bytes that UTF-8 never uses are the wildcards.
const (
	anyRun       = "\xff"
	anyCharacter = "\xfe"
)

func (s *site) like(n *syntax.Like) *Expr {
	x, pattern := s.bind(n.X), s.bind(n.Pattern)
	escape := ""
	if n.Escape != nil {
		e := s.bind(n.Escape)
		if e.Type.Kind == table.String {
			escape, _ = known[string](e)
		}
		if utf8.RuneCountInString(escape) != 1 {
			syntax.Refuse(e.at, mismatch("ESCAPE takes one character in quotes"))
		}
	}
	compiled := prepared(s, s.textOf(pattern), pattern, func(p string) ([]string, error) { return compileLike(p, escape) })
	return plain(table.Boolean, orElse(map2(s.textOf(x), compiled, func(_ *Frame, text string, pieces []string) bool {
		return matchesLike(text, pieces) != n.Not
	}), false))
}

// compileLike returns the pieces of a pattern that lie between its % signs.
func compileLike(pattern, escape string) ([]string, error) {
	var out strings.Builder
	escaped := false
	for _, r := range pattern {
		switch c := string(r); {
		case escaped:
			out.WriteString(c)
			escaped = false
		case c == escape:
			escaped = true
		case c == "%":
			out.WriteString(anyRun)
		case c == "_":
			out.WriteString(anyCharacter)
		default:
			out.WriteString(c)
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character")
	}
	return strings.Split(out.String(), anyRun), nil
}

// matchesLike puts each piece at the first place that it fits, so it never backtracks.
func matchesLike(text string, pieces []string) bool {
	text, ok := cutPiece(text, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && text == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if text, ok = findPiece(text, piece); !ok {
			return false
		}
	}
	last, start := pieces[len(pieces)-1], len(text)
	for range utf8.RuneCountInString(last) {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	_, ok = cutPiece(text[start:], last)
	return ok
}

// findPiece returns what follows the first match of a piece.
func findPiece(text, piece string) (string, bool) {
	if !strings.Contains(piece, anyCharacter) {
		_, rest, found := strings.Cut(text, piece)
		return rest, found
	}
	for i := range text {
		if rest, ok := cutPiece(text[i:], piece); ok {
			return rest, true
		}
	}
	return "", false
}

// cutPiece returns what follows a piece that matches at the start of text.
func cutPiece(text, piece string) (string, bool) {
	for i := range len(piece) {
		size := 1
		switch {
		case text == "":
			return "", false
		case piece[i] == anyCharacter[0]:
			_, size = utf8.DecodeRuneInString(text)
		case piece[i] != text[0]:
			return "", false
		}
		text = text[size:]
	}
	return text, true
}
