package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// function declares a SQL function. Checking and the reference both come from it.
type function struct {
	names string // with its aliases, separated by spaces
	// params lists each parameter as "name class". A ? after it makes it optional, and
	// three dots let it repeat, or be absent. The classes are those of [classes].
	params string
	result string
	help   string
	// nulls is set if build deals with null arguments. Otherwise a null fails the row
	// if it is a required argument after a first one that is not null.
	nulls bool
	build func(c call) *Expr
}

// chapter is a part of the reference.
type chapter struct {
	title     string
	functions []function
}

func chapters() []chapter {
	return []chapter{
		{"Strings", slices.Concat(stringFunctions(), searchFunctions())},
		{"Encodings, hashes and ciphers", slices.Concat(encodingFunctions(), cipherFunctions())},
		{"Numbers", numberFunctions()},
		{"Dates and times", slices.Concat(calendarFunctions(), dateFunctions(), patternFunctions())},
		{"Nulls and choices", choiceFunctions()},
		{"Arrays, maps and vectors", slices.Concat(collectionFunctions(), vectorFunctions())},
	}
}

var functionsByName = sync.OnceValue(func() map[string]*function {
	byName := map[string]*function{}
	for _, chapter := range chapters() {
		for _, fn := range chapter.functions {
			for name := range strings.FieldsSeq(fn.names) {
				byName[name] = &fn
			}
		}
	}
	return byName
})

// Functions returns the name of every function, sorted.
func Functions() []string { return slices.Sorted(maps.Keys(functionsByName())) }

// classes are the sets of types that parameters take. NULL is in all of them.
var classes = map[string]func(t table.Type) bool{
	"any":       func(table.Type) bool { return true },
	"string":    oneOf(table.String),
	"binary":    oneOf(table.String, table.Bytes),
	"boolean":   oneOf(table.Boolean),
	"number":    func(t table.Type) bool { return t.Kind.Numeric() },
	"integer":   func(t table.Type) bool { return t.Kind.Numeric() }, // a fraction fails its row
	"date":      oneOf(table.Date, table.Timestamp, table.TimestampTZ),
	"time":      oneOf(table.Time, table.Timestamp, table.TimestampTZ),
	"timestamp": oneOf(table.Timestamp, table.TimestampTZ),
	"temporal":  func(t table.Type) bool { return isTemporal(t.Kind) },
	"array":     oneOf(table.Array),
	"vector":    func(t table.Type) bool { return t.Kind == table.Array && t.Elem.Kind.Numeric() },
}

func oneOf(kinds ...table.Kind) func(table.Type) bool {
	return func(t table.Type) bool { return slices.Contains(kinds, t.Kind) }
}

type parameter struct {
	name, class       string
	optional, repeats bool
}

func (fn *function) parameters() (all []parameter) {
	for text := range strings.SplitSeq(fn.params, ", ") {
		if name, class, ok := strings.Cut(text, " "); ok {
			bare := strings.TrimRight(class, "?.")
			all = append(all, parameter{name, bare, bare != class, strings.HasSuffix(class, "...")})
		}
	}
	return all
}

// signature spells a call of the function by one of its names.
func (fn *function) signature(name string) string {
	var parts []string
	for _, p := range fn.parameters() {
		switch text := p.name + " " + p.class; {
		case p.repeats:
			parts = append(parts, "["+text+", ...]")
		case p.optional:
			parts = append(parts, "["+text+"]")
		default:
			parts = append(parts, text)
		}
	}
	return name + "(" + strings.Join(parts, ", ") + ")"
}

