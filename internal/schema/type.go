package schema

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// ParseType reads a type: a name such as "map<string, int>", or an object that
// is a row. The error joins one [*diag.Error] for each bad part.
func ParseType(v *hocon.Value) (table.Type, error) {
	var problems []error
	t := typeParser{report: func(e *diag.Error) { problems = append(problems, e) }}.value(v)
	return t, errors.Join(problems...)
}

// Type declares an option whose value is a type, and reports every bad part of it.
func Type(s *option.Set, into *table.Type, name, help string) *option.Option {
	return s.Func(name, "type", help, func(v *hocon.Value) error {
		*into = typeParser{report: func(e *diag.Error) { s.Report(name, e) }}.value(v)
		return nil
	})
}

// typeParser reads one level of a type. After a problem it goes on, with the
// null type in place of the bad part.
type typeParser struct {
	report func(*diag.Error)
	column string // the path of the column being read, if it is known
	at     diag.Pos
	depth  int // how many arrays, maps and rows enclose it
}

func (p typeParser) errorf(format string, args ...any) *diag.Error {
	if p.column != "" {
		format, args = "column %.200q: "+format, append([]any{p.column}, args...)
	}
	return diag.BadType.Errorf(format, args...).At(p.at)
}

func (p typeParser) fail(problem *diag.Error) table.Type {
	p.report(problem)
	return table.Of(table.Null)
}

func (p typeParser) value(v *hocon.Value) table.Type {
	p.at = v.Pos
	switch v.Kind {
	case hocon.Null:
		return table.Of(table.Null)
	case hocon.String:
		return p.text(v.Text)
	case hocon.Object:
		if len(v.Fields) == 0 {
			return p.fail(p.errorf("a row needs at least one field").Fix("write { name = type }, or use string to keep any JSON as text"))
		}
		return p.nested(func(inner typeParser) table.Type { return table.RowOf(inner.fields(v)...) })
	case hocon.List:
		return p.fail(p.errorf("a list is not a type").Fix("write array<T>, such as array<string>"))
	}
	return p.fail(p.errorf("%s is not a type", v.Kind).Fix("write a type's name, such as string or int"))
}

func (p typeParser) nested(read func(inner typeParser) table.Type) table.Type {
	if p.depth++; p.depth > table.MaxNesting {
		return p.fail(p.errorf("the type nests more than %d levels deep", table.MaxNesting).Fix("declare the deepest part as string"))
	}
	return read(p)
}

func (p typeParser) fields(object *hocon.Value) []table.Field {
	fields := make([]table.Field, len(object.Fields))
	for i, f := range object.Fields {
		member := p
		if member.column = f.Key; p.column != "" {
			member.column = p.column + "." + f.Key
		}
		fields[i] = table.Field{Name: f.Key, Type: member.value(f.Value)}
	}
	return fields
}

func (p typeParser) text(text string) table.Type {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		object, err := hocon.ParseObject(text, p.at)
		if err != nil {
			return p.fail(p.errorf("the row %.80q cannot be read: %s", text, diag.From(err, diag.BadType).Message()).
				Fix(`write { a = int, b = "decimal(10, 2)" }; a type with a comma needs quotes of its own`))
		}
		return p.value(object)
	}
	name, rest := text, ""
	if i := strings.IndexAny(text, "<("); i >= 0 {
		name, rest = text[:i], text[i:]
	}
	name = strings.ToLower(strings.Join(strings.Fields(name), ""))
	switch name {
	case "decimal":
		return p.decimal(text, rest)
	case "array":
		return p.nested(func(inner typeParser) table.Type { return inner.array(text, rest) })
	case "map":
		return p.nested(func(inner typeParser) table.Type { return inner.mapping(text, rest) })
	}
	t, known := named[name]
	switch {
	case known && rest == "":
		return t
	case known:
		return p.fail(p.errorf("%.80q is not a type, since %s takes no parameters", text, name).Fix("use %s", name))
	case foreign[name] != "":
		return p.fail(p.errorf("%.80q is not a type", text).Fix("use %s", foreign[name]))
	}
	names := append(slices.Sorted(maps.Keys(named)), "decimal", "array", "map")
	return p.fail(p.errorf("%.80q is not a type", text).
		Fix("use string, boolean, int, bigint, double, date, timestamp or another that `culvert explain %s` lists", diag.BadType.ID).
		Suggest(name, names))
}

