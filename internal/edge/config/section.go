package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/culvert-sync/culvert/internal/diag"
)

// section is one mapping of the file, or an absent one. Asking for a key is what
// makes it known, so the code that reads the settings is their only declaration.
// A getter that finds a bad value notes the error and returns the default.
type section struct {
	doc      *document
	prefix   string // "output.tls."
	pos      diag.Pos
	entries  map[string]entry
	known    []string
	refused  map[string]bool
	children []*section
}

type entry struct {
	pos   diag.Pos
	value ast.Node // nil for null
}

func (s *section) allow(keys ...string) { s.known = append(s.known, keys...) }

func (s *section) has(key string) bool {
	s.allow(key)
	return s.entries[key].value != nil
}

// at returns the place of a key, or else that of its section.
func (s *section) at(key string) diag.Pos {
	if e, ok := s.entries[key]; ok {
		return e.pos
	}
	return s.pos
}

// refuse notes an error, unless the key has one already.
func (s *section) refuse(key, format string, args ...any) *diag.Error {
	problem := diag.BadAgentSetting.Errorf("%s%s %s", s.prefix, key, fmt.Sprintf(format, args...)).At(s.at(key))
	if !s.refused[key] {
		s.refused[key] = true
		s.doc.problems.Add(problem)
	}
	return problem
}

func (s *section) missing(key string) *diag.Error { return s.refuse(key, "is required") }

func (s *section) section(key string) *section {
	child := s.doc.newSection(s.prefix+key+".", s.at(key))
	s.children = append(s.children, child)
	if s.has(key) && !child.fill(s.entries[key].value, 0) {
		s.refuse(key, "must be a block of keys").Fix("put its keys on the lines below it, indented, each as `key: value`")
	}
	return child
}

func (s *section) text(key string) string {
	if !s.has(key) {
		return ""
	}
	text, ok := scalar(s.entries[key].value)
	if !ok {
		s.refuse(key, "must be a single value").Fix("put it in single quotes if it starts with [ or { or holds a colon")
	}
	return text
}

func (s *section) trimmed(key string) string { return strings.TrimSpace(s.text(key)) }

func (s *section) secret(key string) string {
	text := s.trimmed(key)
	s.doc.secrets.Add(text)
	return text
}

// list takes a single value as a list of one.
func (s *section) list(key string) (items []string) {
	if !s.has(key) {
		return nil
	}
	sequence, ok := s.entries[key].value.(*ast.SequenceNode)
	if !ok {
		if s.trimmed(key) == "" {
			return nil
		}
		return []string{s.text(key)}
	}
	for i, node := range sequence.Values {
		text, _ := scalar(s.doc.resolve(node))
		if strings.TrimSpace(text) == "" {
			s.refuse(key, "has an entry, number %d, that is blank or not a single value", i+1).Fix("remove it, or put it in single quotes")
			return nil
		}
		items = append(items, text)
	}
	return items
}

// choice returns one of choices, the first by default. Case does not matter, and "-" equals "_".
func (s *section) choice(key string, choices ...string) string {
	fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "_")) }
	text := s.trimmed(key)
	i := slices.IndexFunc(choices, func(c string) bool { return fold(c) == fold(text) })
	if i < 0 && text != "" {
		s.refuse(key, "cannot be %.40q", text).Fix("use one of: %s", strings.Join(choices, ", "))
	}
	return choices[max(i, 0)]
}

func (s *section) flag(key string) bool {
	switch text := s.trimmed(key); strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0", "":
	default:
		s.refuse(key, "cannot be %.40q", text).Fix("use true or false")
	}
	return false
}

func (s *section) number(key string, fallback, least int64) int64 {
	text := s.trimmed(key)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"), 10, 64)
	switch {
	case err != nil:
		s.refuse(key, "must be a whole number, not %.40q", text).Fix("write it in digits with no unit, or remove it for the default")
	case n < least:
		s.refuse(key, "cannot be %d", n).Fix("make it %d or more", least)
	default:
		return n
	}
	return fallback
}

func (s *section) count(key string, fallback int64) int {
	return int(min(s.number(key, fallback, 1), math.MaxInt32))
}

func (s *section) millis(key string, fallback, least int64) time.Duration {
	const decades = 1 << 40 // as good as for ever, and safe to add and double
	return time.Duration(max(-1, min(s.number(key, fallback, least), decades))) * time.Millisecond
}

// harmless checks numbers that tune what this agent does not do.
func (s *section) harmless(least int64, keys ...string) {
	for _, key := range keys {
		s.number(key, 0, least)
	}
}

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// size reads bytes, with or without a unit. Every unit is a power of 1024.
func (s *section) size(key string, fallback, least, most int64) int64 {
	text := s.trimmed(key)
	if text == "" {
		return fallback
	}
	parts := sizeText.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		s.refuse(key, "must be a size, not %.40q", text).Fix("write it as 1048576, 512KB, 64MB or 2GB")
		return fallback
	}
	n, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	if parts[2] != "" {
		n = math.Ldexp(n, 10*(1+strings.Index("kmgt", parts[2])))
	}
	if n < float64(least) || n > float64(most) {
		s.refuse(key, "cannot be %.40s", text).Fix("use from %d to %d bytes", least, most)
		return fallback
	}
	return int64(n)
}

// warnOfUnknown reports the keys that nobody asked for, here and below.
func (s *section) warnOfUnknown() {
	for key, e := range s.entries {
		if slices.Contains(s.known, key) {
			continue
		}
		problem := diag.IgnoredAgentSetting.Warnf("%s%.60s is not a setting, and is ignored", s.prefix, key).At(e.pos)
		if home := s.doc.root.find(key); home != "" {
			problem.Fix("did you mean %s? Check the indentation", home)
		} else {
			problem.Suggest(key, s.known)
		}
		s.doc.problems.Add(problem)
	}
	for _, child := range s.children {
		child.warnOfUnknown()
	}
}

// find returns the full name of the first setting that is called key, or ends in it.
func (s *section) find(key string) string {
	for _, known := range s.known {
		if strings.HasSuffix("."+s.prefix+known, "."+key) {
			return s.prefix + known
		}
	}
	for _, child := range s.children {
		if name := child.find(key); name != "" {
			return name
		}
	}
	return ""
}
