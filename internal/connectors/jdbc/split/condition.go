package split

import (
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Value is a cell as [dialect.Rows.Values] gives it. It survives JSON even if it
// is not UTF-8.
type Value string

// MarshalText implements [encoding.TextMarshaler].
func (v Value) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(v))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Value) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*v = Value(plain)
	return err
}

type statement struct {
	syntax dialect.Syntax
	sql    strings.Builder
	params []dialect.Param
}

// Condition is a test of a row. Every row passes a nil one.
type Condition func(*statement)

// Literal is a condition in the database's own words.
func Literal(sql string) Condition {
	return func(s *statement) { s.sql.WriteString("(" + sql + ")") }
}

// Test is a column followed by SQL, such as "IS NULL".
func Test(c table.Column, sql string) Condition {
	return func(s *statement) { s.sql.WriteString(s.syntax.Quote(c.Name) + " " + sql) }
}

// Compare compares a column with a value of its own type, by an operator such as "<=".
func Compare(c table.Column, operator string, v Value) Condition {
	return func(s *statement) {
		s.params = append(s.params, dialect.Param{Text: string(v), Of: &c})
		Test(c, operator+" "+s.syntax.Bound(len(s.params), c))(s)
	}
}

// All is met by the rows that meet every condition.
func All(conditions ...Condition) Condition {
	return join(" AND ", slices.DeleteFunc(slices.Clone(conditions), func(c Condition) bool { return c == nil }))
}

// OrNull is met by the rows that meet a condition, and by those in which c is null.
func OrNull(condition Condition, c table.Column) Condition {
	if condition == nil {
		return nil
	}
	return either(condition, Test(c, "IS NULL"))
}

func either(a, b Condition) Condition { return join(" OR ", []Condition{a, b}) }

func join(word string, conditions []Condition) Condition {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return func(s *statement) {
		before := "("
		for _, c := range conditions {
			s.sql.WriteString(before)
			c(s)
			before = word
		}
		s.sql.WriteString(")")
	}
}

// Range holds the rows whose key is above After and at most UpTo. It is open where
// a bound is nil, so the zero value holds all rows. Its JSON is stored.
type Range struct {
	Key   []string `json:"key,omitempty"`
	After []Value  `json:"after,omitempty"`
	UpTo  []Value  `json:"up_to,omitempty"`
}

// In returns those of the rows that are in a range.
func (r Relation) In(part Range) (Relation, error) {
	key, err := r.keyOf(part)
	switch {
	case err != nil:
		return r, err
	case part.After == nil && part.UpTo == nil:
		return r, nil
	case part.After == nil:
		return r.And(OrNull(upTo(key, part.UpTo), key[0])), nil
	case part.UpTo == nil:
		return r.And(after(key, part.After)), nil
	}
	// With equal leading columns stated as such, an index serves the next one too.
	n := 0
	for n < len(key)-1 && part.After[n] == part.UpTo[n] {
		n++
	}
	return r.And(All(equal(key[:n], part.After), after(key[n:], part.After[n:]), upTo(key[n:], part.UpTo[n:]))), nil
}

// keyOf returns the columns of a range that may have been stored.
func (r Relation) keyOf(part Range) ([]table.Column, error) {
	key, ok := r.columns(part.Key)
	fits := func(bound []Value) bool { return bound == nil || len(bound) == len(key) && len(key) > 0 }
	if !ok || !fits(part.After) || !fits(part.UpTo) {
		return nil, misfit()
	}
	return key, nil
}

func misfit() error {
	return diag.StateDamaged.Errorf("a stored range does not fit the table's columns")
}

func equal(key []table.Column, to []Value) Condition {
	conditions := make([]Condition, len(key))
	for i, c := range key {
		conditions[i] = Compare(c, "=", to[i])
	}
	return All(conditions...)
}

// after and upTo spell out what comparing two rows means, since MySQL would use no
// index for that. The leading test is implied, and lets the others use theirs.
func after(key []table.Column, bound []Value) Condition {
	c, v := key[0], bound[0]
	if len(key) == 1 {
		return Compare(c, ">", v)
	}
	return All(Compare(c, ">=", v), either(Compare(c, ">", v), All(Compare(c, "=", v), after(key[1:], bound[1:]))))
}

func upTo(key []table.Column, bound []Value) Condition {
	c, v := key[0], bound[0]
	if len(key) == 1 {
		return Compare(c, "<=", v)
	}
	rest := OrNull(upTo(key[1:], bound[1:]), key[1])
	return All(Compare(c, "<=", v), either(Compare(c, "<", v), All(Compare(c, "=", v), rest)))
}
