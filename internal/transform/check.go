package transform

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// The rule types of a DataValidator.
const (
	notNullRule = "NOT_NULL"
	rangeRule   = "RANGE"
	lengthRule  = "LENGTH"
	regexRule   = "REGEX"
	udfRule     = "UDF"
)

// email has at most 254 characters, 64 of them before the @, and no two dots in a row.
const email = `(?=.{1,254}\z)(?=[^@]{1,64}@)(?!.*\.\.)[\w.%+'-]+@[a-zA-Z0-9][a-zA-Z0-9.-]*\.[a-zA-Z]{2,}`

// check is one rule of a DataValidator.
type check struct {
	kind, message     string
	low, high         bound
	exact, least, top int
	pattern, function string
	caseSensitive     bool
	regex             *javaregex.Regexp
}

func (c *check) Declare(s *option.Set) {
	c.exact, c.least, c.top = -1, 0, math.MaxInt32
	s.String(&c.kind, "rule_type", "`NOT_NULL`, `RANGE`, `LENGTH`, `REGEX` or `UDF`. Null breaks only the first.").Required()
	s.String(&c.message, "custom_message", "What to say of a value that breaks the rule.")
	c.low.declare(s, "min", "least")
	c.high.declare(s, "max", "greatest")
	s.Int(&c.exact, "exact_length", "LENGTH: the only length allowed.").Min(0)
	s.Int(&c.least, "min_length", "LENGTH: the least.").Min(0)
	s.Int(&c.top, "max_length", "LENGTH: the greatest.").Min(0)
	s.String(&c.pattern, "pattern", "REGEX: what the whole value must match.")
	s.Bool(&c.caseSensitive, "case_sensitive", "REGEX: whether case matters.").Default("true")
	s.String(&c.function, "function_name", "UDF: `EMAIL`.")
	s.Check(func() {
		c.kind = strings.ToUpper(c.kind)
		c.message = cmp.Or(c.message, c.prepare(s))
	})
}

// prepare readies the rule, and returns what it demands in words.
func (c *check) prepare(s *option.Set) string {
	switch c.kind {
	case notNullRule:
		return "the value must not be null"
	case rangeRule:
		limits := c.low.words("at least ", "more than ")
		return "the value must be " + strings.Join(append(limits, c.high.words("at most ", "less than ")...), " and ")
	case lengthRule:
		if c.exact >= 0 {
			c.least, c.top = c.exact, c.exact
			return fmt.Sprintf("the length must be %d", c.exact)
		}
		if !s.Has("max_length") {
			return fmt.Sprintf("the length must be at least %d", c.least)
		}
		return fmt.Sprintf("the length must be from %d to %d", c.least, c.top)
	case regexRule:
		c.compile(s)
		return "the value must match " + c.pattern
	case udfRule:
		if c.regex = javaregex.MustCompile(email); !strings.EqualFold(c.function, "EMAIL") {
			s.Report("function_name", diag.NotSupported.Errorf("the function %q is not supported, because Culvert runs no Java", c.function).Fix("use EMAIL, or a REGEX rule"))
		}
		return "the value must be an email address"
	}
	kinds := []string{notNullRule, rangeRule, lengthRule, regexRule, udfRule}
	s.Report("rule_type", diag.BadOption.Warnf("this rule tests nothing, because there is no rule type %q", c.kind).
		Fix("use one of %s", strings.Join(kinds, ", ")).Suggest(c.kind, kinds))
	return ""
}

func (c *check) compile(s *option.Set) {
	source := c.pattern
	if !c.caseSensitive {
		source = "(?i)" + source
	}
	var err error
	if !s.Has("pattern") {
		s.Report("rule_type", diag.MissingOption.Errorf("a REGEX rule needs the option \"pattern\""))
	} else if c.regex, err = javaregex.Compile(source); err != nil {
		s.Report("pattern", diag.From(err, diag.BadRegex))
	}
}

func (c *check) holds(a arrow.Array, row int, texts *texter) (bool, error) {
	if table.IsNull(a, row) {
		return c.kind != notNullRule, nil
	}
	switch c.kind {
	case rangeRule:
		text := texts.text(a, row)
		number := text != "NaN" || !texts.of.Kind.Numeric()
		return number && c.low.admits(text, 1) && c.high.admits(text, -1), nil
	case lengthRule:
		n := lengthOf(a, row, texts)
		return n >= c.least && n <= c.top, nil
	case regexRule, udfRule:
		return c.regex.Matches(texts.text(a, row))
	}
	return true, nil
}

// lengthOf counts bytes, items, or else the UTF-16 units of the text.
func lengthOf(a arrow.Array, row int, texts *texter) int {
	switch a := a.(type) {
	case *array.Binary:
		return a.ValueLen(row)
	case array.ListLike:
		from, to := a.ValueOffsets(row)
		return int(to - from)
	}
	n := 0
	for _, c := range texts.text(a, row) {
		n += utf16.RuneLen(c)
	}
	return n
}

// bound is one end of a range.
type bound struct {
	given, inclusive bool
	text             string
	exact            *big.Rat // nil if it is no number
	near             float64
}

func (b *bound) declare(s *option.Set, end, which string) {
	s.Func(end+"_value", "string", "RANGE: the "+which+" value. Numbers compare exactly, and all else as text.", func(v *hocon.Value) error {
		b.given, b.text = true, option.Text(v)
		if near, err := strconv.ParseFloat(b.text, 64); err == nil {
			b.near = near
			b.exact, _ = new(big.Rat).SetString(b.text)
		}
		return nil
	})
	s.Bool(&b.inclusive, end+"_inclusive", "RANGE: whether that value itself is allowed.").Default("true")
}

func (b *bound) words(inclusive, exclusive string) []string {
	switch {
	case !b.given:
		return nil
	case b.inclusive:
		return []string{inclusive + b.text}
	}
	return []string{exclusive + b.text}
}

// admits reports whether a value is on the given side of the bound: 1 above, -1 below.
func (b *bound) admits(text string, side int) bool {
	if !b.given {
		return true
	}
	order := b.compare(text)
	return order == side || order == 0 && b.inclusive
}

func (b *bound) compare(text string) int {
	if b.exact != nil && text != b.text {
		// Rounding keeps order, so only numbers that round alike need all their digits.
		if near, err := strconv.ParseFloat(text, 64); err == nil && (near < b.near || near > b.near) {
			return cmp.Compare(near, b.near)
		} else if err == nil {
			if exact, ok := new(big.Rat).SetString(text); ok {
				return exact.Cmp(b.exact)
			}
		}
	}
	return strings.Compare(text, b.text)
}
