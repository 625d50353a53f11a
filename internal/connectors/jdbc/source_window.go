package jdbc

import (
	"context"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// sourceWindow holds the cursor values that one job reads. It is fixed when the job
// first enumerates, and stored.
type sourceWindow struct {
	// At most one of After and From, which is inclusive, is set.
	After *split.Value `json:"after,omitempty"`
	From  *split.Value `json:"from,omitempty"`
	// UpTo is nil if no row had a value.
	UpTo  *split.Value `json:"up_to,omitempty"`
	Nulls bool         `json:"nulls,omitempty"`
}

// sourceMemory is a cursor as one job leaves it for the next.
type sourceMemory struct {
	// Server, Query and Filter are digests.
	Server string `json:"server"`
	Query  string `json:"query"`
	Filter string `json:"filter"`
	Column string `json:"column"`
	// Value is nil until a row has had one.
	Value *split.Value `json:"value,omitempty"`
	// Floor is the first run's cursor_start, which no look-back goes below.
	Floor *big.Rat `json:"floor,omitempty"`
}

// within returns those of the rows that are in the window, if there is one.
func (in *sourceInput) within(rows split.Relation, w *sourceWindow) split.Relation {
	if w == nil || in.cursor == nil {
		return rows
	}
	c := in.cursor.column
	if w.UpTo == nil {
		if w.Nulls {
			return rows.And(split.Test(c, "IS NULL"))
		}
		return rows.And(sourceNoRows())
	}
	var lower split.Condition
	switch {
	case w.After != nil:
		lower = split.Compare(c, ">", *w.After)
	case w.From == nil:
	case in.cursor.kind == table.Decimal && sourceParseNumber(string(*w.From)) != nil:
		lower = split.Test(c, ">= "+string(*w.From)) // it may lie outside the column's type
	default:
		lower = split.Compare(c, ">=", *w.From)
	}
	condition := split.All(lower, split.Compare(c, "<=", *w.UpTo))
	if w.Nulls {
		condition = split.OrNull(condition, c)
	}
	return rows.And(condition)
}

func (w *sourceWindow) describe(column string) string {
	switch {
	case w.UpTo == nil:
		return fmt.Sprintf("no row has a value of %s", column)
	case w.After != nil:
		return fmt.Sprintf("%s after %s up to %s", column, *w.After, *w.UpTo)
	case w.From != nil:
		return fmt.Sprintf("%s from %s up to %s", column, *w.From, *w.UpTo)
	}
	return fmt.Sprintf("%s up to %s", column, *w.UpTo)
}

// fixWindow decides what this job reads of an input, and notes where the next goes on.
func (e *sourceEnumerator) fixWindow(ctx context.Context, in *sourceInput, remembered map[string]sourceMemory) (*sourceWindow, error) {
	c := in.cursor
	memory, first, err := e.recall(in, remembered)
	if err != nil {
		return nil, err
	}
	w, rows, nulls := &sourceWindow{}, in.rows(e.server, ""), int64(0)
	err = e.session.Do(ctx, in.scope, func(conn dialect.Conn) (err error) {
		if w.UpTo, err = rows.Highest(ctx, conn, c.column); err == nil && !c.column.NotNull {
			nulls, err = rows.And(split.Test(c.column, "IS NULL")).Count(ctx, conn, 1)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if w.Nulls = first && !c.column.NotNull; nulls > 0 {
		diag.Log(e.log, diag.CursorGap.Warnf("%s has rows whose %q is null; only a job's first run reads such rows", in.label(), c.column.Name).
			Fix("give the column a value in every row"))
	}
	if w.UpTo != nil {
		if err := e.advance(in, w, &memory); err != nil {
			return nil, err
		}
	}
	if e.state.Cursors == nil {
		e.state.Cursors = map[string]sourceMemory{}
	}
	e.state.Cursors[in.id()] = memory
	return w, nil
}

// recall returns the input's cursor, which is new if first is set.
func (e *sourceEnumerator) recall(in *sourceInput, remembered map[string]sourceMemory) (now sourceMemory, first bool, err error) {
	now = sourceMemory{
		Server: sourceDigest(e.server.String(), in.scope), Column: in.cursor.column.Name,
		Query: sourceDigest(strings.Fields(in.query)...), Filter: sourceDigest(strings.Fields(in.filter)...),
	}
	old, known := remembered[in.id()]
	if !known {
		if len(remembered) > 0 {
			diag.Log(e.log, diag.CursorMismatch.Warnf("earlier runs of this job did not read %s, so it has no cursor and is read from the start", in.label()))
		}
		now.Floor = in.cursor.start
		return now, true, nil
	}
	var other string
	switch {
	case old.Server != now.Server:
		other = "server or database"
	case old.Query != now.Query:
		other = "query"
	case old.Column != now.Column || old.Value != nil && in.cursor.parse(string(*old.Value)) == nil:
		other = "column"
	case old.Filter != now.Filter:
		diag.Log(e.log, diag.CursorMismatch.Warnf("where_condition has changed since the last run; rows of %s that only now match and lie behind the cursor are not read", in.label()).
			Fix("run with --forget to read them"))
	}
	if other != "" {
		problem := diag.CursorMismatch.Errorf("the remembered cursor on %q was made for another %s", old.Column, other).Fix("run with --forget to start over")
		if old.Value != nil && other != "column" {
			problem.Fix("%s; if the rows are the same, also set cursor_start = %q to go on from it", problem.Hint, *old.Value)
		}
		return now, false, problem
	}
	now.Value, now.Floor = old.Value, old.Floor
	return now, false, nil
}

// advance gives a window with an upper bound its lower one, and moves the cursor.
func (e *sourceEnumerator) advance(in *sourceInput, w *sourceWindow, memory *sourceMemory) error {
	c := in.cursor
	highest := c.parse(string(*w.UpTo))
	if highest == nil {
		return diag.BadValue.Errorf("the highest value of the cursor column %q is %.60q, which no later run could go on from", c.column.Name, *w.UpTo).
			Fix("correct that row, or leave it out with where_condition")
	}
	// Two days allow for any time zone.
	if c.kind != table.Decimal && highest.Cmp(big.NewRat(time.Now().Unix()+2*sourceDay, 1)) > 0 {
		diag.Log(e.log, diag.CursorGap.Warnf("the highest %q of %s is %s, so later runs will miss all changes stamped before then", c.column.Name, in.label(), *w.UpTo).
			Fix("correct that row or leave it out with where_condition, and run with --forget"))
	}
	from := memory.Floor
	if memory.Value == nil {
		if from == nil || highest.Cmp(from) >= 0 {
			memory.Value = w.UpTo
		}
	} else {
		last := c.parse(string(*memory.Value))
		if back := new(big.Rat).Sub(last, c.lookback); !c.overlaps() {
			w.After, from = memory.Value, nil
		} else if from == nil || back.Cmp(from) > 0 {
			from = back
		}
		switch order := highest.Cmp(last); {
		case order > 0:
			memory.Value = w.UpTo
		case order < 0 && in.query == "" && in.filter == "":
			diag.Log(e.log, diag.CursorGap.Warnf("the highest %q of %s is %s, which is behind the cursor at %s", c.column.Name, in.label(), *w.UpTo, *memory.Value).
				Fix("if the table was reloaded or its numbering reset, run with --forget"))
		}
	}
	if from != nil {
		w.From = c.spell(from, *w.UpTo)
	}
	return nil
}
