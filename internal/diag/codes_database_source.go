package diag

// Problems with reading databases.
var (
	DuplicateColumn = Define("DUPLICATE_COLUMN",
		"A source's `query` gives two columns of one name, so a sink could not tell them apart.",
		"Name each with AS, or list the columns in place of `*`.")
	RowsLeftOut = Define("ROWS_LEFT_OUT",
		"`partition_lower_bound` and `partition_upper_bound` are both set, so rows outside them are not read, as in SeaTunnel.",
		"Remove both to read every row; Culvert finds the bounds itself.")
	UnstableQuery = Define("UNSTABLE_QUERY",
		"A query or filter may give other rows each time that it runs, for example because of LIMIT. The job has it run several times, so rows may be missed or repeated.",
		"Remove `partition_column` or `cursor_column`, or make the query repeatable: order it by a unique key, and use no random values.")
	SnapshotLost = Define("SNAPSHOT_LOST",
		"A table without a key is read in slices that share one view of it, and that view ended with the connection that held it. A row that is updated meanwhile can move between slices, and be missed or repeated.",
		"Nothing, if the table is not being updated. Otherwise run the job afresh, or give the table a primary key.")
	TableRewritten = Define("TABLE_REWRITTEN",
		"A table without a key was divided by where its rows are stored, and has since been rewritten, as by VACUUM FULL or TRUNCATE. Going on would lose or repeat rows.",
		"Run the job afresh.")
	ValuesReplaced = Define("VALUES_REPLACED",
		"Values were replaced as the job asks, such as zero dates with null under `zeroDateTimeBehavior`.",
		"Nothing, if that is meant. Otherwise change the setting that the message names.")
	CursorMismatch = Define("CURSOR_MISMATCH",
		"The cursor that the last run of this job left was made for another server, query or column, which is an error, or for other tables or another filter, which is a warning.",
		"`culvert run --forget` starts over; add `cursor_start` to go on from a known value. Two jobs need two values of `job.name`.")
	CursorGap = Define("CURSOR_GAP",
		"An incremental run cannot see changes to some rows: their cursor column is null, or lies behind the remembered cursor.",
		"Have every insert and update set the column to a rising value. `culvert run --forget` reads all rows again.")
)
