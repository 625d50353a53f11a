//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// shape is a table that is unlike the orders. Its rows, and the job that turns them into
// Parquet, are generated into a folder of its name.
type shape struct {
	name   string
	format fileFormat
	// ordersPerRow sizes the table to take about as long as the orders.
	ordersPerRow int
	columns      []column
}

// statedCSV spares DuckDB the guessing of a dialect, which takes it long in wide tables and in many files.
var statedCSV = fileFormat{"csv", `header = true, auto_detect = false, delim = ',', quote = '"', escape = '"'`}

type column struct {
	name string
	columnType
}

// columnType is a type as a job and DuckDB spell it, and the SQL for a value. That may use
// the row's number i, and ?, a random number of the cell.
type columnType struct{ job, duckdb, value string }

const (
	pickCity = "['Lyon', 'São Paulo', 'Köln', '上海', 'Austin', 'Pune', 'Lagos'][1 + ? % 7]"
	pickWord = "['the', 'order', 'was', 'late,', 'and', 'a', 'parcel', 'said', '\"fragile\"', 'but', 'nobody', 'rang.', 'We', 'called', 'twice', E'again\\n', 'Köln', 'of']"
)

var (
	rowID      = column{"id", columnType{"bigint", "BIGINT", "i"}}
	plainTypes = []columnType{
		{"int", "INTEGER", "? % 1000"},
		{"string", "VARCHAR", pickCity},
		{"double", "DOUBLE", "? % 100000 / 1000"},
		{"bigint", "BIGINT", "? % 10000000000"},
		{"boolean", "BOOLEAN", "? % 4 = 0"},
		{"decimal(12,2)", "DECIMAL(12,2)", "? % 10000000 * 0.01"},
		{"string", "VARCHAR", "'ref ' || hex(? % 4000000000)"},
		{"timestamp", "TIMESTAMP", "TIMESTAMP '2025-01-01' + to_seconds(i * 7 + ? % 5)"},
	}
)

// mixedColumns returns an id and n-1 columns of the plain types, with their values put into a template.
func mixedColumns(n int, template string) []column {
	columns := []column{rowID}
	for i := range n - 1 {
		t := plainTypes[i%len(plainTypes)]
		t.value = strings.Replace(template, "VALUE", t.value, 1)
		columns = append(columns, column{fmt.Sprintf("c%03d", i+1), t})
	}
	return columns
}

func wideShape() shape { return shape{"300-columns", statedCSV, 30, mixedColumns(300, "VALUE")} }

func sparseShape() shape {
	return shape{"mostly-nulls", statedCSV, 1, mixedColumns(40, "CASE WHEN ? // 1000003 % 20 = 0 THEN VALUE END")}
}

// longTextShape has about 2 KB in a cell, with commas, quotes and line breaks.
func longTextShape() shape {
	word := "CASE WHEN hash(i, w) % 5 = 0 THEN hex(hash(w, i) % 100000) ELSE " + pickWord + "[1 + (hash(i, w) // 5 % 18)::INT] END"
	return shape{"long-text", statedCSV, 20, []column{
		rowID,
		{"city", plainTypes[1]},
		{"body", columnType{"string", "VARCHAR", "array_to_string([" + word + " FOR w IN range(50 + ? % 700)], ' ')"}},
	}}
}

func nestedShape() shape {
	return shape{"nested-json", jsonFormat, 2, []column{
		rowID,
		{"customer", columnType{
			"{ id = int, email = string, address { city = string, zip = int } }", "STRUCT(id INTEGER, email VARCHAR, address STRUCT(city VARCHAR, zip INTEGER))",
			"{id: ? % 500000, email: 'user' || ? % 500000 || '@example.com', address: {city: " + pickCity + ", zip: ? // 7 % 90000}}"}},
		{"tags", columnType{"array<string>", "VARCHAR[]", "['tag' || hash(i, n) % 50 FOR n IN range(? % 6)]"}},
		{"prices", columnType{"array<double>", "DOUBLE[]", "[hash(n, i) % 100000 / 100 FOR n IN range(? % 8)]"}},
		{"counts", columnType{"map<string, int>", "MAP(VARCHAR, INTEGER)", "MAP {'views': ? % 1000, 'clicks': ? // 1000 % 30}"}},
	}}
}

const shapeJob = `env { job.mode = BATCH, parallelism = 2 }
source {
  LocalFile {
    path = "${data}/rows.%s", file_format_type = %[1]s%s
    schema { fields {
      %s
    } }
  }
}
sink { LocalFile { path = "${out}", file_format_type = parquet, compress_codec = snappy } }
`

func (sh shape) measure(s *setting) (result, error) {
	var fields, types, values []string
	for n, c := range sh.columns {
		spelled := c.job
		if !strings.HasPrefix(spelled, "{") {
			spelled = `"` + spelled + `"`
		}
		fields = append(fields, c.name+" = "+spelled)
		types = append(types, c.name+": "+literal(c.duckdb))
		value := strings.ReplaceAll(c.value, "?", fmt.Sprintf("(hash(i * 1000 + %d) >> 1)::BIGINT", n))
		values = append(values, fmt.Sprintf("(%s)::%s AS %s", value, c.duckdb, c.name))
	}
	dir, header := filepath.Join(s.data, sh.name), ""
	rows, job := filepath.Join(dir, "rows."+sh.format.name), filepath.Join(dir, "job.conf")
	if sh.format == statedCSV {
		header = ", skip_header_row_number = 1"
	}
	err := generate(dir, func() error {
		_, err := output(duckdb(fmt.Sprintf("COPY (SELECT %s FROM range(%d) t(i)) TO %s", strings.Join(values, ", "), max(1, s.rows/sh.ordersPerRow), literal(rows)))...)
		return errors.Join(err, os.WriteFile(job, fmt.Appendf(nil, shapeJob, sh.format.name, header, strings.Join(fields, "\n      ")), 0o644))
	})
	if err != nil {
		return result{}, err
	}
	return s.parquetContest(job, dir, sh.format.read(rows, "{"+strings.Join(types, ", ")+"}"))
}

// smallFiles runs csv-to-parquet on a third of the orders, cut into 10,000 files in 100 folders.
func (s *setting) smallFiles() (result, error) {
	const files = 10_000
	dir := filepath.Join(s.data, "10000-files")
	err := generate(dir, func() error {
		f, err := os.Open(statedCSV.orders(s.data))
		if err != nil {
			return err
		}
		defer f.Close() //nolint:errcheck // it is only read
		lines := bufio.NewScanner(f)
		lines.Scan()
		header := lines.Text() + "\n"
		for n := range files {
			text := []byte(header)
			for i := 0; i < max(1, s.rows/3/files) && lines.Scan(); i++ {
				text = append(append(text, lines.Bytes()...), '\n')
			}
			folder := filepath.Join(statedCSV.orders(dir), fmt.Sprintf("%02d", n/100))
			if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, fmt.Sprintf("%04d.csv", n)), text, 0o644)); err != nil {
				return err
			}
		}
		return lines.Err()
	})
	if err != nil {
		return result{}, err
	}
	// By default DuckDB takes a large buffer for each file, which more than doubles its time.
	tuned := fileFormat{statedCSV.name, statedCSV.options + ", buffer_size = 65536, max_line_size = 65536"}
	return s.parquetContest(statedCSV.jobFile(), dir, tuned.read(filepath.Join(statedCSV.orders(dir), "*", "*.csv"), orderColumns))
}
