package transform

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// RuleOf is satisfied by a pointer to R, if that is a [Rule].
type RuleOf[R any] interface {
	*R
	Rule
}

// Plugin makes a transform of the rule R, with the options that choose a rule for each
// table of a stream. Declare is called on a zero R.
func Plugin[R any, P RuleOf[R]](info connector.Info) connector.TransformPlugin {
	return connector.TransformPlugin{Info: info, New: func() connector.TransformConfig { return &config[R, P]{} }}
}

type matchMode string

const (
	firstMatch matchMode = "FIRST_MATCH"
	allMatch   matchMode = "ALL_MATCH"
)

type config[R any, P RuleOf[R]] struct {
	general    R
	hasGeneral bool
	match      *javaregex.Regexp
	entries    []*entry[R, P]
	mode       matchMode
	options    *option.Set
}

// entry is a rule for one table. It inherits nothing from the general one.
type entry[R any, P RuleOf[R]] struct {
	path    string
	rule    R
	options *option.Set
}

func (e *entry[R, P]) Declare(s *option.Set) {
	e.options = s
	s.String(&e.path, "table_path", "The whole id of the table, such as `shop.users`.")
	P(&e.rule).Declare(s)
}

func (c *config[R, P]) Declare(s *option.Set) {
	c.options = s
	c.hasGeneral = s.Unless("table_transform", P(&c.general))
	declareRegex(s, &c.match, "table_match_regex", "The options above apply to the tables whose whole id matches. Others pass unchanged.").Default(".*")
	option.Objects(s, &c.entries, "table_transform", "Options for single tables, in place of those above. An entry inherits nothing.")
	option.Enum(s, &c.mode, "rule_match_mode", "Lets several entries name one table: the first applies, or all in turn.", firstMatch, allMatch)
	s.Check(func() {
		for i, e := range c.entries {
			if c.mode == "" && e.path != "" && slices.ContainsFunc(c.entries[:i], func(o *entry[R, P]) bool { return o.path == e.path }) {
				e.options.Report("table_path", diag.BadOption.Errorf("table_transform names the table %s twice", e.path).
					Fix("keep one entry, or set rule_match_mode"))
			}
		}
	})
}

func declareRegex(s *option.Set, into **javaregex.Regexp, name, help string) *option.Option {
	return s.Func(name, "regex", help, func(v *hocon.Value) (err error) {
		*into, err = javaregex.Compile(option.Text(v))
		return err
	})
}

func (c *config[R, P]) Plan(input []*table.Table) (connector.Transform, error) {
	ids := make([]string, len(input))
	rules := make([][]Rule, len(input))
	for i, t := range input {
		ids[i] = t.ID.String()
		var err error
		if rules[i], err = c.rulesFor(ids[i]); err != nil {
			return nil, err
		}
	}
	for _, e := range c.entries {
		if !slices.Contains(ids, e.path) {
			e.options.Report("table_path", diag.BadOption.Warnf("this entry is ignored, because no input table is called %q", e.path).
				Fix("the tables are %q", ids).Suggest(e.path, ids))
		}
	}
	if len(input) > 0 && len(c.entries) == 0 && !slices.ContainsFunc(rules, func(r []Rule) bool { return r != nil }) {
		c.options.Report("table_match_regex", diag.BadOption.Warnf("table_match_regex matches no table, so the transform does nothing").
			Fix("it must match the whole of one of %q", ids))
	}
	planned, err := plan(input, rules)
	if err == nil && len(input) > 0 && len(planned.Tables()) == 0 {
		c.options.Report("", diag.BadOption.Warnf("the transform drops every table").Fix("the tables are %q", ids))
	}
	return planned, err
}

// rulesFor returns the rules that a table passes through in turn.
func (c *config[R, P]) rulesFor(id string) ([]Rule, error) {
	var rules []Rule
	for _, e := range c.entries {
		if e.path == id && (rules == nil || c.mode == allMatch) {
			rules = append(rules, P(&e.rule))
		}
	}
	if rules != nil || !c.hasGeneral {
		return rules, nil
	}
	if matches, err := c.match.Matches(id); err != nil || !matches {
		return nil, err
	}
	return []Rule{P(&c.general)}, nil
}
