package schema

import (
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/table"
)

// AppendLiteral converts a value of a job file to the column's type and appends
// it. If it does not convert, nothing is appended and the problem is at v's place.
func AppendLiteral(into *table.ColumnBuilder, v *hocon.Value) *diag.Error {
	if err := jsonl.AppendLiteral(into, []byte(v.JSON())); err != nil {
		return diag.From(err, diag.BadValue).At(v.Pos)
	}
	return nil
}
