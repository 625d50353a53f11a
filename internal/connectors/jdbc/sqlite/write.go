package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	lib "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// encoder returns what to bind for a cell that is not null. Its bytes last until the next call.
type encoder func(a arrow.Array, i int) value

// newEncoder makes the numbers that a column would make of text, since SQLite's
// own reading of digits may be off in the last place.
func newEncoder(t table.Type, d declaration) encoder {
	switch t.Kind {
	case table.Null:
		return nil
	case table.Boolean:
		return func(a arrow.Array, i int) value {
			if a.(*array.Boolean).Value(i) {
				return integerValue(1)
			}
			return integerValue(0)
		}
	case table.TinyInt:
		return func(a arrow.Array, i int) value { return integerValue(int64(a.(*array.Int8).Value(i))) }
	case table.SmallInt:
		return func(a arrow.Array, i int) value { return integerValue(int64(a.(*array.Int16).Value(i))) }
	case table.Int:
		return func(a arrow.Array, i int) value { return integerValue(int64(a.(*array.Int32).Value(i))) }
	case table.BigInt:
		return func(a arrow.Array, i int) value { return integerValue(a.(*array.Int64).Value(i)) }
	case table.Float:
		return func(a arrow.Array, i int) value { return realValue(float64(a.(*array.Float32).Value(i))) }
	case table.Double:
		return func(a arrow.Array, i int) value { return realValue(a.(*array.Float64).Value(i)) }
	case table.Bytes:
		return func(a arrow.Array, i int) value { return value{class: blobClass, bytes: a.(*array.Binary).Value(i)} }
	}
	store := textValue
	switch {
	case d.affinity == textAffinity:
	case d.mixed:
		store = parseMixed
	case t.Kind == table.Decimal:
		store = parseDecimal
	case d.affinity == numericAffinity:
		store = d.parseNumeric
	}
	format := cast.NewFormatter(t)
	var text []byte
	return func(a arrow.Array, i int) value {
		text = format(text[:0], a, i)
		return store(text)
	}
}

// parseNumeric returns the number that a column of numeric affinity would give
// back as this text, or else the text.
func (d declaration) parseNumeric(text []byte) value {
	if !looksNumeric(text) {
		return textValue(text)
	}
	if v := parseText(text); v.class == integerClass || v.class == realClass && !whole(v.real) {
		return v
	}
	if d.number {
		return parseDecimal(text)
	}
	return textValue(text)
}

func (c *conn) Guard(column table.Column) func(arrow.Array, int) error {
	d, kind := declare(column.Native), column.Type.Kind
	encode := newEncoder(column.Type, d)
	switch {
	case kind == table.Float || kind == table.Double:
		return func(a arrow.Array, i int) error {
			if a.IsValid(i) && math.IsNaN(encode(a, i).real) {
				return errNaN()
			}
			return nil
		}
	case d.affinity != numericAffinity || kind != table.String && kind != table.Decimal:
		return nil
	case kind == table.Decimal && column.Type.Precision <= 15:
		return nil
	}
	return func(a arrow.Array, i int) error {
		if a.IsNull(i) {
			return nil
		}
		v := encode(a, i)
		if v.class != textClass || !looksNumeric(v.bytes) {
			return nil
		}
		return diag.RowRefused.Errorf("SQLite would store %s in a column of type %s as a number, which does not read back the same", scalar.Quote(v.bytes), d.text).
			Fix("declare the column as TEXT")
	}
}

func errNaN() error {
	return diag.RowRefused.Errorf("SQLite has no NaN, and would store null in its place").Fix("declare the column as TEXT")
}

func (c *conn) Insert(ctx context.Context, b *table.Batch) error { return c.insert(ctx, b, "") }

