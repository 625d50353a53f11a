package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func columnsText(t *table.Table) string {
	parts := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		parts[i] = c.Name + "<" + typeText(c.Type) + ">"
	}
	return strings.Join(parts, ", ")
}

// typeText spells a type as SeaTunnel's log does.
func typeText(t table.Type) string {
	switch {
	case t.Vector != "":
	case t.Kind == table.Decimal:
		return fmt.Sprintf("Decimal(%d, %d)", t.Precision, t.Scale)
	case t.Kind == table.Array:
		return "ARRAY<" + typeText(*t.Elem) + ">"
	case t.Kind == table.Map:
		return "Map<" + typeText(*t.Key) + ", " + typeText(*t.Elem) + ">"
	case t.Kind == table.Row:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Name + " " + typeText(f.Type)
		}
		return "ROW<" + strings.Join(parts, ",") + ">"
	}
	return strings.ToUpper(t.String())
}

// rowForm holds the parts that the lines of one table in one lane share.
type rowForm struct{ beforeIndex, beforeKind string }

func newRowForm(lane int, t *table.Table) rowForm {
	return rowForm{
		beforeIndex: fmt.Sprintf("subtaskIndex=%d  rowIndex=", lane),
		beforeKind:  fmt.Sprintf(":  SeaTunnelRow#tableId=%s SeaTunnelRow#kind=", t.ID),
	}
}

func (f rowForm) appendRow(dst []byte, index int64, b *table.Batch, row int) []byte {
	dst = strconv.AppendInt(append(dst, f.beforeIndex...), index, 10)
	dst = append(append(append(dst, f.beforeKind...), b.Kind(row).String()...), " : "...)
	for i, a := range b.Columns {
		if dst = separate(dst, i); !table.IsNull(a, row) {
			dst = appendValue(dst, b.Table.Columns[i].Type, a, row)
		}
	}
	return dst
}

// appendValue differs from [scalar.AppendText] in that maps, at any depth, are JSON.
func appendValue(dst []byte, t table.Type, a arrow.Array, i int) []byte {
	if table.IsNull(a, i) {
		return append(dst, "null"...)
	}
	switch a := a.(type) {
	case *array.Map:
		return jsonl.AppendValue(dst, t, a, i)
	case *array.List:
		dst = append(dst, '[')
		from, to := a.ValueOffsets(i)
		for n := range int(to - from) {
			dst = appendValue(separate(dst, n), *t.Elem, a.ListValues(), int(from)+n)
		}
	case *array.Struct:
		dst = append(dst, '[')
		for n, f := range t.Fields {
			dst = appendValue(separate(dst, n), f.Type, a.Field(n), i)
		}
	default:
		return scalar.AppendText(dst, t, a, i)
	}
	return append(dst, ']')
}

// separate appends what stands before item n of a list.
func separate(dst []byte, n int) []byte {
	if n > 0 {
		return append(dst, ", "...)
	}
	return dst
}

// appendLine appends text as one line that cannot drive a terminal.
func appendLine(dst, text []byte) []byte {
	return append(append(dst, diag.Printable(string(text), "\t")...), '\n')
}
