package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Limits of a query.
const (
	MaxLength    = 1 << 20 // bytes
	MaxNesting   = 200     // parentheses, calls and prefix operators inside each other
	MaxOperators = 5000    // between operands; a chain of them nests too
)

// Parse reads a query. Its error is a *[Mistake].
func Parse(query string) (q *Query, err error) {
	defer Catch(&err)
	switch {
	case len(query) > MaxLength:
		Refuse(0, diag.SQLSyntax.Errorf("the query has %d bytes, and the limit is %d", len(query), MaxLength))
	case !utf8.ValidString(query):
		Refuse(0, diag.SQLSyntax.Errorf("the query is not valid UTF-8"))
	}
	p := parser{tokens: tokenize(query)}
	return p.query(), nil
}

type parser struct {
	tokens    []token // those not yet taken; the endToken stays
	depth     int
	operators int
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// sees reports whether these keywords or symbols come next.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

// takes is sees, and moves past them.
func (p *parser) takes(keys ...string) bool {
	seen := p.sees(keys...)
	if seen {
		p.tokens = p.tokens[len(keys):]
	}
	return seen
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.takes(key) {
			p.unexpected(key)
		}
	}
}

func (p *parser) unexpected(wanted string) {
	t := p.peek(0)
	problem := diag.SQLSyntax.Errorf("expected %s, but found %q", wanted, t.text)
	switch {
	case t.kind == endToken:
		problem = diag.SQLSyntax.Errorf("expected %s, but the query ends", wanted)
	case t.kind == textToken:
		problem = diag.SQLSyntax.Errorf("expected %s, but found quoted text", wanted)
	case t.key == "[":
		problem.Fix("there are no subscripts; write map.key, or use LATERAL VIEW EXPLODE on an array")
	case reserved[t.key] && t.key != "FROM":
		problem.Fix("if this is a name, put it in backticks: `%s`", t.text)
	}
	Refuse(int(t.at), problem)
}

func (p *parser) unsupported(what, advice string) {
	Refuse(int(p.peek(0).at), diag.SQLUnsupported.Errorf("%s is not supported: the Sql transform sees one row of one table at a time", what).Fix("%s", advice))
}

const (
	joinAdvice  = "join in the query of a Jdbc source, or copy both tables and join them in the target"
	groupAdvice = "aggregate in the query of a Jdbc source, or in the target after the job"
	unionAdvice = "list several inputs in plugin_input, or use TableMerge"
	limitAdvice = "limit the rows in the query of a Jdbc source, or filter them with WHERE"
	innerAdvice = "chain two Sql transforms, or put the subquery in the query of a Jdbc source"
)

// laterClauses are the words that start a clause which is refused.
var laterClauses = map[string]struct{ name, advice string }{
	"JOIN": {"JOIN", joinAdvice}, "INNER": {"JOIN", joinAdvice}, "LEFT": {"JOIN", joinAdvice}, "RIGHT": {"JOIN", joinAdvice},
	"FULL": {"JOIN", joinAdvice}, "CROSS": {"JOIN", joinAdvice}, "NATURAL": {"JOIN", joinAdvice}, ",": {"JOIN", joinAdvice},
	"GROUP": {"GROUP BY", groupAdvice}, "HAVING": {"HAVING", "filter rows with WHERE; " + groupAdvice},
	"ORDER": {"ORDER BY", "sort when you read the target; lanes write their rows side by side"},
	"UNION": {"UNION", unionAdvice}, "EXCEPT": {"EXCEPT", joinAdvice}, "INTERSECT": {"INTERSECT", joinAdvice},
	"LIMIT": {"LIMIT", limitAdvice}, "OFFSET": {"OFFSET", limitAdvice}, "FETCH": {"FETCH", limitAdvice},
}

