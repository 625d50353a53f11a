package syntax

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Mistake is a problem at one place of a query.
type Mistake struct {
	Offset  int
	Problem *diag.Error
}

func (m *Mistake) Error() string { return m.Problem.Error() }

func (m *Mistake) Unwrap() error { return m.Problem }

// Refuse abandons the parsing or checking of a query. The function that began it
// must have deferred [Catch].
func Refuse(offset int, problem *diag.Error) { panic(&Mistake{Offset: offset, Problem: problem}) }

// Catch turns a call of [Refuse] into a *[Mistake].
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Mistake:
		*err = caught
	default:
		panic(caught)
	}
}

// In returns the problem, followed by its line of the query with a caret under the place.
func (m *Mistake) In(query string) *diag.Error {
	const reach = 50 // characters shown on each side
	query = Masked(query)
	before := []rune(query[strings.LastIndexByte(query[:m.Offset], '\n')+1 : m.Offset])
	rest, _, _ := strings.Cut(query[m.Offset:], "\n")
	after := []rune(rest)
	if len(before) > reach {
		before = append([]rune("..."), before[len(before)-reach:]...)
	}
	if len(after) > reach {
		after = append(after[:reach], []rune("...")...)
	}
	left := strings.TrimLeft(plain(before), " ")
	line := strings.TrimRight(left+plain(after), " ")
	problem := m.Problem.Code.Errorf("%s\n    %s\n    %s^", m.Problem.Message(), line, strings.Repeat(" ", columns(left)))
	problem.Hint = m.Problem.Hint
	return problem
}

// plain blanks out what would move a terminal's cursor.
func plain(text []rune) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, string(text))
}

// columns returns how wide a terminal shows text.
func columns(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

var (
	cipherCall = regexp.MustCompile(`(?i)es_(en|de)crypt`)
	quotedText = regexp.MustCompile(`'[^']*('|$)`)
)

// Masked hides the quoted text of SQL that calls a cipher, since some of it is a
// key. Every byte keeps its offset.
func Masked(sql string) string {
	if !cipherCall.MatchString(sql) {
		return sql
	}
	return quotedText.ReplaceAllStringFunc(sql, func(text string) string {
		inner := strings.TrimSuffix(text[1:], "'")
		return "'" + strings.Repeat("*", len(inner)) + text[1+len(inner):]
	})
}
