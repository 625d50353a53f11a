package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// statementBytes is where a statement ends. Larger ones are no faster, and the
	// driver allocates a new buffer for each.
	statementBytes = 240 << 10
	// deleteRows keeps a DELETE small enough for the optimizer to use the index.
	deleteRows = 500
	// askWarnings follows each write in the same packet, as the driver hides their count.
	askWarnings = "\n;SHOW WARNINGS"
	// otherKeyTrap is the largest number: adding 1 to it is an error, and nothing
	// else lets an expression fail a statement.
	otherKeyTrap = "18446744073709551615"
)

// harmless lists the warnings that say nothing of what became of a value. A
// duplicate is only a warning where a user's statement says IGNORE.
var harmless = []uint16{erDeprecated, erDeprecatedForGood, erUnsafeToLog, erRangeMemory, erDuplicate}

// manyRows is the form of a statement that takes any number of rows.
type manyRows struct {
	head, between, tail string
	row                 func(dst []byte, row int) []byte
	maxRows             int // 0 for no limit
}

// write sends a batch in as many statements as the server's packets need.
func (c *conn) write(ctx context.Context, b *table.Batch, form manyRows) error {
	const header = 16
	room := c.maxPacket - header - len(form.tail) - len(askWarnings)
	sql := c.statement
	for row := 0; row < b.Rows; {
		first := row
		sql = form.row(append(sql[:0], form.head...), row)
		if len(sql) > room {
			return &dialect.RowError{Err: diag.RowRefused.Errorf("the row takes %d bytes, and the server's max_allowed_packet is %d", len(sql), c.maxPacket).
				Fix("raise max_allowed_packet at the server")}
		}
		for row++; row < b.Rows && len(sql) < statementBytes && row-first != form.maxRows; row++ {
			longer := form.row(append(sql, form.between...), row)
			if len(longer) > room {
				break
			}
			sql = longer
		}
		sql = append(append(sql, form.tail...), askWarnings...)
		if err := c.send(ctx, string(sql)); err != nil {
			return err
		}
	}
	if cap(sql) <= 2*statementBytes {
		c.statement = sql
	}
	return nil
}

// send runs writes, and takes a warning for an error: even a strict session only
// warns when it rounds a decimal or cuts off spaces.
func (c *conn) send(ctx context.Context, sql string) error {
	var warning string
	err := c.records(ctx, sql, func(r record) {
		if warning == "" && len(r) == 3 && r["Level"] != "" && !slices.Contains(harmless, uint16(r.int("Code"))) {
			warning = rowOfStatement.ReplaceAllString(r["Message"], "")
		}
	})
	if err == nil && warning != "" {
		return &dialect.RowError{Column: namedColumn(warning), Err: diag.RowRefused.Errorf("the server would not store it as it is: %s", warning)}
	}
	return blame(err)
}

func (c *conn) insertion(b *table.Batch) manyRows {
	literals := c.literals(b)
	return manyRows{
		head:    "INSERT INTO " + quoteTable(b.Table.ID) + " (" + quoteNames(b.Table.Names()) + ") VALUES ",
		between: ",",
		row: func(dst []byte, row int) []byte {
			dst = append(dst, '(')
			for i, literal := range literals {
				if i > 0 {
					dst = append(dst, ',')
				}
				dst = literal(dst, row)
			}
			return append(dst, ')')
		},
	}
}

func (c *conn) Insert(ctx context.Context, b *table.Batch) error {
	return c.write(ctx, b, c.insertion(b))
}

// Upsert makes sure that the row it updates has the same key. MySQL would also
// overwrite one that only shares the value of another unique index.
func (c *conn) Upsert(ctx context.Context, b *table.Batch) error {
	key := b.Table.PrimaryKey.Names()
	var same []string
	for _, name := range key {
		same = append(same, fmt.Sprintf("%s <=> VALUES(%[1]s)", quoteName(name)))
	}
	set := []string{fmt.Sprintf("%s = IF(%s + (NOT (%s)), VALUES(%[1]s), NULL)", quoteName(key[0]), otherKeyTrap, strings.Join(same, " AND "))}
	for _, name := range b.Table.Names() {
		if name != key[0] {
			set = append(set, fmt.Sprintf("%s = VALUES(%[1]s)", quoteName(name)))
		}
	}
	form := c.insertion(b)
	form.tail = " ON DUPLICATE KEY UPDATE " + strings.Join(set, ", ")
	return c.write(ctx, b, form)
}

func (c *conn) Delete(ctx context.Context, b *table.Batch) error {
	literals, head := c.literals(b), "DELETE FROM "+quoteTable(b.Table.ID)+" WHERE "
	if len(literals) == 1 && !slices.ContainsFunc(b.Columns, func(a arrow.Array) bool { return a.NullN() > 0 }) {
		return c.write(ctx, b, manyRows{head: head + quoteNames(b.Table.Names()) + " IN (", row: literals[0], between: ",", tail: ")", maxRows: deleteRows})
	}
	tests := make([]string, len(literals))
	for i, name := range b.Table.Names() {
		if tests[i] = quoteName(name) + " <=> "; i > 0 {
			tests[i] = " AND " + tests[i]
		}
	}
	return c.write(ctx, b, manyRows{head: head, row: interleave(append(tests, ""), literals), between: " OR ", maxRows: deleteRows})
}

// interleave writes a row's values between texts, of which there is one more.
func interleave(texts []string, literals []literal) func([]byte, int) []byte {
	return func(dst []byte, row int) []byte {
		for i, literal := range literals {
			dst = literal(append(dst, texts[i]...), row)
		}
		return append(dst, texts[len(literals)]...)
	}
}
