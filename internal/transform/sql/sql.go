// Package sql is the Sql transform. Package syntax parses its query and package expr
// evaluates the expressions; this one fits them to a table and moves the rows.
package sql

import (
	_ "embed"
	"errors"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform"
	"github.com/culvert-sync/culvert/internal/transform/sql/expr"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

//go:embed sql.md
var notes string

// Plugin returns the Sql transform.
func Plugin() connector.TransformPlugin {
	return transform.Plugin[rule](connector.Info{
		Name:    "Sql",
		Summary: "Selects, computes and filters rows with a query.",
		Notes:   notes + expr.Reference(),
	})
}

type rule struct {
	text  string
	pos   diag.Pos
	query *syntax.Query
}

func (r *rule) Declare(s *option.Set) {
	s.String(&r.text, "query", "The query: `SELECT ... FROM dual [LATERAL VIEW ...] [WHERE ...]`.").Required().
		Placeholders(func(group string) bool { return strings.Contains(s.Written("query"), "(?<"+group+">") })
	option.Enum(s, new(string), "engine", "Both values mean the same.", "ZETA", "INTERNAL").Default("ZETA")
	s.Check(func() {
		var err error
		r.pos = s.Pos("query")
		if r.query, err = syntax.Parse(r.text); err != nil {
			s.Report("query", r.located(err))
		}
	})
}

func (r *rule) Bind(in *table.Table) (*transform.Binding, error) {
	p, err := newPlan(r.query, in)
	if err != nil {
		return nil, r.located(err)
	}
	return p.binding(), nil
}

// located shows where in the query, and where in the job file, a problem is.
func (r *rule) located(err error) *diag.Error {
	if mistake, ok := errors.AsType[*syntax.Mistake](err); ok {
		return mistake.In(r.text).At(r.pos)
	}
	return diag.From(err, diag.SQLSyntax).At(r.pos)
}
