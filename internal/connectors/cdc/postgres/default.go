package postgres

import (
	"context"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/table"
)

// defaultOf reads what the older rows of a table hold in a column as the log's values
// are read, and spells it as [table.Column.Default] has it.
func defaultOf(ctx context.Context, conn dialect.Conn, oid uint32, number int, c table.Column) (*string, error) {
	rows, err := query(ctx, conn, `SELECT array_to_string(attmissingval, '') FROM pg_attribute
		WHERE attrelid = $1 AND attnum = $2 AND atthasmissing`, oidText(oid), strconv.Itoa(number))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	value := table.NewColumnBuilder(c.Type)
	if jdbc.TextDecoder(c)(value, []byte(rows[0][0])) != nil {
		return &rows[0][0], nil //nolint:nilerr // the sink cannot read it either, and says so
	}
	cell := value.Finish()
	if raw, ok := cell.(*array.Binary); ok {
		return new(string(raw.Value(0))), nil
	}
	return new(string(cast.NewFormatter(c.Type)(nil, cell, 0))), nil
}
