package sqljob

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

type role uint8

const (
	source role = iota
	sink
	view   // CREATE TABLE ... AS SELECT
	insert // INSERT INTO ... SELECT
)

type statement struct {
	role  role
	table token // the one that it creates or inserts into
	// A source or a sink has these.
	connector token
	options   []setting
	// A view or an insert has these. The query is empty in INSERT INTO s SELECT t.
	from, query token
}

type setting struct{ key, value token }

// parser reads the tokens of one statement.
type parser struct {
	tokens  []token
	problem *diag.Error
}

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

// fail notes the first problem, and skips to the end. It quotes nothing, which may be a secret.
func (p *parser) fail(at token, message, fix string) {
	if p.tokens = p.tokens[len(p.tokens)-1:]; p.problem == nil {
		p.problem = diag.JobSyntax.Errorf("%s", message).At(at.pos).Fix("%s", fix)
	}
}

// take passes over the keywords if all come next.
func (p *parser) take(keywords ...string) bool {
	if len(p.tokens) <= len(keywords) || !slices.EqualFunc(p.tokens[:len(keywords)], keywords, token.is) {
		return false
	}
	p.tokens = p.tokens[len(keywords):]
	return true
}

func (p *parser) tableName() token {
	t := p.next()
	if t.kind != word && t.kind != name || t.value() == "" || p.tokens[0].is(".") {
		p.fail(t, "expected the name of a table, without dots", "write one word, or put the name in backticks")
	}
	return t
}

func parse(tokens []token) (*statement, *diag.Error) {
	p, s := &parser{tokens: tokens}, &statement{}
	switch {
	case p.take("CREATE", "TABLE"):
		p.take("IF", "NOT", "EXISTS")
		s.table = p.tableName()
		if p.skipColumns(); p.take("AS") {
			s.role = view
			p.selection(s)
		} else {
			p.options(s)
		}
	case p.take("INSERT", "INTO"):
		p.take("TABLE")
		s.role, s.table = insert, p.tableName()
		if p.tokens[0].is("(") {
			p.fail(p.tokens[0], "an INSERT takes no list of columns", "choose and name the columns in the SELECT")
		}
		if len(p.tokens) == 3 && p.take("SELECT") { // then a name, and the end
			s.from = p.tableName()
		} else {
			p.selection(s)
		}
	default:
		p.fail(tokens[0], "a job holds only CREATE TABLE and INSERT INTO statements", "remove this one; settings go in a /* config comment")
	}
	return s, p.problem
}

// skipColumns passes over a list of columns, which the connector's own schema overrides.
func (p *parser) skipColumns() {
	open := p.tokens[0]
	if !p.take("(") {
		return
	}
	for depth := 1; depth > 0; {
		t := p.next()
		if t.kind == end {
			p.fail(open, "this ( is never closed", "add )")
			return
		}
		depth += nesting(t)
	}
}

func nesting(t token) int {
	switch t.written {
	case "(":
		return 1
	case ")":
		return -1
	}
	return 0
}

const optionsFix = "write WITH ('connector' = 'Jdbc', 'type' = 'source', 'key' = 'value')"

func (p *parser) options(s *statement) {
	if !p.take("WITH", "(") {
		p.fail(p.tokens[0], "expected WITH ( or AS SELECT", optionsFix)
	}
	var kind token
	for p.problem == nil && !p.take(")") {
		key, equals, value := p.next(), p.next(), p.next()
		switch {
		case key.kind == end || key.kind == symbol || !equals.is("=") || value.kind == end || value.kind == symbol:
			p.fail(key, "expected 'key' = 'value'", optionsFix)
		case !p.take(",") && !p.tokens[0].is(")"):
			p.fail(p.tokens[0], "expected a comma or )", "put a comma between options, and write a quote inside a value twice")
		case strings.EqualFold(key.value(), "connector"):
			s.connector = value
		case strings.EqualFold(key.value(), "type"):
			kind = value
		default:
			s.options = append(s.options, setting{key, value})
		}
	}
	switch {
	case p.tokens[0].kind != end:
		p.fail(p.tokens[0], "expected the end of the statement", "add ; after the )")
	case s.connector.kind == end:
		p.fail(s.table, "this table has no 'connector'", optionsFix)
	case strings.EqualFold(kind.value(), "sink"):
		s.role = sink
	case !strings.EqualFold(kind.value(), "source"):
		p.fail(s.table, "this table needs 'type' = 'source' or 'type' = 'sink'", optionsFix)
	}
}

// selection reads a query as far as is needed to find its table. The Sql transform does the rest.
func (p *parser) selection(s *statement) {
	tokens := p.tokens
	if !tokens[0].is("SELECT") {
		p.fail(tokens[0], "expected SELECT", "write SELECT ... FROM table")
		return
	}
	for depth := 0; depth > 0 || !p.take("FROM"); {
		if p.take("IS", "DISTINCT", "FROM") || p.take("NOT", "DISTINCT", "FROM") {
			continue
		}
		t := p.next()
		if depth += nesting(t); t.kind == end {
			p.fail(tokens[0], "this SELECT has no FROM", "name the table that it reads, and close each (")
			return
		}
	}
	s.from = p.tableName()
	for p.tokens[0].kind != end {
		if t := p.tokens[0]; p.take("INSERT", "INTO") || p.take("CREATE", "TABLE") {
			p.fail(t, "the statement before this one has no end", "add ; after it")
		}
		p.next()
	}
	var query strings.Builder
	for i, t := range tokens {
		if t.spaced && i > 0 {
			query.WriteByte(' ')
		}
		query.WriteString(t.written)
	}
	s.query = token{written: query.String(), pos: tokens[0].pos}
}
