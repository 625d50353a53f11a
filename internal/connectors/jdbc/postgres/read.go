package postgres

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays    = 10957
	epochSeconds = epochDays * 24 * 60 * 60
)

func (c *conn) Read(ctx context.Context, q dialect.Query, into *dialect.Receiver) error {
	return c.reading(ctx, func() error { return c.read(ctx, q, into) })
}

// read describes the query first, and so reads a column as binary only if it
// still has the type that it was planned with.
func (c *conn) read(ctx context.Context, q dialect.Query, into *dialect.Receiver) error {
	d, err := c.describe(ctx, q.SQL, nil)
	if err != nil {
		return err
	}
	if len(d.Fields) != len(into.Columns) {
		return diag.StatementFailed.Errorf("the query now gives %d columns, and gave %d when the job began", len(d.Fields), len(into.Columns))
	}
	formats, decoders := make([]int16, len(d.Fields)), make([]scalar.Parser, len(d.Fields))
	for i, f := range d.Fields {
		if decoders[i] = binaryDecoder(f.DataTypeOID, into.Table.Columns[i].Type); decoders[i] != nil {
			formats[i] = pgtype.BinaryFormatCode
		} else {
			decoders[i] = textDecoder(into.Table.Columns[i])
		}
	}

	reading, stop := context.WithCancel(ctx)
	defer stop()
	result := c.pg.ExecPrepared(reading, "", paramsOf(q), nil, formats)
	for err == nil && result.NextRow() {
		size := 0
		for i, value := range result.Values() {
			size += len(value) + 4
			if value == nil {
				into.Columns[i].AppendNull()
			} else if err := decoders[i](into.Columns[i], value); err != nil {
				into.Refuse(i, string(value), err)
			}
		}
		err = into.EndRow(size)
	}
	if err != nil {
		stop()
		_, _ = result.Close() // it ends with the cancellation
		return err
	}
	_, err = result.Close()
	return c.failure(ctx, err)
}

// binaryDecoder returns nil for a type that is read as text.
func binaryDecoder(oid uint32, t table.Type) scalar.Parser {
	if oid == moneyOID && t.Kind == table.Decimal && !t.Wide() {
		return fixed(8, func(into *table.ColumnBuilder, v []byte) { into.AppendDecimal128(decimal128.FromI64(int64Of(v))) })
	}
	if kind, ok := kinds[oid]; !ok || kind != t.Kind {
		return nil
	}
	switch t.Kind {
	case table.Boolean:
		return fixed(1, func(into *table.ColumnBuilder, v []byte) { into.AppendBool(v[0] != 0) })
	case table.SmallInt:
		return fixed(2, func(into *table.ColumnBuilder, v []byte) { into.AppendInt16(int16(binary.BigEndian.Uint16(v))) })
	case table.Int, table.Float:
		return fixed(4, func(into *table.ColumnBuilder, v []byte) { into.AppendInt32(int32(binary.BigEndian.Uint32(v))) })
	case table.BigInt, table.Double:
		return fixed(8, func(into *table.ColumnBuilder, v []byte) { into.AppendInt64(int64Of(v)) })
	case table.Date:
		return fixed(4, func(into *table.ColumnBuilder, v []byte) { into.AppendInt32(daysOf(v)) })
	case table.Time:
		return fixed(8, func(into *table.ColumnBuilder, v []byte) { into.AppendInt64(int64Of(v) * 1000) })
	case table.Timestamp, table.TimestampTZ:
		return fixed(8, func(into *table.ColumnBuilder, v []byte) { into.AppendDateTime(dateTimeOf(v)) })
	case table.Bytes:
		return verbatim
	}
	return nil
}

func fixed(width int, decode func(*table.ColumnBuilder, []byte)) scalar.Parser {
	return func(into *table.ColumnBuilder, value []byte) error {
		if len(value) != width {
			return diag.BadValue.Errorf("the server sent %d bytes for a value of %d", len(value), width)
		}
		decode(into, value)
		return nil
	}
}

// verbatim serves strings too, since the server checks what it sends as UTF-8.
func verbatim(into *table.ColumnBuilder, value []byte) error {
	into.AppendBytes(value)
	return nil
}

func int64Of(v []byte) int64 { return int64(binary.BigEndian.Uint64(v)) }

func daysOf(v []byte) int32 {
	switch days := int32(binary.BigEndian.Uint32(v)); days {
	case math.MaxInt32:
		return table.InfiniteDays
	case math.MinInt32:
		return -table.InfiniteDays
	default:
		return days + epochDays
	}
}

