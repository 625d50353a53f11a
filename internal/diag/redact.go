package diag

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Mask stands in for a secret.
const Mask = "******"

// Secrets hides a job's secret values in text. The zero value is ready to use,
// from any goroutine.
type Secrets struct {
	mu     sync.RWMutex
	values []string // longest first, so that one inside another leaves no remnant
}

// Add makes a value secret, also in the spellings that quoting and URLs give it.
func (s *Secrets) Add(value string) {
	if value == "" {
		return
	}
	quoted := strconv.Quote(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value)} {
		if !slices.Contains(s.values, v) {
			s.values = append(s.values, v)
		}
	}
	slices.SortStableFunc(s.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Redact returns text with every secret masked.
func (s *Secrets) Redact(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, v := range s.values {
		text = mask(text, v)
	}
	return text
}

// mask hides a short secret only where it is a word of its own. Otherwise the
// password "1" would garble every number, and so give itself away.
func mask(text, secret string) string {
	const short = 6
	if len(secret) >= short {
		return strings.ReplaceAll(text, secret, Mask)
	}
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, secret)
		if out.WriteString(before); !found {
			return out.String()
		}
		if inWord(utf8.DecodeLastRuneInString(out.String())) || inWord(utf8.DecodeRuneInString(after)) {
			out.WriteString(secret)
		} else {
			out.WriteString(Mask)
		}
		text = after
	}
}
