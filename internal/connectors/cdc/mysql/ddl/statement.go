// Package ddl understands the statements in a MySQL or MariaDB binary log, as far as
// they decide what a table's columns are. The server has accepted each of them, so it
// reads only the parts that matter and passes over the rest.
package ddl

import (
	"math"

	"github.com/culvert-sync/culvert/internal/table"
)

// Kind is what a statement does.
type Kind uint8

// The kinds.
const (
	Other Kind = iota
	Create
	Alter
	Rename // its tables are pairs of an old name and a new one
	Drop
	DropDatabase // its table has no name
	Truncate
	Write // changes rows; its tables are all that it may write to
)

// Statement is a parsed statement.
type Statement struct {
	Kind   Kind
	Tables []table.ID
	// Like is the table that a Create copies, and NewName the name that an Alter gives.
	Like, NewName table.ID
	// Optional is set for CREATE TABLE IF NOT EXISTS, and Replaces for CREATE OR REPLACE TABLE.
	Optional, Replaces bool
	// MovesRows is set if an Alter adds or removes rows that the log does not show.
	MovesRows bool

	mode Mode
	body tokens
}

// headTokens is enough to tell what any statement is about.
const headTokens = 2000

// Parse reads a statement that ran in a database.
func Parse(sql, database string, mode Mode) Statement {
	t := scan(sql, mode, headTokens)
	if len(t) == headTokens && !t.at("insert", "replace") {
		t = scan(sql, mode, math.MaxInt)
	}
	if t.take("set statement") {
		t.until("for")
		t.next()
	}
	if t.take("with") {
		t.until("update", "delete")
	}
	s := Statement{mode: mode, Replaces: t.at("create or replace")}
	one := func(kind Kind) { s.Kind, s.Tables = kind, append(s.Tables, t.tableName(database)) }
	switch {
	case t.take("create table", "create or replace table"):
		s.Optional = t.take("if not exists")
		if one(Create); t.take("like", "( like") {
			s.Like = t.tableName(database)
		}
	case t.take("alter"):
		for t.take("online", "ignore") {
			continue
		}
		if t.take("table") {
			t.take("if exists")
			one(Alter)
			t.skipWait()
			s.survey(t, database)
		}
	case t.take("rename table", "rename tables"):
		for t.take("if exists"); len(s.Tables) == 0 || t.take(","); {
			one(Rename)
			t.skipWait()
			t.take("to")
			one(Rename)
		}
	case t.take("drop table", "drop tables"):
		for t.take("if exists"); len(s.Tables) == 0 || t.take(","); {
			one(Drop)
		}
	case t.take("drop database", "drop schema"):
		t.take("if exists")
		s.Kind, s.Tables = DropDatabase, []table.ID{{Database: t.next().value}}
	case t.take("truncate table", "truncate"):
		one(Truncate)
	case t.take("insert", "replace"):
		for t.take("low_priority", "delayed", "high_priority", "ignore", "into") {
			continue
		}
		one(Write)
	case t.take("load"):
		t.until("table")
		t.next()
		one(Write)
	case t.take("update", "delete"):
		for t = t.until("set", "where"); len(t) > 0; {
			one(Write)
		}
	}
	s.body = t
	return s
}

func (t *tokens) tableName(database string) table.ID {
	first := t.next().value
	if t.take(".") {
		return table.ID{Database: first, Name: t.next().value}
	}
	return table.ID{Database: database, Name: first}
}

// skipWait passes over MariaDB's limit on waiting for a lock.
func (t *tokens) skipWait() {
	if t.take("wait") {
		t.next()
	}
	t.take("nowait")
}

// survey notes what an Alter does besides changing columns.
func (s *Statement) survey(t tokens, database string) {
	for _, clause := range t.list() {
		switch {
		case clause.at("rename column", "rename index", "rename key"):
		case clause.take("rename"):
			clause.take("to", "as", "=")
			s.NewName = clause.tableName(database)
		case clause.at("drop partition", "truncate partition", "exchange partition", "convert partition", "convert table", "import", "discard"):
			s.MovesRows = true
		}
	}
}
