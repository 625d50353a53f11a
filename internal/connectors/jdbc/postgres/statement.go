package postgres

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// statementRows is the most rows in one statement. Longer ones are slow to plan.
const statementRows = 200

// parts divides a batch into what one statement can take.
func parts(b *table.Batch) (parts []*table.Batch) {
	step := min(statementRows, math.MaxUint16/max(1, len(b.Columns)))
	for from := 0; from < b.Rows; from += step {
		parts = append(parts, b.Slice(from, min(from+step, b.Rows)))
	}
	return parts
}

// appendParams appends the cells of a row as text, with nil for null.
func appendParams(params [][]byte, b *table.Batch, row int, encoders []scalar.Formatter) [][]byte {
	text := make([]byte, 0, 16*len(b.Columns))
	for i, a := range b.Columns {
		if table.IsNull(a, row) {
			params = append(params, nil)
			continue
		}
		start := len(text)
		text = encoders[i](text, a, row)
		params = append(params, text[start:])
	}
	return params
}

// insertValues writes a batch by statements, and returns the number of rows written.
func (c *conn) insertValues(ctx context.Context, b *table.Batch, conflict string) (written int64, err error) {
	encoders, err := c.textEncoders(ctx, b.Table.Columns)
	if err != nil {
		return 0, err
	}
	for _, part := range parts(b) {
		var params [][]byte
		rows, marks := make([]string, part.Rows), make([]string, len(b.Columns))
		for row := range part.Rows {
			for i := range marks {
				marks[i] = param(len(params) + i + 1)
			}
			rows[row], params = strings.Join(marks, ","), appendParams(params, part, row, encoders)
		}
		sql := insertInto(b.Table) + " VALUES (" + strings.Join(rows, "),(") + ") " + conflict
		tag, err := c.pg.ExecParams(ctx, sql, params, nil, nil, nil).Close()
		if err != nil {
			return 0, blame(c.failure(ctx, err), b.Table.Names())
		}
		written += tag.RowsAffected()
	}
	return written, nil
}

func (c *conn) Delete(ctx context.Context, b *table.Batch) error {
	encoders, err := c.textEncoders(ctx, b.Table.Columns)
	if err != nil {
		return err
	}
	comparisons := make([][2]string, len(b.Columns))
	for i, column := range b.Table.Columns {
		comparisons[i] = comparison(column)
	}
	for _, part := range parts(b) {
		var params [][]byte
		var names, marks []string
		rows, tests := make([]string, part.Rows), make([]string, len(b.Columns))
		for row := range part.Rows {
			for i, value := range appendParams(nil, part, row, encoders) {
				name := b.Table.Columns[i].Name
				if tests[i] = quote(name) + " IS NULL"; value != nil {
					params, names = append(params, value), append(names, name)
					marks = append(marks, param(len(params))+comparisons[i][1])
					tests[i] = comparisons[i][0] + " = " + marks[len(marks)-1]
				}
			}
			rows[row] = strings.Join(tests, " AND ")
		}
		condition := strings.Join(rows, " OR ")
		if len(b.Columns) == 1 && len(params) == part.Rows {
			condition = comparisons[0][0] + " IN (" + strings.Join(marks, ",") + ")"
		}
		if _, err := c.pg.ExecParams(ctx, "DELETE FROM "+qualified(b.Table.ID)+" WHERE "+condition, params, nil, nil, nil).Close(); err != nil {
			return blame(c.failure(ctx, err), names)
		}
	}
	return nil
}

// comparison returns what stands for a column, and what follows the parameter that it
// should equal. Some types have no equality, or one by area, and are compared as text.
func comparison(c table.Column) [2]string {
	switch base := strings.TrimSuffix(c.Native, "[]"); {
	case slices.Contains([]string{"json", "jsonpath", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"}, base):
		return [2]string{quote(c.Name) + "::text", "::" + c.Native + "::text"}
	case c.Type.Kind == table.String && base != "" && base == unmodified(base):
		return [2]string{quote(c.Name), "::" + c.Native} // a composite type is not inferred
	}
	return [2]string{quote(c.Name), ""}
}

var paramTypes = map[table.Kind]uint32{
	table.Boolean: pgtype.BoolOID, table.TinyInt: pgtype.Int2OID, table.SmallInt: pgtype.Int2OID, table.Int: pgtype.Int4OID,
	table.BigInt: pgtype.Int8OID, table.Float: pgtype.Float4OID, table.Double: pgtype.Float8OID, table.Decimal: pgtype.NumericOID,
	table.Bytes: pgtype.ByteaOID, table.Date: pgtype.DateOID, table.Time: pgtype.TimeOID, table.Timestamp: pgtype.TimestampOID,
	table.TimestampTZ: pgtype.TimestamptzOID,
}

// Each sends all rows before it reads a reply.
func (c *conn) Each(ctx context.Context, sql string, b *table.Batch) error {
	types, err := c.paramTypes(ctx, sql, b.Table.Columns)
	if err != nil || b.Rows == 0 {
		return err
	}
	encoders := make([]scalar.Formatter, len(b.Columns))
	for i, column := range b.Table.Columns {
		if types[i] == pgtype.JSONOID || types[i] == pgtype.JSONBOID || isArray(column) && kinds[types[i]] == table.String {
			encoders[i] = cast.NewFormatter(column.Type)
		} else {
			encoders[i] = textEncoder(column, currency{point: '.'})
		}
	}
	var batch pgconn.Batch
	var params [][]byte
	for row := range b.Rows {
		if params = appendParams(params[:0], b, row, encoders); row == 0 {
			batch.ExecParams(sql, params, types, nil, nil)
		} else {
			batch.ExecPrepared("", params, nil, nil)
		}
	}
	return blame(c.failure(ctx, c.pg.ExecBatch(ctx, &batch).Close()), b.Table.Names())
}

// paramTypes declares numbers and the like as the Java driver does. Strings and nested
// values take the type that their place asks for, or text where nothing tells.
func (c *conn) paramTypes(ctx context.Context, sql string, columns []table.Column) ([]uint32, error) {
	types := make([]uint32, len(columns))
	for i, column := range columns {
		types[i] = paramTypes[column.Type.Kind]
	}
	for {
		var d *pgconn.StatementDescription
		err := c.attempt(ctx, func() (err error) {
			d, err = c.describe(ctx, sql, types)
			return err
		})
		if err == nil {
			return d.ParamOIDs, nil
		}
		n := undetermined(err)
		if n < 1 || n > len(types) || types[n-1] != 0 {
			return nil, err
		}
		types[n-1] = pgtype.TextOID
	}
}

// attempt keeps a failure from ending the transaction, if there is one.
func (c *conn) attempt(ctx context.Context, try func() error) error {
	if c.pg.TxStatus() != 'T' {
		return try()
	}
	if err := c.run(ctx, "SAVEPOINT culvert_attempt"); err != nil {
		return err
	}
	failure := try()
	if err := c.run(ctx, "ROLLBACK TO culvert_attempt; RELEASE culvert_attempt"); err != nil {
		return err
	}
	return failure
}
