package connectors

import (
	"fmt"
	"io"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestLocalFilePassesTheSuite(t *testing.T) {
	t.Parallel()
	awkward := connectortest.Subject{Nanos: true}
	xml := connectortest.Subject{Nanos: true, Without: []string{"c_bytes"}} // it holds bytes only as text
	nested := []string{"c_array", "c_map", "c_row", "c_deep"}
	for _, c := range []struct {
		name, both, sink, source string
		subject                  connectortest.Subject
	}{
		{name: "parquet", both: "file_format_type = parquet"},
		{name: "json", both: "file_format_type = json", subject: awkward},
		{name: "text", both: "file_format_type = text", subject: connectortest.Subject{Nanos: true, Plain: true}},
		{name: "csv", both: "file_format_type = csv", subject: connectortest.Subject{Nanos: true, Plain: true}},
		{
			// Delimited text holds bytes only as text, and no null inside a nested value.
			name: "csv with awkward text, a header and a fixed name", both: `file_format_type = csv, null_format = "\\N", encoding = UTF-16`,
			sink:   "enable_header_write = true, file_name_expression = part, is_enable_transaction = false, batch_size = 25",
			source: "csv_use_header_line = true", subject: connectortest.Subject{Nanos: true, Without: append(nested, "c_bytes")},
		},
		{"excel", "file_format_type = excel", "sheet_max_rows = 40", "use_header_line = true", awkward},
		{"xml", "file_format_type = xml, xml_row_tag = row", "encoding = GBK", "", xml},
		{"xml attributes in zstd", "file_format_type = xml, xml_row_tag = row, xml_use_attr_format = true", "compress_codec = zstd", "", xml},
		{"json in gzip", "file_format_type = json", "compress_codec = gzip", "", awkward},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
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
