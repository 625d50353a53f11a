//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const orderColumns = `{id: 'BIGINT', customer_id: 'INTEGER', status: 'VARCHAR', city: 'VARCHAR', email: 'VARCHAR',
	amount: 'DECIMAL(12,2)', weight: 'DOUBLE', gift: 'BOOLEAN', created_at: 'TIMESTAMP', note: 'VARCHAR'}`

// fileFormat is a format of the input, with what DuckDB needs to read it.
type fileFormat struct{ name, options string }

var (
	csvFormat  = fileFormat{"csv", "header = true"}
	jsonFormat = fileFormat{"json", "format = 'newline_delimited'"}
)

// read is DuckDB's relation of the files of a glob.
func (f fileFormat) read(glob, columns string) string {
	return fmt.Sprintf("read_%s(%s, %s, columns = %s)", f.name, literal(glob), f.options, columns)
}

func (f fileFormat) orders(dir string) string { return filepath.Join(dir, "orders."+f.name) }

func (f fileFormat) jobFile() string { return "bench/" + f.name + "-to-parquet.conf" }

func duckdb(sql string) []string {
	return []string{"duckdb", "-no-init", "-list", "-noheader", "-c", sql}
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (s *setting) out(name string) string { return filepath.Join(s.scratch, "out", name) }

// fileJob runs a job that reads from the folder data and writes into the folder out.
func (s *setting) fileJob(file, data, out string) side {
	return side{
		reset:   func() error { return os.RemoveAll(out) },
		command: []string{s.culvert, "run", file, "-i", "data=" + data, "-i", "out=" + out},
	}
}

// duckdbCopy has DuckDB write a query's rows to a file.
func duckdbCopy(query, file, options string) side {
	return side{reset: func() error { return os.RemoveAll(file) }, command: duckdb(fmt.Sprintf("COPY (%s) TO %s %s", query, literal(file), options))}
}

// parquetContest times a job that writes Parquet beside DuckDB writing the relation read.
func (s *setting) parquetContest(file, data, read string) (result, error) {
	theirs := filepath.Join(s.scratch, "peer.parquet")
	return contest{
		culvert: s.fileJob(file, data, s.out("")), peerName: "DuckDB", peer: duckdbCopy("FROM "+read, theirs, "(COMPRESSION snappy)"),
		compare: func() (sizes, error) { return compareFiles(s.out("*.parquet"), theirs, "%s") },
	}.measure(s.runs)
}

func (f fileFormat) toParquet(s *setting) (result, error) {
	return s.parquetContest(f.jobFile(), s.data, f.read(f.orders(s.data), orderColumns))
}

// tenfold times the job on ten links to its input, which take no room, beside the job on one.
func (f fileFormat) tenfold(s *setting) (result, error) {
	const times = 10
	in := filepath.Join(s.scratch, "tenfold")
	if err := linkCopies(f.orders(s.data), f.orders(in), times); err != nil {
		return result{}, err
	}
	defer os.RemoveAll(s.out("")) //nolint:errcheck // only scratch
	return contest{
		culvert: s.fileJob(f.jobFile(), in, s.out("ten")), peer: s.fileJob(f.jobFile(), s.data, s.out("one")), peerName: "a tenth of the rows",
		warm: true, note: fmt.Sprintf("the same %d rows as the input", times*s.rows),
		compare: func() (sizes, error) {
			const digest = "SELECT count(*) * %d, sum(hash(t)) * %[1]d FROM %s t"
			want, err1 := output(duckdb(fmt.Sprintf(digest, times, f.read(f.orders(s.data), orderColumns)))...)
			got, err2 := output(duckdb(fmt.Sprintf(digest, 1, literal(s.out("ten/*.parquet"))))...)
			if err := errors.Join(err1, err2); err != nil || got == want {
				return sizes{}, err
			}
			return sizes{}, fmt.Errorf("the output holds %s, and the input %s", got, want)
		},
	}.measure(min(s.runs, 3))
}

// linkCopies fills a folder with hard links to a file.
func linkCopies(file, dir string, copies int) error {
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755))
	for i := range copies {
		err = errors.Join(err, os.Link(file, filepath.Join(dir, fmt.Sprintf("%03d%s", i, filepath.Ext(file)))))
	}
	return err
}

func (s *setting) jsonSQLJSON() (result, error) {
	theirs := filepath.Join(s.scratch, "peer.json")
	query := "SELECT id, upper(city) AS city, amount + 5 AS amount FROM " + jsonFormat.read(jsonFormat.orders(s.data), orderColumns) + " WHERE status <> 'returned'"
	return contest{
		culvert: s.fileJob("bench/json-sql-json.conf", s.data, s.out("")), peerName: "DuckDB", peer: duckdbCopy(query, theirs, ""),
		compare: func() (sizes, error) {
			return compareFiles(s.out("*.json"), theirs, "read_json(%s, columns = {id: 'BIGINT', city: 'VARCHAR', amount: 'DECIMAL(18,4)'})")
		},
	}.measure(s.runs)
}

func (s *setting) fiveRows() (result, error) {
	return contest{culvert: s.fileJob("bench/five-rows.conf", s.data, s.out("")), compare: func() (sizes, error) {
		count, err := output(duckdb("SELECT count(*) FROM " + literal(s.out("*.parquet")))...)
		if err == nil && count != "5" {
			err = fmt.Errorf("the output has %s rows", count)
		}
		return sizes{}, err
	}}.measure(s.runs)
}

// compareFiles checks that two globs hold the same rows, and returns their sizes.
// Read is the relation of a glob, with %s for it.
func compareFiles(ours, theirs, read string) (sizes, error) {
	differing, err := output(duckdb(fmt.Sprintf("SELECT count(*) FROM ((FROM %[1]s EXCEPT ALL FROM %[2]s) UNION ALL (FROM %[2]s EXCEPT ALL FROM %[1]s))",
		fmt.Sprintf(read, literal(ours)), fmt.Sprintf(read, literal(theirs))))...)
	if err != nil || differing != "0" {
		return sizes{}, errors.Join(fmt.Errorf("the outputs differ in %s rows", differing), err)
	}
	our, err1 := sizeOf(ours)
	their, err2 := sizeOf(theirs)
	return sizes{our, their}, errors.Join(err1, err2)
}

func sizeOf(glob string) (bytes int64, err error) {
	paths, err := filepath.Glob(glob)
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		bytes += info.Size()
	}
	return bytes, err
}
