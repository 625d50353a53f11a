// Package javaregex runs regular expressions as java.util.regex does, since job files
// are written for it.
//
// An expression is rewritten so that it spells out all that differs between dialects.
// It runs on Go's regexp, in linear time, wherever that gives Java's answer. Look-around,
// back-references and possessive parts need a backtracking engine, which has a time limit.
package javaregex

import (
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/dlclark/regexp2/v2"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Limits of the backtracking engine, for one match.
const (
	timeLimit  = 5 * time.Second
	stackLimit = 4 << 20 // words
)

// Regexp is a compiled expression. Goroutines may share it. Its methods fail only with
// [diag.SlowRegex].
type Regexp struct {
	source string
	traits
	part  engines        // for a match anywhere
	whole func() engines // for a match of all the text
}

type engines struct {
	linear       *regexp.Regexp // nil if the expression is beyond it
	backtracking func() (*regexp2.Regexp, error)
}

// Compile reads an expression in Java's syntax. Flags go inside it, as in (?i).
func Compile(source string) (*Regexp, error) {
	t, err := translate(source)
	if err != nil {
		return nil, diag.BadRegex.Errorf("%.200q is not a regular expression: %w", source, err)
	}
	r := &Regexp{source: source, traits: t.traits, part: t.compile("", "")}
	r.whole = sync.OnceValue(func() engines { return t.compile(`\A(?:`, `)\z`) })
	if r.part.linear == nil {
		if _, err := r.part.backtracking(); err != nil {
			return nil, diag.BadRegex.Errorf("%.200q is not a regular expression: it refers to a group that it lacks, or is too large", source)
		}
	}
	return r, nil
}

// MustCompile is [Compile] for an expression that is known to be sound.
func MustCompile(source string) *Regexp {
	r, err := Compile(source)
	if err != nil {
		panic(err)
	}
	return r
}

// Quote returns the expression that stands for exactly this text.
func Quote(text string) string { return regexp.QuoteMeta(text) }

func (t *translator) compile(before, after string) engines {
	exact := before + string(t.exact) + after
	e := engines{backtracking: sync.OnceValues(func() (*regexp2.Regexp, error) {
		re, err := regexp2.Compile(exact, regexp2.OptionMaxBacktrackingStackSize(stackLimit))
		if err == nil {
			re.MatchTimeout = timeLimit
		}
		return re, err
	})}
	if !t.backtracks {
		// It refuses counts above 1000, which the other engine then takes.
		e.linear, _ = regexp.Compile(before + string(t.linear) + after)
	}
	return e
}

func (r *Regexp) String() string { return r.source }

// Groups returns the number of capturing groups.
func (r *Regexp) Groups() int { return r.groups }

// Find reports whether some part of s matches, as Matcher.find does.
func (r *Regexp) Find(s string) (bool, error) {
	if r.literal != "" {
		return strings.Contains(s, r.literal), nil
	}
	return r.test(r.part, s)
}

// Matches reports whether all of s matches, as Matcher.matches does.
func (r *Regexp) Matches(s string) (bool, error) { return r.test(r.whole(), s) }

// FindBytes is [Regexp.Find] for UTF-8 bytes, which it does not copy.
func (r *Regexp) FindBytes(b []byte) (bool, error) { return r.Find(view(b)) }

// MatchesBytes is [Regexp.Matches] for UTF-8 bytes, which it does not copy.
func (r *Regexp) MatchesBytes(b []byte) (bool, error) { return r.Matches(view(b)) }

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (r *Regexp) test(e engines, s string) (bool, error) {
	if e.linear != nil && r.suitsLinear(s) {
		return e.linear.MatchString(s), nil
	}
	re, err := e.backtracking()
	if err != nil {
		return false, r.gaveUp(s)
	}
	found, err := re.MatchString(s)
	if err != nil {
		return false, r.gaveUp(s)
	}
	return found, nil
}

// suitsLinear reports whether Go's anchors mean the same as Java's in s.
func (r *Regexp) suitsLinear(s string) bool {
	if !r.lines && !r.finalLine && !r.words {
		return true
	}
	if last, _ := utf8.DecodeLastRuneInString(s); r.finalLine && lineEnds.has(last) {
		return false
	}
	if !r.lines && !r.words {
		return true
	}
	for _, c := range s {
		if r.words && c >= utf8.RuneSelf || r.lines && lineEnds.has(c) {
			return false
		}
	}
	return s != ""
}

func (r *Regexp) gaveUp(s string) error {
	return diag.SlowRegex.Errorf("the regular expression %.200q backtracks too much on %.40q", r.source, s)
}

// Each calls yield with the first n matches in s, or all if n is negative. Group g spans
// the bytes from at[2*g] to at[2*g+1], which are -1 if it took no part; group 0 is the
// match. Yield must not keep at.
func (r *Regexp) Each(s string, n int, yield func(at []int)) error {
	switch {
	case n == 0:
	case r.literal != "":
		at := make([]int, 2)
		r.eachSpan(s, n, func(from, to int) {
			at[0], at[1] = from, to
			yield(at)
		})
	case r.part.linear == nil || !r.suitsLinear(s) || r.empty && n != 1:
		// Java finds an empty match right after another match, and Go does not.
		return r.eachBacktracking(s, n, yield)
	case n == 1:
		if at := r.part.linear.FindStringSubmatchIndex(s); at != nil {
			yield(at)
		}
	default:
		for _, at := range r.part.linear.FindAllStringSubmatchIndex(s, n) {
			yield(at)
		}
	}
	return nil
}

// eachSpan is Each for an expression that is plain text. It allocates nothing.
func (r *Regexp) eachSpan(s string, n int, yield func(from, to int)) {
	for from := 0; n != 0; n-- {
		i := strings.Index(s[from:], r.literal)
		if i < 0 {
			return
		}
		yield(from+i, from+i+len(r.literal))
		from += i + len(r.literal)
	}
}

// decoded is a text as the backtracking engine takes it.
type decoded struct {
	runes   []rune
	offsets []int // of each rune, and of the end
	at      []int
}

var decodings = sync.Pool{New: func() any { return new(decoded) }}

func (r *Regexp) eachBacktracking(s string, n int, yield func(at []int)) error {
	re, err := r.part.backtracking()
	if err != nil {
		return r.gaveUp(s)
	}
	d := decodings.Get().(*decoded)
	defer decodings.Put(d)
	d.runes, d.offsets = d.runes[:0], d.offsets[:0]
	for i, c := range s {
		d.runes, d.offsets = append(d.runes, c), append(d.offsets, i)
	}
	d.offsets = append(d.offsets, len(s))
	err = re.FindRunesMatches(d.runes, 0, func(m regexp2.MatchView) bool {
		d.at = d.at[:0]
		for g := range r.groups + 1 {
			if from, length, ok := m.GroupRange(g); ok {
				d.at = append(d.at, d.offsets[from], d.offsets[from+length])
			} else {
				d.at = append(d.at, -1, -1)
			}
		}
		yield(d.at)
		n--
		return n != 0
	})
	if err != nil {
		return r.gaveUp(s)
	}
	return nil
}

// Split appends the pieces of s between matches, as String.split does. A positive limit
// is the most pieces, and the last keeps the rest. With 0, trailing empty pieces are dropped.
func (r *Regexp) Split(pieces []string, s string, limit int) ([]string, error) {
	first, from := len(pieces), 0
	cut := func(start, end int) {
		// An empty match at the start makes no piece.
		if end > 0 && (limit <= 0 || len(pieces)-first < limit-1) {
			pieces, from = append(pieces, s[from:start]), end
		}
	}
	n := limit
	if limit <= 0 {
		n = -1
	}
	if r.literal != "" {
		r.eachSpan(s, n, cut)
	} else if err := r.Each(s, n, func(at []int) { cut(at[0], at[1]) }); err != nil {
		return pieces[:first], err
	}
	pieces = append(pieces, s[from:])
	for limit == 0 && from > 0 && len(pieces) > first && pieces[len(pieces)-1] == "" {
		pieces = pieces[:len(pieces)-1]
	}
	return pieces, nil
}
