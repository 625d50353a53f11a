package option

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/table"
)

// Scope is the setting in which a block is decoded.
type Scope struct {
	Owner    string // names the block in messages, such as "the LocalFile source"
	Problems *diag.List
	Secret   func(value string) // told each secret value; may be nil
	// Table fills the sink placeholders, such as ${table_name}, in the block's
	// top-level options. It is nil for anything but a sink.
	Table *table.Table
}

// Set holds the options of one block. A configuration may keep the Set it was
// declared on, to report later problems at the right line.
type Set struct {
	options []*Option
	checks  []func()
	silent  []string
	block   *hocon.Value
	scope   Scope
}

// Decode fills the declarers from block, which must be an object, and adds what
// is wrong to the scope's problems. It reports whether there was no error.
func Decode(block *hocon.Value, scope Scope, declarers ...Declarer) bool {
	before := scope.Problems.Errors()
	s := &Set{block: block, scope: scope}
	for _, d := range declarers {
		d.Declare(s)
	}
	sound := true
	for _, o := range s.options {
		sound = s.decode(o) && sound
	}
	s.warnUnknown(block, "")
	if sound {
		for _, check := range s.checks {
			check()
		}
	}
	return sound && scope.Problems.Errors() == before
}

// Check adds a test across options. It runs once all have decoded without error.
func (s *Set) Check(check func()) { s.checks = append(s.checks, check) }

// Unless declares options that may be left out as a whole if the block has the key
// instead. It reports whether they count: they do not if the block has that key and
// gives none of those that lack a default. Nothing is then required or checked of them.
func (s *Set) Unless(instead string, d Declarer) bool {
	options, checks := len(s.options), len(s.checks)
	d.Declare(s)
	given := func(key string) bool { return lookUp(s.block, key) != nil }
	telling := slices.DeleteFunc(slices.Clone(s.options[options:]), func(o *Option) bool { return o.spec.Default != "" })
	present := func(o *Option) bool { return slices.ContainsFunc(o.names(), given) }
	if s.block == nil || !given(instead) || len(telling) == 0 || slices.ContainsFunc(telling, present) {
		return true
	}
	for _, o := range s.options[options:] {
		o.spec.Required = false
	}
	s.checks = s.checks[:checks]
	return false
}

// Silent lets keys with these prefixes pass without a warning.
func (s *Set) Silent(prefixes ...string) { s.silent = append(s.silent, prefixes...) }

// AliasHyphens lets each option declared so far be spelt with hyphens for its underscores.
func (s *Set) AliasHyphens() {
	for _, o := range s.options {
		if strings.Contains(o.spec.Name, "_") {
			o.Alias(strings.ReplaceAll(o.spec.Name, "_", "-"))
		}
	}
}

// Has reports whether the job file gives the option.
func (s *Set) Has(name string) bool { return s.given(name) != nil }

// Written returns the text that the job file gives for the option, before it is decoded.
func (s *Set) Written(name string) string {
	if v := s.given(name); v != nil {
		return v.Text
	}
	return ""
}

// Pos returns the place of the option's value, or of the block if it is absent.
func (s *Set) Pos(name string) diag.Pos {
	if v := s.given(name); v != nil {
		return v.Pos
	}
	return s.block.Pos
}

// Report adds a problem, at the named option unless it has a place of its own.
func (s *Set) Report(name string, problem *diag.Error) {
	if problem.Pos == (diag.Pos{}) {
		problem.Pos = s.Pos(name)
	}
	s.scope.Problems.Add(problem)
}

func (s *Set) given(name string) *hocon.Value {
	for _, o := range s.options {
		if o.spec.Name == name {
			return o.given
		}
	}
	return nil
}

// errReported is returned by a decoder that has listed its own problems.
var errReported = errors.New("already reported")

func (s *Set) decode(o *Option) bool {
	name := o.spec.Name
	for _, key := range o.names() {
		if o.given = lookUp(s.block, key); o.given != nil {
			break
		}
	}
	v := o.given
	switch {
	case v == nil && o.spec.Required:
		s.Report(name, diag.MissingOption.Errorf("%s needs the option %q", s.scope.Owner, name).
			Fix("add %s (%s): %s", name, o.spec.Type, o.spec.Help))
		return false
	case v == nil && o.spec.Default == "":
		return true
	case v == nil:
		v = &hocon.Value{Kind: hocon.String, Text: o.spec.Default, Pos: s.block.Pos}
	case o.spec.Secret && s.scope.Secret != nil:
		s.conceal(v)
	}
	// The keys of a nested block are options, which check their own values.
	if o.spec.Nested == nil && !s.complete(o, v) || v.Kind == hocon.Broken {
		return false
	}
	err := o.decode(fillTable(v, s.scope.Table, o.escape))
	if err != nil && !errors.Is(err, errReported) {
		s.Report(name, problemOf(name, err))
	}
	return err == nil
}

