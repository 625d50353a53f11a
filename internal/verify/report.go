package verify

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// Report is the outcome. Its JSON form is what `verify --json` promises.
type Report struct {
	Equal   bool      `json:"equal"`
	Tables  []*Table  `json:"tables,omitempty"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// UnreadableRows counts rows of either side that could not be read, and so not compared.
	UnreadableRows int64        `json:"unreadableRows"`
	Unreadable     []Unreadable `json:"unreadable,omitempty"`
}

// Table is the outcome for one table of one sink.
type Table struct {
	Sink  string `json:"sink"`
	Table string `json:"table"`
	// Key is empty if the table has none, and rows are named by their first values.
	Key        []string `json:"key,omitempty"`
	Equal      bool     `json:"equal"`
	SourceRows int64    `json:"sourceRows"`
	TargetRows int64    `json:"targetRows"`
	Missing    int64    `json:"missing"`
	Extra      int64    `json:"extra"`
	Changed    int64    `json:"changed"`
	// Differences and Ranges hold the first of each, in the order of their keys.
	Differences     []Difference `json:"differences,omitempty"`
	DifferingRanges int          `json:"differingRanges"`
	Ranges          []Range      `json:"ranges,omitempty"`
}

// Kind says how a row differs.
type Kind string

// The kinds.
const (
	Missing Kind = "missing" // from the target
	Extra   Kind = "extra"   // in the target
	Changed Kind = "changed"
)

// Difference is one or more rows of one key.
type Difference struct {
	Kind Kind   `json:"kind"`
	Key  string `json:"key"` // id = 7, region = "north"
	Rows int64  `json:"rows"`
}

// Range is the keys from From up to, and without, Before. Either is empty at an end of the table.
type Range struct {
	From       string `json:"from,omitempty"`
	Before     string `json:"before,omitempty"`
	SourceRows int64  `json:"sourceRows"`
	TargetRows int64  `json:"targetRows"`
}

// Skipped is a sink that cannot be verified.
type Skipped struct {
	Sink   string `json:"sink"`
	Reason string `json:"reason"`
}

// Unreadable is a row that could not be read.
type Unreadable struct {
	Side   string `json:"side"` // "source" or "target"
	Table  string `json:"table"`
	Where  string `json:"where"`
	Column string `json:"column,omitempty"`
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// unreadableRows gathers those of one side.
type unreadableRows struct {
	count int64
	first []Unreadable
}

func (u *unreadableRows) note(side side, limit int) func(connector.BadRow) error {
	return func(row connector.BadRow) error {
		if u.count++; len(u.first) < limit {
			problem := diag.From(row.Err, diag.BadValue)
			u.first = append(u.first, Unreadable{
				Side: side.String(), Table: row.Table.ID.String(), Where: row.Where, Column: row.Column, Code: problem.Code.ID, Reason: problem.Message(),
			})
		}
		return nil
	}
}

func (c *comparison) finish(unreadable [2]unreadableRows) {
	r := &c.report
	r.UnreadableRows = unreadable[sourceSide].count + unreadable[targetSide].count
	r.Unreadable = slices.Concat(unreadable[sourceSide].first, unreadable[targetSide].first)
	r.Unreadable, r.Equal = r.Unreadable[:min(len(r.Unreadable), c.Limit)], r.UnreadableRows == 0
	for _, p := range c.pairs {
		t := p.result
		t.SourceRows, t.TargetRows = p.total[sourceSide].rows, p.total[targetSide].rows
		t.Equal = t.Missing+t.Extra+t.Changed == 0
		r.Tables, r.Equal = append(r.Tables, t), r.Equal && t.Equal
	}
}
