// Package assert is the Assert sink, which fails a job whose rows break its rules.
package assert

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"math/big"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed notes.md
var notes string

// Sink returns the Assert plugin.
func Sink() connector.SinkPlugin {
	return connector.SinkPlugin{
		Info:    connector.Info{Name: "Assert", Summary: "Fails the job unless its rows, their number and their schema keep to rules.", Notes: notes},
		Options: func() option.Declarer { return new(config) },
		Plan:    plan,
	}
}

func plan(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
	var c config
	s := new(sink)
	if !env.Decode(nil, &c) { // no option depends on the table
		return s, nil
	}
	s.rules = c.rules
	for _, t := range env.Tables {
		s.tables = append(s.tables, t.ID.String())
		for _, r := range s.rules.of(t.ID.String()) {
			if r.catalog != nil {
				r.catalog.check(t)
			}
		}
	}
	for _, e := range s.rules.entries {
		if !slices.Contains(s.tables, e.path) {
			e.set.Report("table_path", diag.IgnoredOption.Warnf("no table %q reaches this sink, so it counts 0 rows and its other rules have no effect", e.path).
				Fix("name one of %.200q", s.tables).Suggest(e.path, s.tables))
		}
	}
	return s, nil
}

type sink struct {
	rules  *rules
	tables []string // the ids known when the job was planned
}

// Traits promises exactly once: the sink stores nothing, and its counts are the ledger's.
func (*sink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.ExactlyOnce}
}

func (s *sink) Open(context.Context, connector.Lane) (connector.Writer, error) {
	return &writer{rules: s.rules}, nil
}

func (s *sink) Verify(_ context.Context, rows map[string]int64) error {
	var seen []string
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		if rows[id] > 0 {
			seen = append(seen, id)
		}
	}
	ids := slices.Concat(s.tables, seen)
	for _, e := range s.rules.entries {
		ids = append(ids, e.path)
	}
	var failures []error
	for _, id := range asSet(ids) {
		for _, r := range s.rules.of(id) {
			for _, rule := range r.rows {
				failures = append(failures, rule.checkCount(id, rows[id]))
			}
		}
	}
	if want := asSet(s.rules.tableNames); len(want) > 0 && !slices.Equal(seen, want) {
		failures = append(failures, codeAssertionFailed.Errorf("rows came from the tables %q, but table-names is %q", seen, want).At(s.rules.set.Pos("table-names")))
	}
	return errors.Join(failures...)
}

func (r *rule) checkCount(id string, rows int64) error {
	count := big.NewRat(rows, 1)
	if r.kind == minRow && count.Cmp(r.bound) < 0 || r.kind == maxRow && count.Cmp(r.bound) > 0 {
		return codeAssertionFailed.Errorf("table %s: the row count %d breaks the rule %s", id, rows, r).At(r.set.Pos("rule_type"))
	}
	return nil
}

func asSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

type writer struct {
	rules  *rules
	checks connector.PerTable[[]check]
}

// bind binds the field rules to the columns of one version of a table.
func (w *writer) bind(t *table.Table) (all []check, _ error) {
	for _, r := range w.rules.of(t.ID.String()) {
		for _, f := range r.fields {
			checks, err := f.bind(t)
			if err != nil {
				return nil, err
			}
			all = append(all, checks...)
		}
	}
	return all, nil
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	if b.Rows == 0 {
		return nil
	}
	checks, err := w.checks.Get(b.Table, w.bind)
	if err != nil {
		return err
	}
	for _, c := range checks {
		if err := c.run(b); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Change has nothing to do: rules are bound again when a batch brings new columns.
func (*writer) Change(context.Context, *table.Change) error { return nil }

func (*writer) Prepare(context.Context, int64) (connector.Token, error) { return nil, nil }

func (*writer) Close() error { return nil }
