package syntax_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func TestQueryIsReadWithCommentsAndInAnyCase(t *testing.T) {
	q, err := syntax.Parse("SeLeCt t.*, /* why */ 2nd+1 `a``b` -- to the end\r\nFROM t Lateral View Outer Explode(x) y WHERE not a.b=1;")
	if err != nil {
		t.Fatal(err)
	}
	if q.Items[0].Expr != nil || q.Items[1].Expr.String() != "2nd + 1" || q.Items[1].Name() != "a`b" ||
		!q.Views[0].Outer || q.Views[0].Alias != "y" || q.Where.String() != "NOT a.b = 1" {
		t.Errorf("got %+v", q)
	}
}

func TestMistakeHasItsPlace(t *testing.T) {
	// The ¦ is where the caret belongs.
	for marked, message := range map[string]string{
		"¦":                                    "expected SELECT, but the query ends",
		"¦delete from t":                       "expected SELECT",
		"select a¦  ":                          "expected FROM",
		"select a, ¦from t":                    "expected a value",
		"select a as ¦from t":                  "expected a name",
		"select ¦'a from t":                    "never closed",
		"select a ¦/* from t":                  "never closed",
		"select f(a ¦b) from t":                "a comma or )",
		"select case when a then b ¦from t":    "expected END",
		"select a from t ¦wher a = 1":          "expected WHERE",
		"select a from t where a = 1 ¦= 2":     "the end of the query",
		"select a from t where a = ¦‘b’":       "no meaning here",
		"select a from t; ¦select b from t":    "the end of the query",
		"select cast(a as decimal(¦x)) from t": "a number of digits",
	} {
		_, err := syntax.Parse(strings.Replace(marked, "¦", "", 1))
		if m, ok := errors.AsType[*syntax.Mistake](err); !ok || m.Offset != strings.Index(marked, "¦") || !strings.Contains(m.Error(), message) {
			t.Errorf("%s: got %#v, %v", marked, err, err)
		}
	}
}

func TestQueryPastALimitIsRefused(t *testing.T) {
	const many = 50_000
	for _, expression := range []string{
		strings.Repeat("(", many), strings.Repeat("f(", many), strings.Repeat("not ", many), strings.Repeat("- ", many),
		strings.Repeat("case when ", many), strings.Repeat("1 + ", many), "a" + strings.Repeat(" at time zone b", many),
		strings.Repeat(" ", syntax.MaxLength),
	} {
		_, err := syntax.Parse("select " + expression + " 1 from t")
		if err == nil || !strings.Contains(err.Error(), "more than") && !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.20s: got %v", expression, err)
		}
	}
	deepest := syntax.MaxNesting - 1
	if _, err := syntax.Parse("select " + strings.Repeat("(", deepest) + "1" + strings.Repeat(")", deepest) + " from t"); err != nil {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("select *, a.`b`, -1.5e3 % 2 || 'it''s' x from t lateral view outer explode(f(a, b)) v as c where a is not null;")
	f.Add("select case a when 1 then date '2025-01-01' else try_cast(b as decimal(5, 2)) end, extract(day from now()) from t")
	f.Add("select not a in (1) and b not like 'c' escape '!' or d between - -1 and e at time zone 'Z' from t -- done")
	f.Fuzz(func(t *testing.T, query string) {
		q, err := syntax.Parse(query)
		if mistake, ok := errors.AsType[*syntax.Mistake](err); ok {
			if !strings.HasSuffix(mistake.In(query).Message(), "^") {
				t.Fatal("no caret")
			}
			return
		}
		for _, item := range q.Items {
			if item.Expr == nil {
				continue
			}
			normal := item.Expr.String()
			again, err := syntax.Parse("select 1 from t where " + normal)
			if err != nil || again.Where.String() != normal {
				t.Fatalf("the normal form %q does not read back: %v", normal, err)
			}
		}
	})
}
