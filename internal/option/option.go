// Package option declares options once. Decoding, checking, redaction and the
// reference pages all come from that declaration:
//
//	func (c *config) Declare(s *option.Set) {
//		s.String(&c.path, "path", "The file to read.").Required()
//		s.Int(&c.skip, "skip", "Lines to drop from the top.").Default("0").Min(0)
//	}
package option

import (
	"github.com/culvert-sync/culvert/internal/hocon"
)

// Declarer is a configuration that binds its fields to options.
type Declarer interface {
	Declare(s *Set)
}

// Spec describes an option to people.
type Spec struct {
	Name     string
	Aliases  []string
	Type     string
	Help     string
	Default  string
	Choices  []string
	Required bool
	Secret   bool
	// Unsupported is set for a SeaTunnel option that is refused.
	Unsupported bool
	// Nested declares the keys of an object, or of each object in a list.
	Nested func() Declarer
}

// Option is one declared option. Its methods refine it and return it.
type Option struct {
	spec        Spec
	decode      func(*hocon.Value) error
	min, max    *float64
	placeholder func(name string) bool
	escape      func(string) string
	given       *hocon.Value
}

// Required makes the option's absence an error.
func (o *Option) Required() *Option {
	o.spec.Required = true
	return o
}

// Default gives the value of an absent option, as a job file would spell it.
func (o *Option) Default(text string) *Option {
	o.spec.Default = text
	return o
}

// Alias adds other names that the option is known by. The main name wins.
func (o *Option) Alias(names ...string) *Option {
	o.spec.Aliases = append(o.spec.Aliases, names...)
	return o
}

// Secret keeps the option's value out of logs and errors.
func (o *Option) Secret() *Option {
	o.spec.Secret = true
	return o
}

// Min sets the least value of a number.
func (o *Option) Min(n float64) *Option {
	o.min = &n
	return o
}

// Max sets the greatest value of a number.
func (o *Option) Max(n float64) *Option {
	o.max = &n
	return o
}

// Placeholders says which ${name} references the plugin fills itself. Any other
// that no variable has filled is an error.
func (o *Option) Placeholders(own func(name string) bool) *Option {
	o.placeholder = own
	return o
}

// Escape is applied to what a table placeholder puts into the option, so that a
// table's name stays text in, say, a path.
func (o *Option) Escape(escape func(string) string) *Option {
	o.escape = escape
	return o
}

// Describe returns the options that the declarers declare, in order.
func Describe(declarers ...Declarer) []Spec {
	s := &Set{}
	for _, d := range declarers {
		d.Declare(s)
	}
	specs := make([]Spec, len(s.options))
	for i, o := range s.options {
		specs[i] = o.spec
	}
	return specs
}
