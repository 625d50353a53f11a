package option

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// Func declares an option that decode reads. Its error is reported after the
// option's name; a [*diag.Error] keeps its code, place and fix.
func (s *Set) Func(name, typ, help string, decode func(*hocon.Value) error) *Option {
	o := &Option{spec: Spec{Name: name, Type: typ, Help: help}, decode: decode}
	s.options = append(s.options, o)
	return o
}

// bind declares an option whose value, once converted, is stored in into.
func bind[T any](s *Set, into *T, name, typ, help string, convert func(*Option, *hocon.Value) (T, error)) *Option {
	var o *Option
	o = s.Func(name, typ, help, func(v *hocon.Value) (err error) {
		*into, err = convert(o, v)
		return err
	})
	return o
}

// Value declares an option that is kept as written. It stays nil if absent.
func (s *Set) Value(into **hocon.Value, name, typ, help string) *Option {
	return bind(s, into, name, typ, help, func(_ *Option, v *hocon.Value) (*hocon.Value, error) { return v, nil })
}

// String declares a text option. An object or a list arrives as compact JSON.
func (s *Set) String(into *string, name, help string) *Option {
	return bind(s, into, name, "string", help, func(_ *Option, v *hocon.Value) (string, error) { return Text(v), nil })
}

// Text returns a scalar's text, or else compact JSON.
func Text(v *hocon.Value) string {
	if v.Scalar() {
		return v.Text
	}
	return v.JSON()
}

// Bool declares an option that is true or false, in any case.
func (s *Set) Bool(into *bool, name, help string) *Option {
	return bind(s, into, name, "boolean", help, func(_ *Option, v *hocon.Value) (bool, error) {
		if is := strings.EqualFold(v.Text, "true"); is || strings.EqualFold(v.Text, "false") {
			return is, nil
		}
		return false, diag.BadOption.Errorf("%s is not a boolean", show(v)).Fix("write true or false")
	})
}

// Int declares a 32-bit integer option.
func (s *Set) Int(into *int, name, help string) *Option {
	return bind(s, into, name, "int", help, func(o *Option, v *hocon.Value) (int, error) {
		n, err := o.integer(v, math.MinInt32, math.MaxInt32)
		return int(n), err
	})
}

// Int64 declares a 64-bit integer option.
func (s *Set) Int64(into *int64, name, help string) *Option {
	return bind(s, into, name, "long", help, func(o *Option, v *hocon.Value) (int64, error) {
		return o.integer(v, math.MinInt64, math.MaxInt64)
	})
}

// Duration declares an option that counts whole units of time. More than a
// century, which is how jobs write "never", counts as a century.
func (s *Set) Duration(into *time.Duration, unit time.Duration, name, help string) *Option {
	const century = 100 * 365 * 24 * time.Hour
	typ := map[time.Duration]string{time.Millisecond: "milliseconds", time.Second: "seconds"}[unit]
	return bind(s, into, name, typ, help, func(o *Option, v *hocon.Value) (time.Duration, error) {
		n, err := o.integer(v, math.MinInt32, math.MaxInt64)
		if problem, ok := errors.AsType[*diag.Error](err); ok && problem.Hint == "" {
			problem.Fix("write a number of %s, with no unit", typ)
		}
		return min(time.Duration(n), century/unit) * unit, err
	})
}

// Float declares a floating-point option.
func (s *Set) Float(into *float64, name, help string) *Option {
	return bind(s, into, name, "double", help, func(o *Option, v *hocon.Value) (float64, error) {
		f, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64)
		if err != nil || math.IsNaN(f) {
			return 0, diag.BadOption.Errorf("%s is not a number", show(v))
		}
		return f, o.inRange(f, v)
	})
}

func (o *Option) integer(v *hocon.Value, least, most int64) (int64, error) {
	// A float of ample precision, so that 1e6 and 5.0 pass and no digit is lost.
	f, _, err := big.ParseFloat(strings.TrimSpace(v.Text), 10, 256, big.ToNearestEven)
	if err != nil || !f.IsInt() {
		return 0, diag.BadOption.Errorf("%s is not a whole number", show(v))
	}
	n, accuracy := f.Int64()
	if accuracy != big.Exact || n < least || n > most {
		return 0, diag.BadOption.Errorf("%s is out of range", show(v)).Fix("use a number from %d to %d", least, most)
	}
	return n, o.inRange(float64(n), v)
}

func (o *Option) inRange(n float64, v *hocon.Value) error {
	switch {
	case o.min != nil && n < *o.min:
		return diag.BadOption.Errorf("%s is too small", v.Text).Fix("use at least %s", strconv.FormatFloat(*o.min, 'f', -1, 64))
	case o.max != nil && n > *o.max:
		return diag.BadOption.Errorf("%s is too large", v.Text).Fix("use at most %s", strconv.FormatFloat(*o.max, 'f', -1, 64))
	}
	return nil
}

// Enum declares an option that is one of choices, in any case.
func Enum[T ~string](s *Set, into *T, name, help string, choices ...T) *Option {
	o := bind(s, into, name, "enum", help, func(o *Option, v *hocon.Value) (T, error) {
		for _, c := range choices {
			if strings.EqualFold(string(c), v.Text) {
				return c, nil
			}
		}
		return "", diag.BadOption.Errorf("%s is not one of its choices", show(v)).
			Fix("use one of %s", strings.Join(o.spec.Choices, ", ")).Suggest(v.Text, o.spec.Choices)
	})
	for _, c := range choices {
		o.spec.Choices = append(o.spec.Choices, string(c))
	}
	return o
}