func dateTimeOf(v []byte) table.DateTime {
	micros := int64Of(v)
	switch micros {
	case math.MaxInt64:
		return table.DateTime{Seconds: table.InfiniteSeconds}
	case math.MinInt64:
		return table.DateTime{Seconds: -table.InfiniteSeconds}
	}
	seconds, rest := micros/1e6, micros%1e6
	if rest < 0 {
		seconds, rest = seconds-1, rest+1e6
	}
	return table.DateTime{Seconds: seconds + epochSeconds, Nanos: int32(rest * 1000)}
}

func textDecoder(c table.Column) scalar.Parser {
	switch {
	case c.Type.Kind == table.String && isArray(c) && c.Nominal != nil:
		var json []byte
		return func(into *table.ColumnBuilder, text []byte) error {
			if isFlat(text) {
				json = appendJSON(json[:0], text, c.Nominal.Elem.Kind)
				text = json
			}
			return verbatim(into, text)
		}
	case c.Type.Kind == table.String:
		return verbatim
	case c.Type.Kind == table.Array && !c.Type.Elem.Kind.Nested():
		return arrayDecoder(c.Type)
	case c.Type.Kind.Nested() || c.Type.Kind == table.Bytes:
		return func(_ *table.ColumnBuilder, text []byte) error { return unfit(text, c.Type) }
	}
	parse := scalar.NewParser(c.Type, scalar.Formats{})
	return func(into *table.ColumnBuilder, text []byte) error {
		if parse(into, text) != nil {
			return unfit(text, c.Type)
		}
		return nil
	}
}

func arrayDecoder(t table.Type) scalar.Parser {
	parse := scalar.NewParser(*t.Elem, scalar.Formats{})
	var scratch []byte
	return func(into *table.ColumnBuilder, text []byte) error {
		if !isFlat(text) {
			return diag.BadValue.Errorf("%s does not fit %s, which has one dimension and starts at 1", scalar.Quote(text), t).Fix(castFix)
		}
		scratch = append(scratch[:0], text...)
		for item := range items(scratch) {
			if item == nil {
				into.Child(0).AppendNull()
			} else if parse(into.Child(0), item) != nil {
				return unfit(text, t)
			}
		}
		into.EndNested()
		return nil
	}
}

const castFix = "cast the column in the source's `query`, to text or to a type that holds the value"

func unfit(text []byte, t table.Type) error {
	return diag.BadValue.Errorf("%s does not fit %s", scalar.Quote(text), t).Fix(castFix)
}

func (c *conn) Values(ctx context.Context, q dialect.Query, columns []table.Column) (rows [][]*string, err error) {
	err = c.reading(ctx, func() (err error) {
		rows, err = c.values(ctx, q, columns)
		return err
	})
	return rows, err
}

func (c *conn) values(ctx context.Context, q dialect.Query, columns []table.Column) ([][]*string, error) {
	if err := checkSQL(q.SQL); err != nil {
		return nil, err
	}
	// The text of an instant is in the session's zone, which the URL may set.
	var formats []int16
	if slices.ContainsFunc(columns, func(c table.Column) bool { return c.Type.Kind == table.TimestampTZ }) {
		d, err := c.describe(ctx, q.SQL, nil)
		if err != nil {
			return nil, err
		}
		formats = make([]int16, len(d.Fields))
		for i, f := range d.Fields {
			if f.DataTypeOID == pgtype.TimestamptzOID {
				formats[i] = pgtype.BinaryFormatCode
			}
		}
	}
	var rows [][]*string
	result := c.pg.ExecParams(ctx, q.SQL, paramsOf(q), nil, nil, formats)
	for result.NextRow() {
		row := make([]*string, len(result.Values()))
		for i, value := range result.Values() {
			switch {
			case value == nil:
			case formats != nil && formats[i] == pgtype.BinaryFormatCode && len(value) == 8:
				row[i] = new(utcText(dateTimeOf(value)))
			default:
				row[i] = new(string(value))
			}
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, c.failure(ctx, err)
}

func utcText(v table.DateTime) string {
	column := table.Column{Type: table.Of(table.Timestamp)}
	one := table.NewColumnBuilder(column.Type)
	one.AppendDateTime(v)
	return string(textEncoder(column, currency{})(nil, one.Finish(), 0))
}