func (c *conn) Upsert(ctx context.Context, b *table.Batch) error {
	key := b.Table.PrimaryKey.Names()
	var updates []string
	for _, c := range b.Table.Columns {
		// Keys that a collation takes for equal may still be spelled differently.
		if !slices.Contains(key, c.Name) || c.Type.Kind == table.String {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", quote(c.Name)))
		}
	}
	action := "NOTHING"
	if updates != nil {
		action = "UPDATE SET " + strings.Join(updates, ", ")
	}
	return c.insert(ctx, b, fmt.Sprintf(" ON CONFLICT (%s) DO %s", quoteAll(key), action))
}

// statementCells is about how many values one INSERT carries.
const statementCells = 256

func (c *conn) insert(ctx context.Context, b *table.Batch, suffix string) error {
	row := "(?" + strings.Repeat(", ?", len(b.Columns)-1) + ")"
	sql := func(rows int) string {
		return fmt.Sprintf("INSERT INTO %s AS `the target` (%s) VALUES %s%s%s", c.Table(b.Table.ID), quoteAll(b.Table.Names()), row, strings.Repeat(", "+row, rows-1), suffix)
	}
	group := max(1, statementCells/len(b.Columns))
	grouped := b.Rows - b.Rows%group
	return c.atomically(ctx, func() error {
		if err := c.write(ctx, sql(group), b.Slice(0, grouped), group); err != nil {
			return err
		}
		return c.write(ctx, sql(1), b.Slice(grouped, b.Rows), 1)
	})
}

func (c *conn) Delete(ctx context.Context, b *table.Batch) error {
	tests := b.Table.Names()
	for i, name := range tests {
		tests[i] = quote(name) + " IS ?"
	}
	sql := fmt.Sprintf("DELETE FROM %s WHERE %s", c.Table(b.Table.ID), strings.Join(tests, " AND "))
	return c.atomically(ctx, func() error { return c.write(ctx, sql, b, 1) })
}

func (c *conn) Each(ctx context.Context, sql string, b *table.Batch) error {
	return c.atomically(ctx, func() error { return c.write(ctx, sql, b, 1) })
}

// write runs a statement for each group of rows.
func (c *conn) write(ctx context.Context, sql string, b *table.Batch, group int) error {
	if b.Rows == 0 {
		return nil
	}
	encoders := make([]encoder, len(b.Columns))
	for i, column := range b.Table.Columns {
		// Another system's decimals are bound as text, for the statement to convert.
		d := declaration{affinity: textAffinity}
		if b.Table.Catalog == catalog {
			d = declare(column.Native)
		}
		encoders[i] = newEncoder(column.Type, d)
	}
	width := len(encoders)
	return c.each(ctx, sql, func(s *statement) error {
		if s.params() != group*width {
			return diag.StatementFailed.Errorf("the statement has %d parameters for %d values", s.params(), width).Fix("write one statement")
		}
		for row := range b.Rows {
			for i, a := range b.Columns {
				v := value{class: nullClass}
				if encoders[i] != nil && a.IsValid(row) {
					v = encoders[i](a, row)
				}
				if math.IsNaN(v.real) {
					return &dialect.RowError{Column: b.Table.Columns[i].Name, Err: errNaN()}
				}
				if err := s.bind(row%group*width+i, v); err != nil {
					return c.blame(err, b.Table)
				}
			}
			if (row+1)%group == 0 {
				if err := s.run(ctx, nil); err != nil {
					return c.blame(err, b.Table)
				}
			}
		}
		return nil
	})
}

// blame marks an error that some row is the cause of. One that has also ended the
// transaction, as ON CONFLICT ROLLBACK does, cannot be passed over.
func (c *conn) blame(err error, t *table.Table) error {
	f, ok := errors.AsType[*failure](err)
	if !ok || !c.inTransaction() || !slices.Contains([]int32{lib.SQLITE_CONSTRAINT, lib.SQLITE_MISMATCH, lib.SQLITE_TOOBIG}, f.primary()) {
		return err
	}
	refused := &dialect.RowError{Err: c.explain(err)}
	for _, column := range t.Columns {
		if strings.HasSuffix(f.message, "."+column.Name) && !strings.Contains(f.message, ", ") {
			refused.Column = column.Name
		}
	}
	return refused
}
