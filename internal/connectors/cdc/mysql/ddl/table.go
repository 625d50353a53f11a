package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
)

// Table is a table's definition. It is stored.
type Table struct {
	Columns   []Column `json:"columns"`
	Key       []string `json:"key,omitempty"` // the primary key
	Collation string   `json:"collation"`     // of new columns that name none
}

// Column is a column's definition.
type Column struct {
	Name string `json:"name"`
	// Was is the name that it had when its table was first known, and empty if it was added since.
	Was     string `json:"was,omitempty"`
	Type    string `json:"type"` // as in [table.Column.Native]
	NotNull bool   `json:"not_null,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Default is what rows from before the column hold, as a query spells it. If the
	// server worked that out, Computed is set instead.
	Default  *string `json:"default,omitempty"`
	Computed bool    `json:"computed,omitempty"`
	// Now and Local tell more of a Computed default: it was the time of the statement, or
	// this time in the zone of its session.
	Now   bool   `json:"-"`
	Local string `json:"-"`
}

// Server is what a definition depends on besides the statement.
type Server struct {
	MariaDB bool
	// Charsets gives the character set of each collation, and Collations the default
	// collation of each character set.
	Charsets, Collations map[string]string
}

// collation completes a choice of a character set, a collation, both or neither.
func (s *Server) collation(charset, collation, otherwise string) string {
	if charset == "utf8" && s.Collations["utf8"] == "" {
		charset = "utf8mb3"
	}
	if rest, ok := strings.CutPrefix(collation, "utf8_"); ok && s.Charsets[collation] == "" {
		collation = "utf8mb3_" + rest
	}
	if s.Charsets[collation] != "" {
		return collation
	}
	// MariaDB has collations that serve several character sets, such as uca1400_ai_ci.
	if full := cmp.Or(charset, s.Charsets[otherwise]) + "_" + collation; s.Charsets[full] != "" {
		return full
	}
	return cmp.Or(s.Collations[charset], otherwise)
}

// Index returns the place of a column, or -1. Names ignore case.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

var errVersioned = errors.New("tables WITH SYSTEM VERSIONING are not supported yet")

// notColumns start the parts of a definition that are about something else.
var notColumns = []string{"constraint", "primary", "unique", "key", "index", "fulltext", "spatial", "foreign", "check", "partition", "period for", "vector index", "vector key", "vector ("}

// Define returns the table that a Create without Like makes, in a database with this collation.
func (s Statement) Define(server *Server, collation string) (*Table, error) {
	body := s.body
	items := body.skip().list()
	e := editor{Table: &Table{Collation: collation}, server: server, mode: s.mode}
	e.options(body)
	for _, item := range items {
		e.add(item)
	}
	if body.until("select", "as"); len(items) == 0 || len(body) > 0 {
		return nil, errors.New("its columns come from a query")
	}
	t, err := e.finish()
	for i := range e.Columns {
		e.Columns[i].Was = e.Columns[i].Name
	}
	return t, err
}

// Apply returns what an Alter makes of a table.
func (s Statement) Apply(server *Server, before *Table) (*Table, error) {
	e := editor{Table: &Table{slices.Clone(before.Columns), slices.Clone(before.Key), before.Collation}, server: server, mode: s.mode}
	for _, c := range before.Columns {
		e.old = append(e.old, c.Name)
	}
	// As in the server, options come first, then the clauses that name old columns, then
	// those that place columns, which go by the new names.
	var changes, additions []tokens
	for _, clause := range s.body.list() {
		if clause.at("add", "drop", "modify", "change", "rename", "alter", "order") {
			changes = append(changes, clause)
		} else {
			e.options(clause)
		}
	}
	for _, clause := range changes {
		if again := e.change(clause); again != nil {
			additions = append(additions, again)
		}
	}
	e.Key = e.renamed(e.Key)
	for _, clause := range additions {
		e.place(clause)
	}
	return e.finish()
}

// editor works one statement into a table.
type editor struct {
	*Table
	server *Server
	mode   Mode
	old    []string // the name that each column had before the statement
	newKey []string
	err    error
}

func (e *editor) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *editor) finish() (*Table, error) {
	if e.newKey != nil {
		e.Key = e.newKey
	}
	for i, name := range e.Key {
		at := e.Index(name)
		if at < 0 {
			e.Key = nil
			break
		}
		e.Key[i], e.Columns[at].NotNull = e.Columns[at].Name, true
	}
	return e.Table, e.err
}

// renamed returns the new names of old columns, without those that were dropped.
func (e *editor) renamed(names []string) (kept []string) {
	for _, name := range names {
		if at := slices.Index(e.old, name); at >= 0 {
			kept = append(kept, e.Columns[at].Name)
		}
	}
	return kept
}

func (e *editor) options(t tokens) {
	convert := t.take("convert to")
	var charset, collation string
	for len(t) > 0 {
		switch {
		case t.take("character set", "char set", "charset"):
			charset = t.setting()
		case t.take("collate"):
			collation = t.setting()
		case t.take("with system versioning"):
			e.fail(errVersioned)
		default:
			t.skip()
		}
	}
	e.Collation = e.server.collation(charset, collation, e.Collation)
	for i := 0; convert && i < len(e.Columns); i++ {
		if t := jdbc.ParseType(e.Columns[i].Type); t.Charset != "" && !t.Is("json") {
			// A text grows, to hold as many characters as before.
			if at := slices.Index(textSizes[:3], t.Name); at >= 0 && charBytes(e.server.Charsets[e.Collation]) > charBytes(t.Charset) {
				t.Name = textSizes[at+1]
			}
			e.Columns[i].Type = e.withCollation(t, e.Collation).String()
		}
	}
}

// find takes the name of an old column, and returns its place or -1.
func (e *editor) find(t *tokens) int {
	t.take("column")
	optional := t.take("if exists")
	name := t.next().value
	at := slices.IndexFunc(e.old, func(old string) bool { return strings.EqualFold(old, name) })
	if at < 0 && !optional {
		e.fail(fmt.Errorf("it names the column %s, which the table is not known to have", name))
	}
	return at
}

// change does what a clause does to an old column, and returns what is left for place.
func (e *editor) change(t tokens) tokens {
	switch keeps := t.at("modify"); {
	case t.at("add system versioning"):
		e.fail(errVersioned)
	case t.at("add"):
		return t
	case t.take("drop primary key"):
		e.Key = nil
	case t.take("drop index", "drop key", "drop constraint"):
		if t.take("if exists"); strings.EqualFold(t.next().value, "primary") {
			e.Key = nil
		}
	case t.take("drop") && !t.at(notColumns...) && !t.at("system versioning"):
		if at := e.find(&t); at >= 0 {
			e.Columns, e.old = slices.Delete(e.Columns, at, at+1), slices.Delete(e.old, at, at+1)
		}
	case t.take("rename column"):
		if at := e.find(&t); at >= 0 && t.take("to") {
			e.Columns[at].Name = t.next().value
		}
	case t.take("modify", "change"):
		t.take("column")
		own := t
		at := e.find(&t)
		if own.take("if exists"); keeps {
			t = own
		}
		if at >= 0 {
			c, position := e.column(t)
			c.Was = e.Columns[at].Was
			e.Columns[at] = c
			if position != nil {
				return append(tokens{{quoted, c.Name}}, position...)
			}
		}
	}
	return nil
}

// place takes an ADD clause, or a column's name and its new position.
func (e *editor) place(t tokens) {
	if !t.take("add") {
		if at := e.Index(t.next().value); at >= 0 {
			c := e.Columns[at]
			e.Columns = slices.Delete(e.Columns, at, at+1)
			e.insert(c, t)
		}
		return
	}
	t.take("column")
	t.take("if not exists")
	if !t.at("(") {
		e.add(t)
		return
	}
	for _, item := range t.skip().list() {
		e.add(item)
	}
}

// add takes the definition of a column or a constraint.
func (e *editor) add(t tokens) {
	if !t.at(notColumns...) {
		if c, position := e.column(t); e.Index(c.Name) < 0 { // or else it said IF NOT EXISTS
			e.insert(c, position)
		}
		return
	}
	if t.until("primary key"); len(t) > 0 {
		t.until("(")
		e.newKey = nil
		for _, part := range t.skip().list() {
			e.newKey = append(e.newKey, part.next().value)
		}
	}
}

func (e *editor) insert(c Column, position tokens) {
	at := len(e.Columns)
	if position.take("first") {
		at = 0
	} else if position.take("after") {
		name := position.next().value
		if at = e.Index(name) + 1; at == 0 {
			e.fail(fmt.Errorf("it puts a column after %s, which the table is not known to have", name))
		}
	}
	e.Columns = slices.Insert(e.Columns, at, c)
}
