package diag

// Problems with Parquet files.
var (
	BadParquet = Define("BAD_PARQUET",
		"A file is not Parquet, is cut short, or is damaged inside.",
		"If the file is still being written or copied, wait for it. If it is of another format, move it away or leave it out with `file_filter_pattern`.")
	ParquetMismatch = Define("PARQUET_MISMATCH",
		"A Parquet file lacks a column that the job reads, or stores it in a type that does not convert exactly. Columns are matched by name, against `schema` or else the first file.",
		"Declare a `schema` that all the files fit, choose their common columns with `read_columns`, or read the differing files in another job.")
)
