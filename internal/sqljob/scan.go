package sqljob

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

type tokenKind uint8

const (
	end    tokenKind = iota // of a statement
	word                    // a keyword, a number or a bare name
	name                    // in backticks or double quotes
	text                    // in single quotes
	symbol                  // any other character
)

type token struct {
	kind    tokenKind
	written string
	pos     diag.Pos
	spaced  bool // space or a comment comes before it
}

func (t token) is(keyword string) bool { return strings.EqualFold(t.written, keyword) }

// value returns the token without its quotes.
func (t token) value() string {
	if t.kind != name && t.kind != text {
		return t.written
	}
	quote := t.written[:1]
	return strings.ReplaceAll(t.written[1:len(t.written)-1], quote+quote, quote)
}

type scanner struct {
	rest    string
	pos     diag.Pos
	configs []token // the bodies of the config comments
}

func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	for _, c := range taken {
		if s.pos.Column++; c == '\n' {
			s.pos.Line, s.pos.Column = s.pos.Line+1, 1
		}
	}
	return taken
}

// statement returns the tokens up to the next semicolon, the last of which is an end.
func (s *scanner) statement() ([]token, *diag.Error) {
	var tokens []token
	for {
		before := s.pos
		if problem := s.skipGap(); problem != nil {
			return nil, problem
		}
		t := token{pos: s.pos, spaced: s.pos != before}
		if s.rest == "" || s.rest[0] == ';' {
			s.take(min(1, len(s.rest)))
			return append(tokens, token{pos: before}), nil
		}
		size := 0
		if t.kind, size = measure(s.rest); size < 0 {
			return nil, diag.JobSyntax.Errorf("this quote is never closed").At(t.pos).Fix("close it; a quote inside is written twice")
		}
		t.written = s.take(size)
		if tokens = append(tokens, t); len(tokens) > maxTokens {
			return nil, diag.JobTooLarge.Errorf("the statement has more than %d words and symbols", maxTokens).At(tokens[0].pos)
		}
	}
}

const maxTokens = 500_000

// measure returns the token that rest starts with. Its size is -1 if it has no end.
func measure(rest string) (_ tokenKind, size int) {
	if quote := rest[0]; quote == '\'' || quote == '"' || quote == '`' {
		for size < len(rest) && rest[size] == quote {
			inside := strings.IndexByte(rest[size+1:], quote)
			if inside < 0 {
				return text, -1
			}
			size += inside + 2
		}
		if quote == '\'' {
			return text, size
		}
		return name, size
	}
	outside := func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	if size = strings.IndexFunc(rest, outside); size < 0 {
		return word, len(rest)
	} else if size > 0 {
		return word, size
	}
	_, size = utf8.DecodeRuneInString(rest)
	return symbol, size
}

var (
	configStart   = regexp.MustCompile(`^/\*[ \t]*config[ \t]*\n`)
	configEnd     = regexp.MustCompile(`(?m)^[ \t]*\*/`)
	crampedConfig = regexp.MustCompile(`^/\*\s*config\s+env\s*[{=:]`)
)

// skipGap passes over space and comments.
func (s *scanner) skipGap() *diag.Error {
	for {
		s.take(len(s.rest) - len(strings.TrimLeftFunc(s.rest, unicode.IsSpace)))
		start := s.pos
		switch {
		case strings.HasPrefix(s.rest, "--"):
			line, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(line))
		case !strings.HasPrefix(s.rest, "/*"):
			return nil
		case configStart.MatchString(s.rest):
			s.take(len(configStart.FindString(s.rest)))
			at := configEnd.FindStringIndex(s.rest)
			if at == nil {
				return diag.JobSyntax.Errorf("this config comment is never closed").At(start).Fix("end it with */ on a line of its own")
			}
			body := token{pos: s.pos}
			body.written = s.take(at[0])
			s.configs = append(s.configs, body)
			s.take(at[1] - at[0])
		case crampedConfig.MatchString(s.rest):
			return diag.JobSyntax.Errorf("these settings would be ignored as a comment").At(start).Fix("put /* config and */ each on a line of its own")
		default:
			inside := strings.Index(s.rest[2:], "*/")
			if inside < 0 {
				return diag.JobSyntax.Errorf("this comment is never closed").At(start).Fix("end it with */")
			}
			s.take(inside + len("/**/"))
		}
	}
}
