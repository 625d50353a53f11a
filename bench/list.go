//go:build unix

package main

import "time"

// benchmark is one row of the table.
type benchmark struct {
	name    string
	measure func(*setting) (result, error)
	target  target
}

var (
	parquetTarget = target{ratio: 1, mebibytes: 200, sizeRatio: 1.1}
	tenfoldTarget = target{ratio: 11, memoryRatio: 1.25}
)

// benchmarks are in the order of the table.
var benchmarks = []benchmark{
	{"csv-to-parquet", csvFormat.toParquet, parquetTarget},
	{"json-to-parquet", jsonFormat.toParquet, target{ratio: 1, mebibytes: 200}},
	{"json-sql-json", (*setting).jsonSQLJSON, target{ratio: 1.25}},
	{"csv-to-parquet-tenfold", csvFormat.tenfold, tenfoldTarget},
	{"json-to-parquet-tenfold", jsonFormat.tenfold, tenfoldTarget},
	{"300-columns", wideShape().measure, parquetTarget},
	{"long-text", longTextShape().measure, parquetTarget},
	{"mostly-nulls", sparseShape().measure, parquetTarget},
	{"nested-json", nestedShape().measure, parquetTarget},
	{"10000-files", (*setting).smallFiles, parquetTarget},
	{"five-rows", (*setting).fiveRows, target{time: 150 * time.Millisecond}},
	{"pg-to-pg", postgresCopy.measure, target{ratio: 1, mebibytes: 150}},
	{"1000-tables", (*setting).smallTables, target{ratio: 1, mebibytes: 150}},
	{"mysql-to-mysql", mysqlCopy.measure, target{ratio: 1}},
	{"edge", (*setting).edge, target{ratio: 0.1, mebibytes: 40}},
	{"kafka-to-json", (*setting).kafka, target{ratio: 1.5}},
	{"cdc-backlog", (*setting).cdcBacklog, target{ratio: 1.25}},
	{"cdc-latency", (*setting).cdcLatency, target{time: time.Second}},
	{"cluster", (*setting).cluster, target{ratio: 1.15}},
	{"ledger-writes", (*setting).ledgerWrites, target{}},
}
