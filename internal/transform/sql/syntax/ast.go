// Package syntax reads the query of a Sql transform into a tree. It knows no
// columns, types or functions.
package syntax

// Query is SELECT items FROM a table, with its lateral views and its condition.
type Query struct {
	Items []Item
	Table string
	Views []View
	Where Node // nil without a WHERE
}

// Item is one entry of the select list.
type Item struct {
	Expr  Node // nil for *
	Alias string
}

// Name returns the name of the item's column: its alias, the last part of the
// column that it names, or else the expression in normal form.
func (i Item) Name() string {
	if i.Alias != "" {
		return i.Alias
	}
	if name, ok := i.Expr.(*Name); ok {
		return name.Parts[len(name.Parts)-1].Text
	}
	return i.Expr.String()
}

// View is LATERAL VIEW [OUTER] EXPLODE(Expr) AS Alias.
type View struct {
	Outer bool
	Expr  Node
	Alias string
}

// Node is an expression.
type Node interface {
	// Offset returns the byte of the query that an error about the node points at.
	Offset() int
	// String returns the node in normal form, which parses to the same tree.
	String() string
}

// At is a byte offset in the query.
type At int

// Offset implements [Node].
func (a At) Offset() int { return int(a) }

// LiteralKind tells apart the spellings of a constant.
type LiteralKind uint8

// The kinds of literal.
const (
	Null LiteralKind = iota
	Boolean
	Integer
	Fraction // a number with a point or an exponent
	Text
)

type (
	// Literal is a constant. Text is without its quotes, and a Boolean in lower case.
	Literal struct {
		At
		Kind  LiteralKind
		Value string
		Type  string // DATE, TIME, TIMESTAMP or TIMESTAMPTZ, if that precedes text
	}
	// Name is a column, perhaps after a table and before fields or a map's key.
	Name struct {
		At
		Parts []Part
	}
	// Part is what stands between the dots of a [Name].
	Part struct {
		At
		Text   string
		Quoted bool // in backticks
	}
	// Paren is an expression in parentheses.
	Paren struct {
		At
		X Node
	}
	// Unary is -, + or NOT.
	Unary struct {
		At
		Op string
		X  Node
	}
	// Binary is arithmetic, ||, a comparison, AND or OR.
	Binary struct {
		At
		Op   string
		X, Y Node
	}
	// IsNull is X IS [NOT] NULL.
	IsNull struct {
		At
		Not bool
		X   Node
	}
	// In is X [NOT] IN (List).
	In struct {
		At
		Not  bool
		X    Node
		List []Node
	}
	// Between is X [NOT] BETWEEN Low AND High.
	Between struct {
		At
		Not          bool
		X, Low, High Node
	}
	// Like is X [NOT] LIKE Pattern [ESCAPE Escape].
	Like struct {
		At
		Not                bool
		X, Pattern, Escape Node
	}
	// Case is CASE [Subject] WHEN ... THEN ... [ELSE Else] END.
	Case struct {
		At
		Subject, Else Node
		When, Then    []Node
	}
	// Cast is CAST or TRY_CAST(X AS Type(Sizes)).
	Cast struct {
		At
		Try   bool
		X     Node
		Type  Part
		Sizes []int
	}
	// Call is a function with its arguments.
	Call struct {
		At
		Name string // as typed
		Args []Node
		Bare bool // without parentheses
	}
	// Extract is EXTRACT(Field FROM X).
	Extract struct {
		At
		Field Part
		X     Node
	}
	// AtZone is X AT TIME ZONE Zone.
	AtZone struct {
		At
		X, Zone Node
	}
)
