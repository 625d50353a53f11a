package mysql

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

var (
	// insertHead matches a statement up to the bracket that opens its values.
	insertHead = regexp.MustCompile(`(?is)^\s*(?:insert|replace)\b[^?]*?[\s)_]values?\s*\(`)
	// rowByRow matches what could mean something else with several rows.
	rowByRow = regexp.MustCompile(`(?i)\b(?:select|last_insert_id|returning)\b|[;@]`)
)

// Each sends many rows in one packet, and a plain INSERT as one statement.
func (c *conn) Each(ctx context.Context, sql string, b *table.Batch) error {
	c.goHome(ctx)
	masked := strings.TrimRight(mask(sql, c.escapes, c.ansiQuotes), "; \t\r\n")
	sql = sql[:len(masked)]
	if n := strings.Count(masked, "?"); n != len(b.Columns) {
		return diag.StatementFailed.Errorf("the statement has %d parameters, and the rows have %d columns", n, len(b.Columns))
	}
	if err := checkParameters(b); err != nil {
		return err
	}
	form, from, to := manyRows{between: askWarnings + ";"}, 0, len(sql)
	if start, end, ok := valuesOf(masked); ok {
		form, from, to = manyRows{head: sql[:start], between: ",", tail: sql[end:]}, start, end
	}
	// The spaces keep a value from running into a word beside it.
	var texts []string
	for i := from; i < to; i++ {
		if masked[i] == '?' {
			texts, from = append(texts, " "+sql[from:i]+" "), i+1
		}
	}
	plain := *b
	plain.Table = &table.Table{Columns: make([]table.Column, len(b.Columns))}
	for i, column := range b.Table.Columns { // whose Native types may be another system's
		if plain.Table.Columns[i].Type = column.Type; b.Table.Catalog == catalogName {
			plain.Table.Columns[i] = column
		}
	}
	form.row = interleave(append(texts, " "+sql[from:to]), c.literals(&plain))
	return c.write(ctx, b, form)
}

// valuesOf finds the one row of values in a masked INSERT, if it holds all the
// parameters and may be repeated.
func valuesOf(masked string) (start, end int, ok bool) {
	head := insertHead.FindString(masked)
	if head == "" || rowByRow.MatchString(masked) {
		return 0, 0, false
	}
	depth := 1
	for end = len(head); end < len(masked) && depth > 0; end++ {
		switch masked[end] {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	tail := strings.TrimSpace(masked[end:])
	return len(head) - 1, end, depth == 0 && !strings.Contains(tail, "?") && !strings.HasPrefix(tail, ",")
}

// checkParameters refuses the values that no column of MySQL holds.
func checkParameters(b *table.Batch) error {
	for i, column := range b.Table.Columns {
		a, guard := b.Columns[i], guardKind(column.Type.Kind)
		for row := 0; row < b.Rows; row++ {
			if table.IsNull(a, row) {
				continue
			}
			var err error
			if nanosAt(column.Type.Kind, a, row)%int64(time.Microsecond) != 0 {
				err = refuse(column, a, row, "has more than the 6 fraction digits that MySQL keeps")
			} else if guard != nil {
				err = guard.apply(column, a, row)
			}
			if err != nil {
				return &dialect.RowError{Column: column.Name, Err: err}
			}
		}
	}
	return nil
}

func nanosAt(kind table.Kind, a arrow.Array, row int) int64 {
	switch kind {
	case table.Time:
		return int64(a.(*array.Time64).Value(row))
	case table.Timestamp, table.TimestampTZ:
		return int64(table.DateTimes(a)[row].Nanos)
	}
	return 0
}
