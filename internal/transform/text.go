package transform

import (
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

type replace struct {
	field, pattern, with string
	isRegex, first       bool
	replacer             *javaregex.Replacer
	options              *option.Set
}

func (r *replace) Declare(s *option.Set) {
	r.options = s
	s.String(&r.field, "replace_field", "The column to change.").Required()
	s.String(&r.pattern, "pattern", "What to look for.").Required()
	s.Bool(&r.isRegex, "is_regex", "Whether `pattern` is a regular expression.").Default("false")
	s.String(&r.with, "replacement", "What to put in its place. With `is_regex`, `$1` and `${name}` are groups.").Required().
		Placeholders(func(string) bool { return r.isRegex })
	s.Bool(&r.first, "replace_first", "With `is_regex`, whether to replace only the first match.").Default("false")
	s.Check(func() {
		if !r.isRegex {
			r.pattern, r.first = javaregex.Quote(r.pattern), false
		}
		re, err := javaregex.Compile(r.pattern)
		if err != nil {
			s.Report("pattern", diag.From(err, diag.BadRegex))
		} else if !r.isRegex {
			r.replacer = re.PlainReplacer(r.with)
		} else if r.replacer, err = re.Replacer(r.with); err != nil {
			s.Report("replacement", diag.From(err, diag.BadRegex))
		}
	})
}

func (r *replace) Bind(in *table.Table) (*Binding, error) {
	pos := r.options.Pos("replace_field")
	from, err := Find(in, r.field, pos)
	if err != nil {
		return nil, err
	}
	of := in.Columns[from].Type
	if of.Kind.Nested() || of.Kind == table.Bytes {
		return nil, diag.BadOption.Errorf("the column %q of %s is %s, which Replace cannot change as text", r.field, in.ID, of).At(pos).
			Fix("cast it to string with Sql first")
	}
	b, places, err := extend(in, []addition{{in.Columns[from], Origin{From: []int{from}, Total: of.Kind == table.String}}}, pos)
	if err != nil {
		return nil, err
	}
	matches := -1
	if r.first {
		matches = 1
	}
	b.computeRows(places, func() rowFunc {
		source, parse := texter{of: of}, scalar.NewParser(of, scalar.Formats{})
		var text []byte
		return func(in *table.Batch, row int, into []*table.ColumnBuilder) (_ string, err error) {
			if table.IsNull(in.Columns[from], row) {
				into[0].AppendNull()
				return "", nil
			}
			if text, err = r.replacer.Append(text[:0], source.text(in.Columns[from], row), matches); err != nil {
				return r.field, err
			}
			if len(text) > format.MaxRecord {
				return r.field, diag.RecordTooLarge.Errorf("the replacements make the value larger than %d MiB", format.MaxRecord>>20).Fix("check pattern and replacement")
			}
			return r.field, parse(into[0], text)
		}
	})
	return b, nil
}

// pieceLength is the length that SeaTunnel declares for a part of a text.
const pieceLength = 200

// bindPieces binds to the input with string columns that fill makes of the text of one
// column. Open is called for each lane.
func bindPieces(in *table.Table, s *option.Set, source, field string, names []string, open func() fillPieces) (*Binding, error) {
	from, err := Find(in, field, s.Pos(source))
	if err != nil {
		return nil, err
	}
	pieces := make([]addition, len(names))
	for i, name := range names {
		pieces[i] = addition{table.Column{Name: name, Type: table.Of(table.String), Length: pieceLength}, Origin{From: []int{from}, Total: true}}
	}
	b, places, err := extend(in, pieces, s.Pos("output_fields"))
	if err != nil {
		return nil, err
	}
	b.computeRows(places, func() rowFunc {
		texts, fill := texter{of: in.Columns[from].Type}, open()
		return func(in *table.Batch, row int, into []*table.ColumnBuilder) (string, error) {
			if table.IsNull(in.Columns[from], row) {
				return field, fill("", false, into)
			}
			return field, fill(texts.text(in.Columns[from], row), true, into)
		}
	})
	return b, nil
}

// fillPieces appends a value to each column. The text is not valid for a null.
type fillPieces func(text string, valid bool, into []*table.ColumnBuilder) error

type split struct {
	field     string
	separator *javaregex.Regexp
	names     []string
	options   *option.Set
}

func (p *split) Declare(s *option.Set) {
	p.options = s
	s.String(&p.field, "split_field", "The column to split. It stays.").Required()
	declareRegex(s, &p.separator, "separator", "What stands between the pieces. A dot or a bar needs a backslash.").Required()
	s.Strings(&p.names, "output_fields", "A column for each piece. The last takes the rest.").Required()
	s.Check(func() {
		if len(p.names) == 0 {
			s.Report("output_fields", diag.BadOption.Errorf("output_fields is empty").Fix("name a column for each piece"))
		}
		if text := p.separator.String(); text == "." || text == "|" {
			s.Report("separator", diag.BadRegex.Warnf("separator is a regular expression, so %q splits at every character", text).Fix(`write "\\%s"`, text))
		}
	})
}

func (p *split) Bind(in *table.Table) (*Binding, error) {
	return bindPieces(in, p.options, "split_field", p.field, p.names, func() fillPieces {
		var pieces []string
		return func(text string, valid bool, into []*table.ColumnBuilder) (err error) {
			if pieces = pieces[:0]; valid {
				pieces, err = p.separator.Split(pieces, text, len(into))
			}
			for i, column := range into {
				if i < len(pieces) {
					column.AppendString(pieces[i])
				} else {
					column.AppendNull()
				}
			}
			return err
		}
	})
}

type regexExtract struct {
	field    string
	pattern  *javaregex.Regexp
	names    []string
	defaults []*hocon.Value
	options  *option.Set
}

func (r *regexExtract) Declare(s *option.Set) {
	r.options = s
	s.String(&r.field, "source_field", "The column to search. It stays.").Required()
	declareRegex(s, &r.pattern, "regex_pattern", "Its first match is used, wherever that is in the value.").Required()
	s.Strings(&r.names, "output_fields", "A column for each group.").Required()
	s.Func("default_values", "list", "What each column gets if the value is null or has no match. Without it, null.", func(v *hocon.Value) (err error) {
		r.defaults, err = option.Items(v)
		return err
	})
	s.Check(func() {
		if groups := r.pattern.Groups(); groups != len(r.names) || groups == 0 {
			s.Report("output_fields", diag.BadOption.Errorf("output_fields has %d names, and regex_pattern has %d groups", len(r.names), groups).
				Fix("name a column for each (group), and write (?:...) for one that you do not want"))
		}
		if len(r.defaults) > 0 && len(r.defaults) != len(r.names) {
			s.Report("default_values", diag.BadOption.Errorf("default_values has %d values, and output_fields has %d names", len(r.defaults), len(r.names)).
				Fix("give one for each"))
		}
	})
}

func (r *regexExtract) Bind(in *table.Table) (*Binding, error) {
	return bindPieces(in, r.options, "source_field", r.field, r.names, func() fillPieces { return r.fill })
}

func (r *regexExtract) fill(text string, valid bool, into []*table.ColumnBuilder) error {
	matched := false
	if valid {
		err := r.pattern.Each(text, 1, func(at []int) {
			matched = true
			for i, column := range into {
				if from, to := at[2*i+2], at[2*i+3]; from >= 0 {
					column.AppendString(text[from:to])
				} else {
					column.AppendNull()
				}
			}
		})
		if err != nil || matched {
			return err
		}
	}
	for i, column := range into {
		if i < len(r.defaults) && r.defaults[i].Kind != hocon.Null {
			column.AppendString(option.Text(r.defaults[i]))
		} else {
			column.AppendNull()
		}
	}
	return nil
}