var (
	// reserved are the words that are no name, unless they follow AS or a dot.
	reserved   = setOf("SELECT FROM WHERE AS AND OR NOT IN IS LIKE BETWEEN CASE WHEN THEN ELSE NULL LATERAL DISTINCT")
	aggregates = setOf("COUNT SUM AVG MIN MAX GROUP_CONCAT STRING_AGG ARRAY_AGG COLLECT_LIST COLLECT_SET ROW_NUMBER RANK DENSE_RANK LAG LEAD")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (p *parser) query() *Query {
	if p.sees("WITH") {
		p.unsupported("WITH", innerAdvice)
	}
	p.expect("SELECT")
	if p.sees("DISTINCT") {
		p.unsupported("DISTINCT", "write to a sink that upserts by key, or put DISTINCT in the query of a Jdbc source")
	}
	q := &Query{}
	for more := true; more; more = p.takes(",") {
		q.Items = append(q.Items, p.item())
	}
	p.expect("FROM")
	q.Table = p.table()
	for p.takes("LATERAL") {
		q.Views = append(q.Views, p.view())
	}
	if p.takes("WHERE") {
		q.Where = p.expr()
	}
	p.refuseClause()
	if p.takes(";"); p.peek(0).kind != endToken {
		p.unexpected("the end of the query")
	}
	return q
}

func (p *parser) refuseClause() {
	if clause, ok := laterClauses[p.peek(0).key]; ok {
		p.unsupported(clause.name, clause.advice)
	}
}

func (p *parser) item() Item {
	if p.takes("*") {
		return Item{}
	}
	if p.seesName() && p.peek(1).key == "." && p.peek(2).key == "*" {
		p.tokens = p.tokens[3:]
		return Item{}
	}
	item := Item{Expr: p.expr()}
	if p.takes("AS") || p.seesName() {
		item.Alias = p.alias()
	}
	return item
}

func (p *parser) alias() string {
	if p.peek(0).kind == textToken {
		return "'" + p.next().text + "'"
	}
	if p.sees("FROM") && p.peek(1).key != "FROM" && p.peek(1).key != "," {
		p.unexpected("a name")
	}
	return p.part().Text
}

func (p *parser) seesName() bool {
	t := p.peek(0)
	return t.kind == wordToken && !reserved[t.key] || t.kind == backtickToken || t.kind == doubleQuotedToken
}

// part takes a name, which may be a reserved word.
func (p *parser) part() Part {
	if !p.seesName() && p.peek(0).kind != wordToken {
		p.unexpected("a name")
	}
	t := p.next()
	return Part{At: t.at, Text: t.text, Quoted: t.kind == backtickToken}
}

func (p *parser) table() string {
	if p.sees("(") {
		p.unsupported("a subquery", innerAdvice)
	}
	if !p.seesName() {
		p.unexpected("a table's name, such as dual")
	}
	name := p.part().Text
	if p.sees(".") {
		Refuse(int(p.peek(0).at), diag.SQLUnsupported.Errorf("a qualified table name is not supported").
			Fix("write FROM dual; plugin_input and table_match_regex choose the tables"))
	}
	p.refuseClause()
	if at := p.peek(0).at; p.takes("AS") || p.seesName() {
		alias := p.part()
		p.refuseClause() // a join is the likelier reason for an alias, and the better thing to say
		if slices.Contains([]tokenKind{wordToken, backtickToken}, p.peek(0).kind) && !reserved[p.peek(0).key] {
			Refuse(int(at), diag.SQLSyntax.Errorf("expected WHERE, but found %q", alias.Text))
		}
		Refuse(int(at), diag.SQLUnsupported.Errorf("a table alias is not supported").Fix("remove it, and name the columns by themselves"))
	}
	return name
}

func (p *parser) view() View {
	p.count()
	p.expect("VIEW")
	v := View{Outer: p.takes("OUTER")}
	p.expect("EXPLODE", "(")
	v.Expr = p.expr()
	p.expect(")")
	if p.seesName() && p.peek(1).key == "AS" {
		p.next() // the name of the view's table, which nothing needs
	}
	p.takes("AS")
	v.Alias = p.alias()
	return v
}
