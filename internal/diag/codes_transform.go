package diag

// Problems of transforms.
var (
	NoInputColumn = Define("NO_INPUT_COLUMN",
		"A transform names a column that its input table does not have. Column names are case-sensitive.",
		"Correct the name. If the stream has several tables, pick those that have the column with `table_match_regex` or `table_transform`.")
	ColumnClash = Define("COLUMN_CLASH",
		"A transform would give one name to two columns of a table.",
		"Choose another name for one of them.")
	TablesDiffer = Define("TABLES_DIFFER",
		"A transform gives one name to several tables whose columns differ in name, type or order.",
		"Make their columns the same with an earlier transform, or keep them apart with `table_match_regex`.")
	BadRegex = Define("BAD_REGEX",
		"A regular expression, or the replacement that goes with it, is not valid in Java's syntax.",
		"Correct it. Inside double quotes a job file needs two backslashes for one: `\"\\\\d+\"`.")
	SlowRegex = Define("SLOW_REGEX",
		"A regular expression with look-around, back-references or possessive parts took too long on one value.",
		"Remove nested repetition such as `(a+)+`, or do without those features: other expressions run in linear time.")
	PathNotFound = Define("PATH_NOT_FOUND",
		"A JSON value has nothing at the path that a JsonPath transform asks for.",
		"Correct the path, or set `column_error_handle_way = SKIP` to get null for such rows.")
	RowInvalid = Define("ROW_INVALID",
		"A row breaks a rule of a DataValidator transform.",
		"Correct the row, or set `row_error_handle_way` to `SKIP` or `ROUTE_TO_TABLE`.")
)
