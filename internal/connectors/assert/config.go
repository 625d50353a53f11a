package assert

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

type config struct{ rules *rules }

func (c *config) Declare(s *option.Set) {
	option.Object(s, &c.rules, "rules", "What must hold. It needs at least one rule.").Required()
}

type rules struct {
	tableRules
	tableNames []string
	entries    []*entry
}

func (r *rules) Declare(s *option.Set) {
	r.tableRules.Declare(s)
	s.Strings(&r.tableNames, "table-names", "The ids of the tables that have rows: all of them and no other.")
	option.Objects(s, &r.entries, "tables_configs", "Rules for single tables, in place of the row, field and catalog rules beside it.")
	s.Check(func() {
		if r.empty() && len(r.tableNames) == 0 && !slices.ContainsFunc(r.entries, func(e *entry) bool { return !e.empty() }) {
			s.Report("", diag.MissingOption.Errorf("rules holds no rule").Fix("add row_rules, field_rules, table-names or catalog_table_rule"))
		}
		for _, spec := range option.Describe(new(tableRules)) {
			if len(r.entries) > 0 && s.Has(spec.Name) {
				s.Report(spec.Name, diag.IgnoredOption.Warnf("%s has no effect beside tables_configs", spec.Name).Fix("move it into each entry"))
			}
		}
	})
}

// of returns the rules for a table id.
func (r *rules) of(id string) []*tableRules {
	if len(r.entries) == 0 {
		return []*tableRules{&r.tableRules}
	}
	var found []*tableRules
	for _, e := range r.entries {
		if e.path == id {
			found = append(found, &e.tableRules)
		}
	}
	return found
}

type entry struct {
	tableRules
	path string
}

func (e *entry) Declare(s *option.Set) {
	s.String(&e.path, "table_path", "The table's exact id.").Required()
	e.tableRules.Declare(s)
}

type tableRules struct {
	set     *option.Set
	rows    []*rowRule
	fields  []*fieldRule
	catalog *catalogRule
}

func (r *tableRules) Declare(s *option.Set) {
	r.set = s
	option.Objects(s, &r.rows, "row_rules", "Bounds on the number of rows in each table.")
	option.Objects(s, &r.fields, "field_rules", "What the values of a column must be.")
	option.Object(s, &r.catalog, "catalog_table_rule", "What each table's schema must be.")
}

func (r *tableRules) empty() bool { return len(r.rows) == 0 && len(r.fields) == 0 && r.catalog == nil }

type fieldRule struct {
	set    *option.Set
	name   string
	typ    table.Type
	values []*valueRule
}

func (f *fieldRule) Declare(s *option.Set) {
	f.set = s
	s.String(&f.name, "field_name", "The column's name.").Required()
	schema.Type(s, &f.typ, "field_type", "The type of every value that is not null.")
	option.Objects(s, &f.values, "field_value", "Rules that every value must keep.")
}

type ruleKind string

const (
	notNull   ruleKind = "NOT_NULL"
	isNull    ruleKind = "NULL"
	minValue  ruleKind = "MIN"
	maxValue  ruleKind = "MAX"
	minLength ruleKind = "MIN_LENGTH"
	maxLength ruleKind = "MAX_LENGTH"
	minRow    ruleKind = "MIN_ROW"
	maxRow    ruleKind = "MAX_ROW"
)

func (k ruleKind) countsRows() bool { return k == minRow || k == maxRow }

func (k ruleKind) bounded() bool { return k != "" && k != notNull && k != isNull }

// rule is a rule_type with its rule_value.
type rule struct {
	set   *option.Set
	kind  ruleKind
	given *hocon.Value
	bound *big.Rat
}

func (r *rule) declare(s *option.Set, help string) *option.Option {
	r.set = s
	kind := option.Enum(s, &r.kind, "rule_type", help, notNull, isNull, minValue, maxValue, minLength, maxLength, minRow, maxRow)
	s.Value(&r.given, "rule_value", "number", "The bound, which is inclusive.")
	s.Check(func() {
		switch {
		case !r.kind.bounded():
		case r.given == nil:
			s.Report("rule_type", diag.MissingOption.Errorf("%s needs a rule_value", r.kind).Fix("add rule_value = NUMBER"))
		default:
			if r.bound = exactly(r.given.Text); r.bound == nil {
				s.Report("rule_value", diag.BadOption.Errorf("rule_value: %.80s is not a number", r.given.JSON()).Fix("write a number such as 5 or 0.25"))
			}
		}
	})
	return kind
}

// exactly reads a number that is within the range of a double, or returns nil.
func exactly(text string) *big.Rat {
	text = strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(text, 64); err != nil {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func (r *rule) String() string {
	if r.kind.bounded() {
		return string(r.kind) + " " + strings.TrimSpace(r.given.Text)
	}
	return string(r.kind)
}

type rowRule struct{ rule }

func (r *rowRule) Declare(s *option.Set) {
	r.declare(s, "`MIN_ROW` or `MAX_ROW`. The others have no effect here.").Required()
	s.Check(func() {
		if !r.kind.countsRows() {
			s.Report("rule_type", diag.IgnoredOption.Warnf("%s has no effect under row_rules", r.kind).Fix("use MIN_ROW or MAX_ROW, or move it to field_rules"))
		}
	})
}

type valueRule struct {
	rule
	equals *hocon.Value
}

func (r *valueRule) Declare(s *option.Set) {
	r.declare(s, "What to check. `MIN_ROW` and `MAX_ROW` have no effect here.")
	s.Value(&r.equals, "equals_to", "any", "The one value that is allowed besides null.")
	s.Check(func() {
		switch {
		case r.kind.countsRows():
			s.Report("rule_type", diag.IgnoredOption.Warnf("%s has no effect under field_value", r.kind).Fix("move it to row_rules"))
		case r.kind == "" && r.equals == nil:
			s.Report("rule_type", diag.IgnoredOption.Warnf("the rule checks nothing").Fix(`add rule_type or equals_to; to ask for null, write rule_type = "NULL"`))
		}
	})
}