// Later names choices of an [Enum] that SeaTunnel has and Culvert lacks, so
// that they are refused as such and not as misspellings.
func (o *Option) Later(choices ...string) *Option {
	decode := o.decode
	o.decode = func(v *hocon.Value) error {
		if among(v.Text, choices) {
			return diag.NotSupported.Errorf("%s is not supported yet", show(v)).
				Fix("use one of %s", strings.Join(o.spec.Choices, ", "))
		}
		return decode(v)
	}
	return o
}

// Strings declares a list of text. It also takes a JSON array in a string, or
// text that is split at commas.
func (s *Set) Strings(into *[]string, name, help string) *Option {
	return bind(s, into, name, "list", help, func(_ *Option, v *hocon.Value) ([]string, error) {
		items, err := Items(v)
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = Text(item)
		}
		return texts, err
	})
}

// Items returns the items of a list in any of the spellings that [Set.Strings] takes.
func Items(v *hocon.Value) ([]*hocon.Value, error) {
	switch v = unpack(v, hocon.List); {
	case v.Kind == hocon.List:
		return v.Items, nil
	case !v.Scalar():
		return nil, diag.BadOption.Errorf("expected a list, not %s", v.Kind).Fix("put it in [ ]")
	case strings.TrimSpace(v.Text) == "":
		return nil, nil
	}
	var items []*hocon.Value
	for part := range strings.SplitSeq(v.Text, ",") {
		items = append(items, &hocon.Value{Kind: hocon.String, Text: strings.TrimSpace(part), Pos: v.Pos})
	}
	return items, nil
}

// Entry is one key of a map option.
type Entry struct {
	Key   string
	Value string
}

// Map declares a map of text that keeps the order written. A dotted key is one key.
func (s *Set) Map(into *[]Entry, name, help string) *Option {
	return bind(s, into, name, "map", help, func(_ *Option, v *hocon.Value) ([]Entry, error) {
		if v = unpack(v, hocon.Object); v.Kind != hocon.Object {
			return nil, diag.BadOption.Errorf("expected an object, not %s", v.Kind).Fix("write { key = value }")
		}
		entries := make([]Entry, len(v.Fields))
		for i, f := range v.Fields {
			entries[i] = Entry{Key: f.Key, Value: Text(f.Value)}
		}
		return entries, nil
	})
}

// unpack returns the value that a string holds as JSON, if it is of that kind,
// and otherwise v.
func unpack(v *hocon.Value, kind hocon.Kind) *hocon.Value {
	if v.Kind == hocon.String {
		if inner, err := hocon.ParseJSON(v.Text, v.Pos); err == nil && inner.Kind == kind {
			return inner
		}
	}
	return v
}

type declarerOf[T any] interface {
	*T
	Declarer
}

// Object declares a block with options of its own. It stays nil if absent.
func Object[T any, P declarerOf[T]](s *Set, into **T, name, help string) *Option {
	o := bind(s, into, name, "object", help, func(_ *Option, v *hocon.Value) (*T, error) {
		block := new(T)
		return block, s.nested(unpack(v, hocon.Object), name, P(block))
	})
	o.spec.Nested = func() Declarer { return P(new(T)) }
	return o
}

// Objects declares a list of blocks with options of their own.
func Objects[T any, P declarerOf[T]](s *Set, into *[]*T, name, help string) *Option {
	o := bind(s, into, name, "list of objects", help, func(_ *Option, v *hocon.Value) ([]*T, error) {
		if v = unpack(v, hocon.List); v.Kind != hocon.List {
			return nil, diag.BadOption.Errorf("expected a list of objects, not %s", v.Kind).Fix("write [{ ... }, { ... }]")
		}
		var failure error
		blocks := make([]*T, len(v.Items))
		for i, item := range v.Items {
			blocks[i] = new(T)
			if err := s.nested(item, name, P(blocks[i])); err != nil {
				if failure = errReported; !errors.Is(err, errReported) {
					s.Report(name, problemOf(name, err))
				}
			}
		}
		return blocks, failure
	})
	o.spec.Nested = func() Declarer { return P(new(T)) }
	return o
}

// Harmless declares a SeaTunnel option that is accepted and has no effect.
// The reference gives why.
func (s *Set) Harmless(name, why string) *Option {
	o := s.Func(name, "ignored", why, func(*hocon.Value) error { return nil })
	return o.Placeholders(func(string) bool { return true })
}

// Unsupported declares a SeaTunnel option that would change the result and that
// Culvert lacks. It is refused unless it has one of the values that turn it off.
func (s *Set) Unsupported(name string, off ...string) *Option {
	o := s.Func(name, "", "", func(v *hocon.Value) error {
		if among(Text(v), off) {
			return nil
		}
		return diag.NotSupported.Errorf("this option is not supported yet").Fix("remove it if the job can do without")
	})
	o.spec.Unsupported, o.spec.Choices = true, off
	return o
}

func among(text string, choices []string) bool {
	return slices.ContainsFunc(choices, func(c string) bool { return strings.EqualFold(c, text) })
}

func show(v *hocon.Value) string {
	if !v.Scalar() {
		return v.Kind.String()
	}
	return fmt.Sprintf("%.80q", v.Text)
}
