package mysql

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"io"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// stream passes each row of a SELECT to take, which must not keep it. It always
// prepares the statement, since only the binary protocol gives a FLOAT exactly.
func (c *conn) stream(ctx context.Context, q dialect.Query, width int, take func([]driver.Value) error) error {
	c.goHome(ctx)
	var stopped error
	err := c.call(ctx, func() error {
		prepared, err := c.db.PrepareContext(ctx, q.SQL)
		if err != nil {
			return err
		}
		defer prepared.Close() //nolint:errcheck // a failure shows in the next call
		rows, err := prepared.(driver.StmtQueryContext).QueryContext(ctx, c.arguments(q.Params))
		if err != nil {
			return err
		}
		defer rows.Close() //nolint:errcheck // likewise
		row := make([]driver.Value, len(rows.Columns()))
		if len(row) != width {
			stopped = diag.StatementFailed.Errorf("the statement now gives %d columns, and gave %d when the job began", len(row), width)
		}
		for stopped == nil {
			if err := rows.Next(row); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			stopped = take(row)
		}
		c.abandon(ctx) // closing the rows would read all the rest
		return nil
	})
	if stopped != nil {
		return stopped
	}
	return err
}

func (c *conn) Read(ctx context.Context, q dialect.Query, into *dialect.Receiver) error {
	const cellBytes = 8
	decoders := make([]decoder, len(into.Columns))
	for i := range decoders {
		decoders[i] = c.decoder(into, i)
	}
	return c.stream(ctx, q, len(decoders), func(row []driver.Value) error {
		size := cellBytes * len(row)
		for i, value := range row {
			if value == nil {
				into.Columns[i].AppendNull()
				continue
			}
			if text, ok := value.([]byte); ok {
				size += len(text)
			}
			if err := decoders[i](value); err != nil {
				into.Refuse(i, string(appendValue(nil, value)), err)
			}
		}
		return into.EndRow(size)
	})
}

func (c *conn) Values(ctx context.Context, q dialect.Query, columns []table.Column) (rows [][]*string, err error) {
	err = c.stream(ctx, q, len(columns), func(row []driver.Value) error {
		cells := make([]*string, len(row))
		for i, value := range row {
			if value != nil {
				cells[i] = new(c.boundText(appendValue(nil, value), columns[i]))
			}
		}
		rows = append(rows, cells)
		return nil
	})
	return rows, err
}

// boundText gives a value the form that [dialect.Rows] promises. arguments undoes it.
func (c *conn) boundText(text []byte, of table.Column) string {
	switch {
	case of.Type.Kind == table.Bytes:
		return hex.EncodeToString(text)
	case zoned(of):
		return shift(string(text), -c.offset)
	case of.Type.Kind == table.Decimal:
		for len(text) > 1 && text[0] == '0' && text[1] != '.' { // ZEROFILL
			text = text[1:]
		}
	}
	return string(text)
}

func (c *conn) arguments(params []dialect.Param) []driver.NamedValue {
	arguments := make([]driver.NamedValue, len(params))
	for i, p := range params {
		if p.Of != nil && zoned(*p.Of) {
			p.Text = shift(p.Text, c.offset)
		}
		arguments[i] = driver.NamedValue{Ordinal: i + 1, Value: p.Text}
	}
	return arguments
}

// appendValue appends a value of the driver as text, and nothing for a null.
func appendValue(dst []byte, value driver.Value) []byte {
	switch v := value.(type) {
	case []byte:
		return append(dst, v...)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float32:
		return strconv.AppendFloat(dst, float64(v), 'f', -1, 32)
	case float64:
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	}
	return dst
}