// conceal makes a value secret, and each of its parts if it has any.
func (s *Set) conceal(v *hocon.Value) {
	s.scope.Secret(v.Text)
	for _, item := range v.Items {
		s.conceal(item)
	}
	for _, f := range v.Fields {
		s.conceal(f.Value)
	}
}

func problemOf(name string, err error) *diag.Error {
	inner, ok := errors.AsType[*diag.Error](err)
	if !ok {
		return diag.BadOption.Errorf("%s: %w", name, err)
	}
	return inner.Code.Errorf("%s: %s", name, inner.Message()).At(inner.Pos).Fix("%s", inner.Hint)
}

// complete reports whether v is free of unset variables and earlier errors.
func (s *Set) complete(o *Option, v *hocon.Value) bool {
	ok := v.Kind != hocon.Broken
	for _, ref := range v.Unset {
		own := o.placeholder != nil && o.placeholder(ref.Name)
		if own || s.scope.Table != nil && IsTablePlaceholder(ref.Name) {
			continue
		}
		problem := diag.UnsetVariable.Errorf("the variable %q is not set", ref.Name).At(ref.Pos).
			Fix("pass -i %s=VALUE, or give a default: ${%s:VALUE}", ref.Name, ref.Name)
		switch {
		case o.spec.Secret:
			problem = diag.UnsetVariable.Errorf("%s uses a variable that is not set", o.spec.Name).At(ref.Pos).
				Fix("pass it with -i NAME=VALUE; a value passed that way may itself contain ${...}")
		case IsTablePlaceholder(ref.Name):
			problem.Fix("${%s} is filled only in a sink's top-level options", ref.Name)
		}
		s.scope.Problems.Add(problem)
		ok = false
	}
	for _, item := range v.Items {
		ok = s.complete(o, item) && ok
	}
	for _, f := range v.Fields {
		ok = s.complete(o, f.Value) && ok
	}
	return ok
}

func (o *Option) names() []string { return append([]string{o.spec.Name}, o.spec.Aliases...) }

// lookUp finds a.b.c as that one key, or else as c inside b inside a.
func lookUp(block *hocon.Value, name string) *hocon.Value {
	v := block.Get(name)
	if v == nil || v.Kind == hocon.Null {
		v = block
		for part := range strings.SplitSeq(name, ".") {
			v = v.Get(part)
		}
	}
	if v == nil || v.Kind == hocon.Null {
		return nil
	}
	return v
}

// warnUnknown warns of each key in block that lookUp would never find. The
// block is reached through the keys in prefix.
func (s *Set) warnUnknown(block *hocon.Value, prefix string) {
	var known, offered []string
	for _, o := range s.options {
		known = append(known, o.names()...)
		if !o.spec.Unsupported {
			offered = append(offered, o.spec.Name)
		}
	}
	for _, f := range block.Fields {
		name := prefix + f.Key
		head, rest, dotted := strings.Cut(f.Key, ".")
		starts := func(p string) bool { return strings.HasPrefix(name+".", p) }
		continues := func(k string) bool { return strings.HasPrefix(k, name+".") }
		switch {
		case slices.Contains(known, name) && (prefix == "" || !dotted), slices.ContainsFunc(s.silent, starts):
		case f.Value.Kind == hocon.Object && !dotted && slices.ContainsFunc(known, continues):
			s.warnUnknown(f.Value, name+".")
		case slices.Contains(known, name):
			s.scope.Problems.Add(diag.UnknownOption.Warnf("%q is ignored, because it mixes braces and dots", name).
				At(f.Pos).Fix("write it as the one key %s", name))
		case dotted && s.takesBlock(head):
			s.scope.Problems.Add(diag.UnknownOption.Warnf("%q is ignored, because a dot in a key does not nest", name).
				At(f.Pos).Fix("write %s { %s ... }", head, rest))
		default:
			s.scope.Problems.Add(diag.UnknownOption.Warnf("%s has no option %q", s.scope.Owner, name).
				At(f.Pos).Suggest(name, offered))
		}
	}
}

func (s *Set) takesBlock(name string) bool {
	return slices.ContainsFunc(s.options, func(o *Option) bool {
		return o.spec.Name == name && (o.spec.Type == "object" || o.spec.Type == "map")
	})
}

func (s *Set) nested(v *hocon.Value, name string, d Declarer) error {
	switch v.Kind {
	case hocon.Object:
	case hocon.Broken:
		return errReported
	default:
		return diag.BadOption.Errorf("expected an object, not %s", v.Kind).At(v.Pos).Fix("write { key = value }")
	}
	scope := s.scope
	scope.Owner, scope.Table = fmt.Sprintf("%q", name), nil
	if !Decode(v, scope, d) {
		return errReported
	}
	return nil
}