func (p typeParser) decimal(text, rest string) table.Type {
	inside, _ := between(rest, "(", ")")
	first, second, _ := strings.Cut(inside, ",")
	precision, badPrecision := strconv.Atoi(strings.TrimSpace(first))
	scale, badScale := strconv.Atoi(strings.TrimSpace(second))
	switch {
	case badPrecision != nil || badScale != nil:
		return p.fail(p.errorf("%.80q needs both a precision and a scale", text).
			Fix(`write, in quotes, "decimal(10, 2)" for 10 digits of which 2 follow the point`))
	case precision < 1 || precision > table.MaxPrecision:
		return p.fail(p.errorf("the precision of %.80q is out of range", text).Fix("use 1 to %d digits", table.MaxPrecision))
	case scale < 0 || scale > precision:
		return p.fail(p.errorf("the scale of %.80q is out of range", text).Fix("use 0 to %d, since the precision counts the fraction too", precision))
	}
	return table.DecimalOf(precision, scale)
}

func (p typeParser) array(text, rest string) table.Type {
	item, ok := between(rest, "<", ">")
	if !ok {
		return p.fail(p.errorf("%.80q needs the type of its items between < and >", text).Fix("write array<T>, such as array<string>"))
	}
	return table.ArrayOf(p.text(item))
}

func (p typeParser) mapping(text, rest string) table.Type {
	inside, _ := between(rest, "<", ">")
	keyText, valueText, ok := cutAtComma(inside)
	if !ok {
		return p.fail(p.errorf("%.80q needs the types of its keys and values between < and >", text).Fix(`write, in quotes, "map<string, int>"`))
	}
	sound, keyParser := true, p
	keyParser.report = func(e *diag.Error) {
		sound = false
		p.report(e)
	}
	key := keyParser.text(keyText)
	if sound && (key.Kind == table.Null || key.Kind.Nested() || key.Vector != "") {
		p.report(p.errorf("a map's keys cannot be %.80s", key).Fix("use a plain type such as string or int"))
	}
	return table.MapOf(key, p.text(valueText))
}

// between returns what text holds inside the two brackets, if it is anything.
func between(text, opening, closing string) (string, bool) {
	text, opened := strings.CutPrefix(text, opening)
	text, closed := strings.CutSuffix(text, closing)
	if !opened || !closed || strings.TrimSpace(text) == "" {
		return "", false
	}
	return text, true
}

// cutAtComma splits text at the first comma that no bracket encloses.
func cutAtComma(text string) (before, after string, found bool) {
	depth := 0
	for i, c := range text {
		switch c {
		case '(', '<', '{':
			depth++
		case ')', '>', '}':
			depth--
		case ',':
			if depth == 0 {
				return text[:i], text[i+1:], true
			}
		}
	}
	return "", "", false
}

// named holds the types that have no parameters.
var named = func() map[string]table.Type {
	types := map[string]table.Type{"byte": table.Of(table.TinyInt), "short": table.Of(table.SmallInt), "long": table.Of(table.BigInt)}
	for kind := table.Null; !kind.Nested(); kind++ {
		if kind != table.Decimal {
			types[kind.String()] = table.Of(kind)
		}
	}
	for _, v := range []table.Vector{table.BinaryVector, table.FloatVector, table.Float16Vector, table.BFloat16Vector, table.SparseFloatVector} {
		types[string(v)] = table.VectorOf(v)
	}
	return types
}()

// foreign gives, for the type names of other systems, what to write instead.
var foreign = func() map[string]string {
	instead := map[string]string{}
	for ours, theirs := range map[string]string{
		"string":                            "varchar varchar2 nvarchar char nchar character charactervarying text mediumtext longtext clob str uuid json jsonb enum",
		"boolean":                           "bool bit",
		"smallint":                          "int2 int16",
		"int":                               "integer int4 int32 mediumint serial",
		"bigint":                            "int8 int64 bigserial",
		"float":                             "real float4 float32",
		"double":                            "doubleprecision float8 float64",
		"bytes":                             "binary varbinary blob bytea",
		"timestamp":                         "datetime datetime2 timestamp_ntz timestampwithouttimezone",
		"timestamp_tz":                      "timestamptz timestampwithtimezone datetimeoffset",
		`"decimal(10, 2)", with its digits`: "numeric number money",
		"array<T>":                          "list set",
		"an object, such as { a = int }":    "row struct object record",
	} {
		for name := range strings.FieldsSeq(theirs) {
			instead[name] = ours
		}
	}
	return instead
}()
