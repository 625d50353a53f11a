// Package sqljob reads job files that are written as SQL statements.
//
// The statements are rewritten as HOCON, so that variables and options mean the same in
// both kinds of file, and every place in the result is then traced back to the SQL.
package sqljob

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// Parse reads a .sql job file as [hocon.Parse] reads any other.
func Parse(file string, src []byte, opts hocon.Options, problems *diag.List) *hocon.Document {
	j := &job{file: file, tables: map[string]*statement{}, problems: problems}
	before := problems.Errors()
	if j.read(src); problems.Errors() == before {
		j.check()
	}
	if problems.Errors() > before {
		return &hocon.Document{}
	}
	w, found := j.write(), &diag.List{}
	doc := hocon.Parse(file, []byte(w.text.String()), opts, found)
	for _, problem := range found.All() {
		problems.Add(problem.At(w.trace(problem.Pos)))
	}
	doc.Root = w.traced(doc.Root)
	return doc
}

type job struct {
	file       string
	configs    []token
	statements []*statement
	tables     map[string]*statement
	problems   *diag.List
}

func (j *job) read(src []byte) {
	if len(src) > hocon.MaxFileSize {
		j.problems.Add(diag.JobTooLarge.Errorf("the job is larger than %d MiB", hocon.MaxFileSize>>20).At(diag.Pos{File: j.file}))
		return
	}
	content, problem := hocon.Text(j.file, src)
	s := &scanner{rest: content, pos: diag.Pos{File: j.file, Line: 1, Column: 1}}
	for problem == nil && s.rest != "" && j.problems.Errors() < diag.MaxProblems {
		var tokens []token
		if tokens, problem = s.statement(); len(tokens) > 1 {
			j.add(parse(tokens))
		}
	}
	if j.configs = s.configs; problem != nil {
		j.problems.Add(problem)
	}
}

func (j *job) add(s *statement, problem *diag.Error) {
	if problem != nil {
		j.problems.Add(problem)
		return
	}
	if j.statements = append(j.statements, s); s.role == insert {
		return
	}
	if first := j.tables[s.table.value()]; first != nil {
		j.problems.Add(diag.BadWiring.Errorf("the table %q is already created on line %d", s.table.value(), first.table.pos.Line).
			At(s.table.pos).Fix("give each table its own name"))
	}
	j.tables[s.table.value()] = s
}

func (j *job) check() {
	for _, s := range j.statements {
		if s.role == insert {
			j.expect(s.table, "to write to", sink)
		}
		if s.role == insert || s.role == view {
			j.expect(s.from, "to read from", source, view)
		}
	}
	has := func(r role) bool {
		return slices.ContainsFunc(j.statements, func(s *statement) bool { return s.role == r })
	}
	if at := (diag.Pos{File: j.file}); !has(source) {
		j.problems.Add(diag.MissingSection.Errorf("the job has no source").At(at).Fix("add CREATE TABLE t WITH ('connector' = '...', 'type' = 'source');"))
	} else if !has(insert) {
		j.problems.Add(diag.MissingSection.Errorf("the job has no INSERT, so it would write nothing").At(at).Fix("add INSERT INTO sink SELECT * FROM source;"))
	}
}

// expect refuses the name of a table that has none of these roles.
func (j *job) expect(table token, purpose string, roles ...role) {
	if s := j.tables[table.value()]; s != nil && slices.Contains(roles, s.role) || j.problems.Errors() >= diag.MaxProblems {
		return
	}
	var names []string
	for _, s := range j.statements {
		if slices.Contains(roles, s.role) {
			names = append(names, s.table.value())
		}
	}
	j.problems.Add(diag.BadWiring.Errorf("there is no table %q %s", table.value(), purpose).At(table.pos).
		Fix("create it, or name one of %q", names).Suggest(table.value(), names))
}

func (j *job) write() *writer {
	w := &writer{file: j.file}
	for _, config := range j.configs {
		w.line("", config.pos, config.written, config.pos)
	}
	if start := (diag.Pos{File: j.file, Line: 1, Column: 1}); j.configs == nil {
		w.line("env {}", start, "", start)
	}
	temporary := 0
	for _, s := range j.statements {
		switch {
		case w.text.Len() > hocon.MaxFileSize: // and so is refused as too large
		case s.role == source:
			w.plugin("source", s.connector, s.options, wire("plugin_output", s.table))
		case s.role == sink && s.takesBadRows():
			w.plugin("sink", s.connector, s.options)
		case s.role == view:
			w.query(s, s.table)
		case s.role == insert:
			input, target := s.from, j.tables[s.table.value()]
			if s.query.written != "" {
				temporary++
				input = token{written: fmt.Sprintf("%s__temp%d", s.from.value(), temporary), pos: s.from.pos}
				w.query(s, input)
			}
			w.plugin("sink", target.connector, target.options, wire("plugin_input", input))
		}
	}
	return w
}

// takesBadRows reports whether a sink is the dead-letter sink, which no INSERT names.
func (s *statement) takesBadRows() bool {
	return slices.ContainsFunc(s.options, func(o setting) bool {
		return o.key.value() == "dead_letter" && strings.EqualFold(o.value.value(), "true")
	})
}
