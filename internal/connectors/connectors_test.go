package connectors

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestFakeSourcePassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{New: func(_ *testing.T, of *table.Table) connectortest.Fixture {
		return connectortest.Fixture{
			Registry: All(io.Discard),
			Source:   fmt.Sprintf("FakeSource { row.num = %d, split.num = 2, %s }", connectortest.Rows, connectortest.Schema(of)),
		}
	}})
}

func TestConsolePassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(*testing.T, *table.Table) connectortest.Fixture {
		var out bytes.Buffer
		return connectortest.Fixture{
			Registry: All(&out),
			Sink:     "Console {}",
			Count:    func() int { return bytes.Count(out.Bytes(), []byte("\nsubtaskIndex=")) },
		}
	}})
}

func TestAssertPassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(*testing.T, *table.Table) connectortest.Fixture {
		return connectortest.Fixture{Registry: All(io.Discard), Sink: fmt.Sprintf(`Assert { rules {
			row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[1]d }]
			field_rules = [{ field_name = id, field_type = bigint, field_value = [{ rule_type = NOT_NULL }] }]
		} }`, connectortest.Rows)}
	}})
}

func TestLocalFilePassesTheSuite(t *testing.T) {
	nested := []string{"c_array", "c_map", "c_row", "c_deep"}
	for _, c := range []struct {
		name, both, sink, source string
		subject                  connectortest.Subject
	}{
		{name: "parquet", both: "file_format_type = parquet"},
		{name: "json", both: "file_format_type = json", subject: connectortest.Subject{Nanos: true}},
		{name: "text", both: "file_format_type = text", subject: connectortest.Subject{Nanos: true, Plain: true}},
		{name: "csv", both: "file_format_type = csv", subject: connectortest.Subject{Nanos: true, Plain: true}},
		{
			// Delimited text holds bytes only as text, and no null inside a nested value.
			name: "csv with awkward text, a header and a fixed name", both: `file_format_type = csv, null_format = "\\N", encoding = UTF-16`,
			sink:   "enable_header_write = true, file_name_expression = part, is_enable_transaction = false, batch_size = 25",
			source: "csv_use_header_line = true", subject: connectortest.Subject{Nanos: true, Without: append(nested, "c_bytes")},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.subject.New = func(t *testing.T, of *table.Table) connectortest.Fixture {
				common := fmt.Sprintf("path = %q, %s", t.TempDir(), c.both)
				return connectortest.Fixture{
					Registry: All(io.Discard),
					Sink:     fmt.Sprintf("LocalFile { %s\n%s }", common, c.sink),
					Source:   fmt.Sprintf("LocalFile { %s\n%s\n%s }", common, c.source, connectortest.Schema(of)),
				}
			}
			connectortest.Run(t, c.subject)
		})
	}
}
