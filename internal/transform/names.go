package transform

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

type letterCase string

const (
	upperCase letterCase = "UPPER"
	lowerCase letterCase = "LOWER"
)

func (c letterCase) convert(text string) string {
	switch c {
	case upperCase:
		return cases.Upper(language.Und).String(text)
	case lowerCase:
		return cases.Lower(language.Und).String(text)
	}
	return text
}

// naming is what FieldRename and TableRename share.
type naming struct {
	letters        letterCase
	replacements   []*replacement
	prefix, suffix string
	options        *option.Set
}

func (n *naming) Declare(s *option.Set) {
	n.options = s
	option.Enum(s, &n.letters, "convert_case", "The case to give the names.", upperCase, lowerCase)
	option.Objects(s, &n.replacements, "replacements_with_regex", "Parts to replace. Only the last entry that matches the original name applies.")
	s.String(&n.prefix, "prefix", "Text to put before each name.")
	s.String(&n.suffix, "suffix", "Text to put after each name.")
}

type replacement struct {
	from, to string
	isRegex  bool
	pattern  *javaregex.Regexp
}

func (r *replacement) Declare(s *option.Set) {
	s.String(&r.from, "replace_from", "What to look for.").Required()
	s.String(&r.to, "replace_to", "Plain text to put at each match.").Required()
	s.Bool(&r.isRegex, "is_regex", "If false, `replace_from` must be the whole name.").Default("true")
	s.Check(func() {
		if !r.isRegex {
			r.from = `\A` + javaregex.Quote(r.from) + `\z`
		}
		var err error
		if r.pattern, err = javaregex.Compile(r.from); err != nil {
			s.Report("replace_from", diag.From(err, diag.BadRegex))
		}
	})
}

func (n *naming) rename(name string) (string, error) {
	var out strings.Builder
	done, matched := 0, false
	for _, r := range slices.Backward(n.replacements) {
		err := r.pattern.Each(name, -1, func(at []int) {
			out.WriteString(n.letters.convert(name[done:at[0]]) + strings.TrimSpace(r.to))
			done, matched = at[1], true
		})
		if err != nil {
			return "", err
		}
		if matched {
			break
		}
	}
	return strings.TrimSpace(n.prefix) + out.String() + n.letters.convert(name[done:]) + strings.TrimSpace(n.suffix), nil
}

type fieldRename struct {
	naming
	specific []*specificName
}

type specificName struct{ from, to string }

func (n *specificName) Declare(s *option.Set) {
	s.String(&n.from, "field_name", "The column's name.").Required()
	s.String(&n.to, "target_name", "Its new name.").Required()
}

func (f *fieldRename) Declare(s *option.Set) {
	option.Objects(s, &f.specific, "specific", "Exact new names. No other option applies to these columns.")
	f.naming.Declare(s)
}

func (f *fieldRename) Bind(in *table.Table) (*Binding, error) {
	out, names := *in, map[string]string{}
	out.Columns, out.Constraints = slices.Clone(in.Columns), slices.Clone(in.Constraints)
	for i, c := range in.Columns {
		var err error
		if at := slices.IndexFunc(f.specific, func(n *specificName) bool { return n.from == c.Name }); at >= 0 {
			names[c.Name] = f.specific[at].to
		} else if names[c.Name], err = f.rename(c.Name); err != nil {
			return nil, err
		}
		out.Columns[i].Name = names[c.Name]
	}
	if in.PrimaryKey != nil {
		out.PrimaryKey = new(renameKey(*in.PrimaryKey, names))
	}
	for i, key := range in.Constraints {
		out.Constraints[i] = renameKey(key, names)
	}
	return Pass(&out), distinct(&out, f.options.Pos("specific"))
}

func renameKey(key table.Key, names map[string]string) table.Key {
	key.Columns = slices.Clone(key.Columns)
	for i, c := range key.Columns {
		key.Columns[i].Name = names[c.Name]
	}
	return key
}

type tableRename struct{ naming }

func (t *tableRename) Bind(in *table.Table) (*Binding, error) {
	name, err := t.rename(in.ID.Name)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, diag.BadOption.Errorf("the table %s would have no name", in.ID).At(t.options.Pos("replacements_with_regex"))
	}
	return passAs(in, table.ID{Database: t.letters.convert(in.ID.Database), Schema: t.letters.convert(in.ID.Schema), Name: name}), nil
}

func passAs(in *table.Table, id table.ID) *Binding {
	out := *in
	out.ID = id
	return Pass(&out)
}

type tableMerge struct{ id table.ID }

func (m *tableMerge) Declare(s *option.Set) {
	s.String(&m.id.Database, "database", "The database part of the new id.")
	s.String(&m.id.Schema, "schema", "Its schema part.")
	s.String(&m.id.Name, "table", "Its table part.").Required()
	s.Check(func() {
		if m.id.Name == "" {
			s.Report("table", diag.BadOption.Errorf("table is empty").Fix("name the merged table"))
		}
	})
}

func (m *tableMerge) Bind(in *table.Table) (*Binding, error) { return passAs(in, m.id), nil }

type patternMode string

const (
	includeTables patternMode = "INCLUDE"
	excludeTables patternMode = "EXCLUDE"
)

type tableFilter struct {
	patterns [3]*javaregex.Regexp // for the parts of an id
	mode     patternMode
}

func (f *tableFilter) Declare(s *option.Set) {
	for i, part := range []string{"database", "schema", "table"} {
		declareRegex(s, &f.patterns[i], part+"_pattern", "Must match the whole "+part+" part of the id.")
	}
	option.Enum(s, &f.mode, "pattern_mode", "Whether to keep or to drop the tables that match every pattern given.", includeTables, excludeTables).Default(string(includeTables))
	s.Check(func() {
		if f.mode == excludeTables && f.patterns == [3]*javaregex.Regexp{} {
			s.Report("pattern_mode", diag.MissingOption.Errorf("EXCLUDE without a pattern would drop every table").Fix("add table_pattern"))
		}
	})
}

func (f *tableFilter) Bind(in *table.Table) (*Binding, error) {
	all := true
	for i, part := range []string{in.ID.Database, in.ID.Schema, in.ID.Name} {
		if f.patterns[i] != nil {
			matches, err := f.patterns[i].Matches(part)
			if err != nil {
				return nil, err
			}
			all = all && matches
		}
	}
	if all != (f.mode == includeTables) {
		return &Binding{}, nil
	}
	return Pass(in), nil
}
