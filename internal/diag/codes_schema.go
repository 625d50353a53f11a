package diag

// Problems with declared schemas, and those of the Assert and Console sinks.
var (
	BadType = Define("BAD_TYPE",
		"A column's type is not one that job files know, or is not well formed.",
		"Use string, boolean, tinyint, smallint, int, bigint, float, double, \"decimal(p, s)\", bytes, date, time, timestamp, timestamp_tz, \"null\", "+
			"`array<T>`, `\"map<K, V>\"`, a row such as `{ a = int }`, or a vector. A type with a comma in it needs quotes.")
	BadSchema = Define("BAD_SCHEMA",
		"A `schema` block contradicts itself: two columns have one name, a key names a column that is not there, or it has both `fields` and `columns`.",
		"Correct the block at the place given. Column names are case-sensitive.")
	PrintFailed = Define("PRINT_FAILED",
		"The Console sink could not write to standard output.",
		"Check that the program reading the pipe is still running, or that the disk has room.")
)
