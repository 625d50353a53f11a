package yamlfile

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Section is one mapping of the file, or an absent one. Asking for a key is what
// makes it known, so the code that reads the settings is their only declaration.
// A getter that finds a bad value notes the error and returns the default.
type Section struct {
	doc      *document
	prefix   string // "output.tls."
	pos      diag.Pos
	entries  map[string]entry
	known    []string
	refused  map[string]bool
	children []*Section
}

type entry struct {
	pos   diag.Pos
	value ast.Node // nil for null
}

// Allow makes keys known without reading them.
func (s *Section) Allow(keys ...string) { s.known = append(s.known, keys...) }

// Has reports whether a key has a value.
func (s *Section) Has(key string) bool {
	s.Allow(key)
	return s.entries[key].value != nil
}

// At returns the place of a key, or else that of its section.
func (s *Section) At(key string) diag.Pos {
	if e, ok := s.entries[key]; ok {
		return e.pos
	}
	return s.pos
}

// Refuse notes an error, unless the key has one already.
func (s *Section) Refuse(key, format string, args ...any) *diag.Error {
	problem := s.doc.Bad.Errorf("%s%s %s", s.prefix, key, fmt.Sprintf(format, args...)).At(s.At(key))
	if !s.refused[key] {
		s.refused[key] = true
		s.doc.problems.Add(problem)
	}
	return problem
}

// Refused reports whether a key has an error.
func (s *Section) Refused(key string) bool { return s.refused[key] }

// Errors counts those of the whole file so far.
func (s *Section) Errors() int { return s.doc.problems.Errors() }

// Warn notes that a key, or with "" the section, does not do what it seems to.
func (s *Section) Warn(key, format string, args ...any) *diag.Error {
	problem := s.doc.Ignored.Warnf(format, args...).At(s.At(key))
	s.doc.problems.Add(problem)
	return problem
}

// Keys lists the keys that the file has here.
func (s *Section) Keys() []string { return slices.Sorted(maps.Keys(s.entries)) }

// Path reads a file's name, which may be relative to the settings file.
func (s *Section) Path(key string) string {
	path := s.Trimmed(key)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.doc.file), path)
}

// Missing notes that a required key is absent.
func (s *Section) Missing(key string) *diag.Error { return s.Refuse(key, "is required") }

// Section returns the block under a key, which may be absent.
func (s *Section) Section(key string) *Section {
	child := s.doc.newSection(s.prefix+key+".", s.At(key))
	s.children = append(s.children, child)
	if s.Has(key) && !child.fill(s.entries[key].value, 0) {
		s.Refuse(key, "must be a block of keys").Fix("put its keys on the lines below it, indented, each as `key: value`")
	}
	return child
}

// Text returns a single value as it is written.
func (s *Section) Text(key string) string {
	if !s.Has(key) {
		return ""
	}
	text, ok := scalar(s.entries[key].value)
	if !ok {
		s.Refuse(key, "must be a single value").Fix("put it in single quotes if it starts with [ or { or holds a colon")
	}
	return text
}

// Trimmed is [Section.Text] without the spaces round it.
func (s *Section) Trimmed(key string) string { return strings.TrimSpace(s.Text(key)) }

// Secret is [Section.Trimmed] for a value that is kept out of logs.
func (s *Section) Secret(key string) string {
	text := s.Trimmed(key)
	s.doc.secrets.Add(text)
	return text
}

// List takes a single value as a list of one.
func (s *Section) List(key string) (items []string) {
	if !s.Has(key) {
		return nil
	}
	sequence, ok := s.entries[key].value.(*ast.SequenceNode)
	if !ok {
		if s.Trimmed(key) == "" {
			return nil
		}
		return []string{s.Text(key)}
	}
	for i, node := range sequence.Values {
		text, _ := scalar(s.doc.resolve(node))
		if strings.TrimSpace(text) == "" {
			s.Refuse(key, "has an entry, number %d, that is blank or not a single value", i+1).Fix("remove it, or put it in single quotes")
			return nil
		}
		items = append(items, text)
	}
	return items
}

// Choice returns one of choices, the first by default. Case does not matter, and "-" equals "_".
func (s *Section) Choice(key string, choices ...string) string {
	fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "_")) }
	text := s.Trimmed(key)
	i := slices.IndexFunc(choices, func(c string) bool { return fold(c) == fold(text) })
	if i < 0 && text != "" {
		s.Refuse(key, "cannot be %.40q", text).Fix("use one of: %s", strings.Join(choices, ", "))
	}
	return choices[max(i, 0)]
}

// Flag is false by default.
func (s *Section) Flag(key string) bool {
	switch text := s.Trimmed(key); strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0", "":
	default:
		s.Refuse(key, "cannot be %.40q", text).Fix("use true or false")
	}
	return false
}

// Number reads a whole number.
func (s *Section) Number(key string, fallback, least int64) int64 {
	text := s.Trimmed(key)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"), 10, 64)
	switch {
	case err != nil:
		s.Refuse(key, "must be a whole number, not %.40q", text).Fix("write it in digits with no unit, or remove it for the default")
	case n < least:
		s.Refuse(key, "cannot be %d", n).Fix("make it %d or more", least)
	default:
		return n
	}
	return fallback
}

// Count reads a number from 1 up.
func (s *Section) Count(key string, fallback int64) int {
	return int(min(s.Number(key, fallback, 1), math.MaxInt32))
}

// Millis reads a number of milliseconds.
func (s *Section) Millis(key string, fallback, least int64) time.Duration {
	const decades = 1 << 40 // as good as for ever, and safe to add and double
	return time.Duration(max(-1, min(s.Number(key, fallback, least), decades))) * time.Millisecond
}

// Harmless checks numbers that tune what Culvert does not do.
func (s *Section) Harmless(least int64, keys ...string) {
	for _, key := range keys {
		s.Number(key, 0, least)
	}
}

var sizeText = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// ParseSize reads bytes, with or without a unit. Every unit is a power of 1024.
func ParseSize(text string) (float64, bool) {
	parts := sizeText.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, false
	}
	n, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	if parts[2] != "" {
		n = math.Ldexp(n, 10*(1+strings.Index("kmgt", parts[2])))
	}
	return n, true
}

// Size reads what [ParseSize] does.
func (s *Section) Size(key string, fallback, least, most int64) int64 {
	text := s.Trimmed(key)
	if text == "" {
		return fallback
	}
	n, ok := ParseSize(text)
	if !ok {
		s.Refuse(key, "must be a size, not %.40q", text).Fix("write it as 1048576, 512KB, 64MB or 2GB")
		return fallback
	}
	if n < float64(least) || n > float64(most) {
		s.Refuse(key, "cannot be %.40s", text).Fix("use from %d to %d bytes", least, most)
		return fallback
	}
	return int64(n)
}

// warnOfUnknown reports the keys that nobody asked for, here and below.
func (s *Section) warnOfUnknown() {
	for key, e := range s.entries {
		if slices.Contains(s.known, key) {
			continue
		}
		if name, _, joined := strings.Cut(key, ":"); joined && e.value == nil { // the rest may be a secret
			s.doc.problems.Add(s.doc.Bad.Errorf("%s%.60s needs a space after its colon", s.prefix, name).At(e.pos))
			continue
		}
		problem := s.doc.Ignored.Warnf("%s%.60s is not a setting, and is ignored", s.prefix, key).At(e.pos)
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
func (s *Section) find(key string) string {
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
