package jdbc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
)

// numberedSyntax shows each parameter's number.
type numberedSyntax struct {
	dialect.Syntax
	quote string
}

func (s numberedSyntax) Quote(name string) string { return s.quote + name + s.quote }
func (numberedSyntax) Param(n int) string         { return fmt.Sprint("<", n, ">") }

var statementColumns = []string{"id", "id2", "net-weight"}

func TestStatementBindsOnlyRealParameters(t *testing.T) {
	for query, want := range map[string]string{
		"values (?, ?, ?);":                          "values (<1>, <2>, <3>) [0 1 2]",
		"set a=:id2,b=:net-weight-:id where c=:id":   "set a=<1>,b=<2>-<3> where c=<4> [1 2 0 0]",
		"(:id::text, '10:30 ?', \"a:b\", x[1:2])":    "(<1>::text, '10:30 ?', \"a:b\", x[1:2]) [0]",
		"'it''s :id' -- :id ?\n/* :id */ $q$?$q$ ??": "'it''s :id' -- :id ?\n/* :id */ $q$?$q$ ? []",
		`'\' :id`:       `'\' <1> [0]`,
		"@n := :id":     "@n := <1> [0]",
		"values (:idd)": `there is no column "idd"`,
		"values (?, ?)": "2 parameters for the 3 columns",
		"(?, :id)":      "both ? and :name",
	} {
		st, err := parseStatement(query, statementColumns, numberedSyntax{quote: `"`})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(st.sql, " ", st.columns)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
	if st, _ := parseStatement(`'it\'s ?' :id`, statementColumns, numberedSyntax{quote: "`"}); st == nil || st.sql != `'it\'s ?' <1>` {
		t.Errorf("with backslash escapes, got %+v", st)
	}
}

func FuzzStatement(f *testing.F) {
	f.Add("insert into t values (:id, '?', $a$ :x $a$) -- ?", true)
	f.Fuzz(func(t *testing.T, query string, mysql bool) {
		st, err := parseStatement(query, statementColumns, numberedSyntax{quote: map[bool]string{true: "`"}[mysql]})
		if err != nil {
			return
		}
		for _, column := range st.columns {
			if column < 0 || column >= len(statementColumns) {
				t.Errorf("a parameter takes column %d", column)
			}
		}
	})
}
