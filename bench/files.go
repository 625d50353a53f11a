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

func duckdb(sql string) []string {
	return []string{"duckdb", "-no-init", "-list", "-noheader", "-c", sql}
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (s *setting) fileBenchmarks() []benchmark {
	out, peerOut := filepath.Join(s.scratch, "out"), filepath.Join(s.scratch, "peer.parquet")
	ours := filepath.Join(out, "*.parquet")
	job := func(name string, variables ...string) side {
		command := append([]string{s.culvert, "run", "bench/" + name + ".conf", "-i", "out=" + out}, variables...)
		return side{reset: func() error { return os.RemoveAll(out) }, command: command}
	}
	orders := func(format, options string) string {
		return fmt.Sprintf("read_%s(%s, %s, columns = %s)", format, literal(filepath.Join(s.data, "orders."+format)), options, orderColumns)
	}
	toParquet := func(format, options string) benchmark {
		name, read := format+"-to-parquet", orders(format, options)
		return benchmark{
			name: name, culvert: job(name, "-i", "data="+s.data), peerName: "DuckDB",
			peer:    side{reset: func() error { return os.RemoveAll(peerOut) }, command: duckdb(fmt.Sprintf("COPY (FROM %s) TO %s (COMPRESSION snappy)", read, literal(peerOut)))},
			compare: func() (string, error) { return compareFiles(ours, peerOut, "%s") },
		}
	}
	const jsonLines = "format = 'newline_delimited'"
	peerJSON := filepath.Join(s.scratch, "peer.json")
	query := "SELECT id, upper(city) AS city, amount + 5 AS amount FROM " + orders("json", jsonLines) + " WHERE status <> 'returned'"
	sql := benchmark{
		name: "json-sql-json", culvert: job("json-sql-json", "-i", "data="+s.data), peerName: "DuckDB",
		peer: side{reset: func() error { return os.RemoveAll(peerJSON) }, command: duckdb(fmt.Sprintf("COPY (%s) TO %s", query, literal(peerJSON)))},
		compare: func() (string, error) {
			return compareFiles(filepath.Join(out, "*.json"), peerJSON, "read_json(%s, columns = {id: 'BIGINT', city: 'VARCHAR', amount: 'DECIMAL(18,4)'})")
		},
	}
	fiveRows := benchmark{name: "five-rows", culvert: job("five-rows"), compare: func() (string, error) {
		count, err := output(duckdb("SELECT count(*) FROM " + literal(ours))...)
		if err == nil && count != "5" {
			err = fmt.Errorf("the output has %s rows", count)
		}
		return "", err
	}}
	return []benchmark{toParquet("csv", "header = true"), toParquet("json", jsonLines), sql, fiveRows}
}

// compareFiles checks that two globs hold the same rows, and compares their sizes.
// Read is the relation of a glob, with %s for it.
func compareFiles(ours, theirs, read string) (string, error) {
	differing, err := output(duckdb(fmt.Sprintf("SELECT count(*) FROM ((FROM %[1]s EXCEPT ALL FROM %[2]s) UNION ALL (FROM %[2]s EXCEPT ALL FROM %[1]s))",
		fmt.Sprintf(read, literal(ours)), fmt.Sprintf(read, literal(theirs))))...)
	if err != nil || differing != "0" {
		return "", errors.Join(fmt.Errorf("the outputs differ in %s rows", differing), err)
	}
	our, err1 := sizeOf(ours)
	their, err2 := sizeOf(theirs)
	return fmt.Sprintf("%.0f MB, %.2f× the peer's", our/1e6, our/their), errors.Join(err1, err2)
}

func sizeOf(glob string) (bytes float64, err error) {
	paths, err := filepath.Glob(glob)
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		bytes += float64(info.Size())
	}
	return bytes, err
}