// Reference returns the tables of all functions, in Markdown.
func Reference() string {
	var page strings.Builder
	for _, chapter := range chapters() {
		fmt.Fprintf(&page, "\n### %s\n\n| Function | Result | Meaning |\n|---|---|---|\n", chapter.title)
		for _, fn := range chapter.functions {
			names, help := strings.Fields(fn.names), fn.help
			if len(names) > 1 {
				help += " Also `" + strings.Join(names[1:], "`, `") + "`."
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", fn.signature(names[0]), fn.result, help)
		}
	}
	return page.String()
}

// call is a use of a function, with arguments that fit its parameters.
type call struct {
	*site
	args []*Expr
}

func (s *site) call(n *syntax.Call) *Expr {
	name := strings.ToUpper(n.Name)
	fn := functionsByName()[name]
	if fn == nil {
		syntax.Refuse(n.Offset(), mismatch("there is no function %s", n.Name).
			Fix("`culvert plugins Sql` lists the functions").Suggest(name, Functions()))
	}
	c, params := call{s, s.bindAll(n.Args)}, fn.parameters()
	c.check(fn.signature(name), params)
	var failures []node[bool]
	var reasons []error
	for i := 1; !fn.nulls && i < len(params) && !params[i].optional; i++ {
		if c.args[i].constant && !isNullConstant(c.args[i]) {
			continue
		}
		if failures == nil {
			c.args[0] = once(c.args[0])
		}
		c.args[i] = once(c.args[i])
		failures = append(failures, map2(c.args[0].code.isNull(), c.args[i].code.isNull(), func(_ *Frame, first, this bool) bool { return !first && this }))
		reasons = append(reasons, &advice{"the argument " + params[i].name + " is null", "give it a default with COALESCE"})
	}
	e := fn.build(c)
	out := typed(e.Type, e.code)
	if out.text, out.uncut = e.text, e.uncut; failures != nil {
		failing := make([]code, len(reasons))
		for i, reason := range reasons {
			failing[i] = e.code.failing(s, reason)
		}
		out.code = e.code.unless(failures, failing)
	}
	return out
}

func isNullConstant(e *Expr) bool {
	null, _ := e.code.isNull().value()
	return null.at(0)
}

func (c call) check(signature string, params []parameter) {
	usage := func(problem *diag.Error) *diag.Error { return problem.Fix("it is called as %s", signature) }
	if n := len(c.args); n < len(params) && !params[n].optional {
		syntax.Refuse(c.node.Offset(), usage(mismatch("the argument %s is missing", params[n].name)))
	}
	for i, arg := range c.args {
		if i >= len(params) && (params == nil || !params[len(params)-1].repeats) {
			syntax.Refuse(arg.at, usage(mismatch("this argument is one too many")))
		}
		if p := params[min(i, len(params)-1)]; arg.Type.Kind != table.Null && !classes[p.class](arg.Type) {
			syntax.Refuse(arg.at, mismatch("the argument %s cannot be of type %s", p.name, arg.Type).
				Fix("it is called as %s; CAST converts a value", signature))
		}
	}
}

// arg returns an argument, or NULL for an optional one that is absent.
func (c call) arg(i int) *Expr {
	if i < len(c.args) {
		return c.args[i]
	}
	e := plain(table.Null, nullOf[string]())
	e.at, e.constant = c.node.Offset(), true
	return e
}

func (c call) kind(i int) table.Kind { return c.arg(i).Type.Kind }

func (c call) string(i int) node[string] { return as[string](c.arg(i)) }

func (c call) float(i int) node[float64] { return floats(c.arg(i)) }

func (c call) moment(i int) node[moment] { return as[moment](c.arg(i)) }

func (c call) integer(i int) node[int64] {
	return simplified(c.arg(i), c.toInteger(c.arg(i), table.BigInt))
}

// jointly stands for several arguments that are prepared together. Errors point at the first.
func (c call) jointly(args ...int) *Expr {
	return &Expr{at: c.arg(args[0]).at, constant: !slices.ContainsFunc(args, func(i int) bool { return !c.arg(i).constant })}
}

// prepared turns the values of an argument into what a function works with, such as a
// compiled pattern. A constant is prepared, or refused, while the query is checked.
func prepared[K comparable, P any](s *site, values node[K], arg *Expr, prepare func(K) (P, error)) node[P] {
	if arg.constant {
		if v, ok := values.value(); ok && v.null(0) {
			return nullOf[P]()
		} else if ok {
			p, err := prepare(v.at(0))
			if err != nil {
				syntax.Refuse(arg.at, mismatch("%s", err).Fix("%s", fixOf(err)))
			}
			return constant(p)
		}
	}
	s.fallible = true
	return func(f *Frame, rows []int32) vector[P] {
		const mostCached = 256
		cache := map[K]P{}
		return attempt(s, values, func(_ *Frame, key K) (p P, err error) {
			p, cached := cache[key]
			if !cached {
				if p, err = prepare(key); err == nil && len(cache) < mostCached {
					cache[key] = p
				}
			}
			return p, err
		})(f, rows)
	}
}

// fixOf returns the fix that an error carries, if any.
func fixOf(err error) string {
	if advised, ok := errors.AsType[*advice](err); ok {
		return advised.fix
	}
	return diag.From(err, nil).Hint
}

// named prepares an argument that is one of some names, in any case.
func named[T any](c call, i int, what, byDefault string, choices map[string]T) node[T] {
	names := slices.Sorted(maps.Keys(choices))
	return prepared(c.site, orElse(c.string(i), byDefault), c.arg(i), func(name string) (T, error) {
		choice, ok := choices[strings.ToUpper(name)]
		if !ok {
			return choice, &advice{fmt.Sprintf("there is no %s %s", what, quote(name)), "write one of " + strings.Join(names, ", ")}
		}
		return choice, nil
	})
}

// The functions below make the build of a function from its code for one value.

func ofString[R any](result table.Kind, fn func(*Frame, string) R) func(call) *Expr {
	return func(c call) *Expr { return plain(result, map1(c.string(0), fn)) }
}

func tryOfString[R any](result table.Kind, fn func(*Frame, string) (R, error)) func(call) *Expr {
	return func(c call) *Expr { return plain(result, try1(c.site, c.string(0), fn)) }
}
