package ddl

import (
	"errors"
	"slices"
)

// Undo returns what a table was before an Alter, as far as that can be told. A column
// that the statement redefined keeps its later type.
func (s Statement) Undo(server *Server, after *Table) (*Table, error) {
	before := &Table{slices.Clone(after.Columns), slices.Clone(after.Key), after.Collation}
	added := editor{Table: &Table{Collation: after.Collation}, server: server, mode: s.mode}
	for _, t := range s.body.list() {
		from := t
		from.until("first", "after")
		switch keeps := t.at("modify"); {
		case t.at("add"):
			added.place(t.until("first", "after"))
		case t.at("convert to"), t.take("drop") && !t.at(notColumns...), t.at("modify", "change") && len(from) > 0:
			return nil, errors.New("it does not say what the columns were before")
		case !keeps && t.take("rename column", "change column", "change"):
			t.take("if exists")
			old := t.next().value
			t.take("to")
			if at := after.Index(t.next().value); at >= 0 {
				before.Columns[at].Name = old
				if part := slices.Index(after.Key, after.Columns[at].Name); part >= 0 {
					before.Key[part] = old
				}
			}
		}
	}
	for at := len(after.Columns) - 1; at >= 0; at-- {
		if added.Index(after.Columns[at].Name) >= 0 {
			before.Columns = slices.Delete(before.Columns, at, at+1)
		}
	}
	if slices.ContainsFunc(before.Key, func(name string) bool { return before.Index(name) < 0 }) {
		before.Key = nil
	}
	return before, nil
}
