//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func eachSample(t *testing.T, folder, pattern string, test func(d *desk, path string)) {
	paths, err := filepath.Glob(filepath.Join(testkit.Samples(t, folder), pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s in %s: %v", pattern, folder, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(newDesk(t), path) })
	}
}

// declare returns a schema block with the columns and types that DuckDB finds.
func (d *desk) declare(relation string) string {
	return "schema { fields {\n" + d.query(fmt.Sprintf(
		`SELECT format('"{}" = {}', column_name, replace(column_type, 'VARCHAR', 'string')) FROM (DESCRIBE FROM %s)`, relation)) + "\n} }"
}

func TestPublicTablesConvertToEveryFormat(t *testing.T) {
	t.Parallel()
	eachSample(t, "tables", "*.?sv", func(d *desk, path string) {
		original := fmt.Sprintf("read_csv('%s', sample_size = -1)", path)
		delimiter := map[string]string{".csv": ",", ".tsv": "\t"}[filepath.Ext(path)]
		d.job("parallelism = 3", fmt.Sprintf("LocalFile { plugin_output = t, path = %q, file_format_type = csv, field_delimiter = %q, csv_use_header_line = true\n%s }",
			path, delimiter, d.declare(original)),
			`LocalFile { plugin_input = t, path = out, file_format_type = parquet }
			LocalFile { plugin_input = t, path = out, file_format_type = json }
			LocalFile { plugin_input = t, path = out, file_format_type = csv, enable_header_write = true }`)
		d.run(0, "run", "job.conf").neverSays("WARN", "warning")
		for _, format := range []string{"parquet", "json", "csv"} {
			d.expectSame("'out/*."+format+"'", original)
		}
	})
}

func TestCSVEdgeCasesGiveTheirExpectedRows(t *testing.T) {
	t.Parallel()
	eachSample(t, "csv-spectrum", "*.csv", func(d *desk, path string) {
		schema := d.declare(fmt.Sprintf("read_csv('%s', header = true, all_varchar = true)", path))
		d.job("", fmt.Sprintf("LocalFile { path = %q, file_format_type = csv, csv_use_header_line = true\n%s }", path, schema),
			"LocalFile { path = out, file_format_type = parquet }")
		d.run(0, "run", "job.conf")
		expected, err := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
		d.check(err)
		// Some copies of the CSV files have lost their carriage returns to git.
		if source, _ := os.ReadFile(path); !bytes.Contains(source, []byte("\r")) {
			expected = bytes.ReplaceAll(expected, []byte(`\r`), nil)
		}
		var got, want []map[string]*string
		d.check(json.Unmarshal(expected, &want))
		d.check(json.Unmarshal([]byte(d.query("SELECT to_json(list(t)) FROM 'out/*.parquet' t")), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			d.Error(diff)
		}
	})
}

func TestParquetFromOtherWritersKeepsItsValuesAndTypes(t *testing.T) {
	t.Parallel()
	eachSample(t, "parquet", "*.parquet", func(d *desk, path string) {
		d.job("parallelism = 2", fmt.Sprintf("LocalFile { path = %q, file_format_type = parquet }", path),
			"LocalFile { path = out, file_format_type = parquet, compress_codec = zstd }")
		d.run(0, "run", "job.conf")
		d.expectSame("'out/*.parquet'", "'"+path+"'")
		d.expect("SELECT column_name, column_type FROM (DESCRIBE FROM 'out/*.parquet')", d.query("SELECT column_name, column_type FROM (DESCRIBE FROM '"+path+"')"))
	})
}
