package hocon

import (
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// node is a value as written, before substitution. A plain scalar is its [*Value].
type node interface {
	place() diag.Pos
}

func (v *Value) place() diag.Pos { return v.Pos }

type located struct{ pos diag.Pos }

func (l *located) place() diag.Pos { return l.pos }

// object is { ... }. As written it may repeat a key. Once merged it has an
// index, each key once, and a cell for each value.
type object struct {
	located
	fields []field
	index  map[string]*cell
}

type field struct {
	key   string
	pos   diag.Pos
	value node
}

// list is [ ... ].
type list struct {
	located
	items []node
	// text is the variable that the list was read from, for use within a string.
	text string
}

// template is a quoted string with ${ in it.
type template struct {
	located
	text  string
	marks []spot // where each ${ stands
}

// reference is a ${...} outside quotes.
type reference struct {
	located
	path        []string
	optional    bool
	fallback    string
	hasFallback bool
	targets     []target // the places to look, in order
}

func (r *reference) name() string { return strings.Join(r.path, "->") }

// target is a path from the root or, where a field refers to itself, from the
// value that the field had before.
type target struct {
	path []string
	own  bool
}

// concatenation is several values side by side on one line.
type concatenation struct {
	located
	parts []part
}

type part struct {
	gap   string // the white space before it
	value node
}

// addition is the value after +=.
type addition struct {
	located
	item node
}

// pluginBlock is Name { ... } in a section.
type pluginBlock struct {
	located
	name string
	body node
}
