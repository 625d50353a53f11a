package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// The functions below go from the loosest binding to the tightest.

func (p *parser) expr() Node {
	return p.nested(func() Node { return p.chain(p.conjunction, "OR") })
}

func (p *parser) conjunction() Node { return p.chain(p.negation, "AND") }

func (p *parser) negation() Node {
	if at := p.peek(0).at; p.takes("NOT") {
		return &Unary{At: at, Op: "NOT", X: p.nested(p.negation)}
	}
	return p.predicate()
}

func (p *parser) predicate() Node {
	x := p.sum()
	at := p.peek(0).at
	if op := p.peek(0).key; slices.Contains([]string{"=", "!=", "<>", "<", "<=", ">", ">="}, op) {
		p.next()
		return &Binary{At: at, Op: op, X: x, Y: p.sum()}
	}
	if p.takes("IS") {
		n := &IsNull{At: at, X: x, Not: p.takes("NOT")}
		p.expect("NULL")
		return n
	}
	not := p.takes("NOT")
	switch {
	case p.takes("IN"):
		p.expect("(")
		return &In{At: at, Not: not, X: x, List: p.list()}
	case p.takes("BETWEEN"):
		n := &Between{At: at, Not: not, X: x, Low: p.sum()}
		p.expect("AND")
		n.High = p.sum()
		return n
	case p.takes("LIKE"):
		n := &Like{At: at, Not: not, X: x, Pattern: p.sum()}
		if p.takes("ESCAPE") {
			n.Escape = p.sum()
		}
		return n
	case not:
		p.unexpected("IN, LIKE or BETWEEN")
	}
	return x
}

func (p *parser) sum() Node { return p.chain(p.product, "+", "-") }

func (p *parser) product() Node { return p.chain(p.concatenation, "*", "/", "%") }

func (p *parser) concatenation() Node { return p.chain(p.signed, "||") }

func (p *parser) signed() Node {
	if t := p.peek(0); p.takes("-") || p.takes("+") {
		return &Unary{At: t.at, Op: t.key, X: p.nested(p.signed)}
	}
	x := p.primary()
	for at := p.peek(0).at; p.takes("AT", "TIME", "ZONE"); at = p.peek(0).at {
		p.count()
		x = &AtZone{At: at, X: x, Zone: p.primary()}
	}
	return x
}

func (p *parser) primary() Node {
	t := p.peek(0)
	literal := func(kind LiteralKind, value string) *Literal {
		p.next()
		return &Literal{At: t.at, Kind: kind, Value: value}
	}
	switch {
	case t.kind == integerToken:
		return literal(Integer, t.text)
	case t.kind == fractionToken:
		return literal(Fraction, t.text)
	case t.kind == textToken:
		return literal(Text, t.text)
	case t.key == "NULL":
		return literal(Null, t.key)
	case t.key == "TRUE" || t.key == "FALSE":
		return literal(Boolean, strings.ToLower(t.key))
	case p.peek(1).kind == textToken && slices.Contains([]string{"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ"}, t.key):
		p.next()
		return &Literal{At: t.at, Kind: Text, Value: p.next().text, Type: t.key}
	case t.key == "SELECT" || p.sees("EXISTS", "("):
		p.unsupported("a subquery", innerAdvice)
	case p.takes("("):
		n := &Paren{At: t.at, X: p.expr()}
		p.expect(")")
		return n
	case p.takes("CASE"):
		return p.caseExpr(t.at)
	case !p.seesName():
		p.unexpected("a value")
	case t.kind == wordToken && p.peek(1).key == "(":
		return p.call()
	case t.key == "CURRENT_DATE" || t.key == "CURRENT_TIME" || t.key == "CURRENT_TIMESTAMP":
		return &Call{At: t.at, Name: p.next().text, Bare: true}
	}
	name := &Name{At: t.at}
	for more := true; more; more = p.takes(".") {
		name.Parts = append(name.Parts, p.part())
	}
	return name
}

func (p *parser) caseExpr(at At) Node {
	n := &Case{At: at}
	if !p.sees("WHEN") {
		n.Subject = p.expr()
	}
	p.expect("WHEN")
	for more := true; more; more = p.takes("WHEN") {
		n.When = append(n.When, p.expr())
		p.expect("THEN")
		n.Then = append(n.Then, p.expr())
	}
	if p.takes("ELSE") {
		n.Else = p.expr()
	}
	p.expect("END")
	return n
}

func (p *parser) call() Node {
	if name := p.peek(0).key; aggregates[name] {
		p.unsupported("the aggregate "+name, groupAdvice)
	}
	name := p.next()
	p.expect("(")
	switch name.key {
	case "CAST", "TRY_CAST":
		return p.cast(name)
	case "EXTRACT":
		n := &Extract{At: name.at, Field: p.part()}
		p.expect("FROM")
		n.X = p.expr()
		p.expect(")")
		return n
	}
	n := &Call{At: name.at, Name: name.text}
	if !p.takes(")") {
		n.Args = p.list()
	}
	if p.sees("OVER", "(") {
		p.unsupported("a window", groupAdvice)
	}
	return n
}

func (p *parser) cast(name token) Node {
	n := &Cast{At: name.at, Try: name.key == "TRY_CAST", X: p.expr()}
	p.expect("AS")
	if p.peek(0).kind != wordToken {
		p.unexpected("a type")
	}
	if n.Type = p.part(); p.takes("(") {
		for more := true; more; more = p.takes(",") {
			size, err := strconv.Atoi(p.peek(0).text)
			if p.peek(0).kind != integerToken || err != nil {
				p.unexpected("a number of digits")
			}
			p.next()
			n.Sizes = append(n.Sizes, size)
		}
		p.expect(")")
	}
	p.expect(")")
	return n
}

// list reads expressions up to a closing parenthesis.
func (p *parser) list() (items []Node) {
	for more := true; more; more = p.takes(",") {
		items = append(items, p.expr())
	}
	if !p.takes(")") {
		p.unexpected("a comma or )")
	}
	return items
}

// chain reads operands that any of ops join, from left to right.
func (p *parser) chain(operand func() Node, ops ...string) Node {
	x := operand()
	for slices.Contains(ops, p.peek(0).key) {
		p.count()
		op := p.next()
		x = &Binary{At: op.at, Op: op.key, X: x, Y: operand()}
	}
	return x
}

func (p *parser) count() {
	if p.operators++; p.operators > MaxOperators {
		Refuse(int(p.peek(0).at), diag.SQLSyntax.Errorf("the query has more than %d operators", MaxOperators).
			Fix("write a long chain of OR as IN, or split the query over two transforms"))
	}
}

func (p *parser) nested(parse func() Node) Node {
	if p.depth++; p.depth > MaxNesting {
		Refuse(int(p.peek(0).at), diag.SQLSyntax.Errorf("the query is nested more than %d levels deep", MaxNesting).
			Fix("split it over two transforms"))
	}
	n := parse()
	p.depth--
	return n
}
