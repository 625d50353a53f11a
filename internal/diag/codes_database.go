package diag

// Problems with databases.
var (
	BadURL = Define("BAD_URL",
		"A JDBC URL cannot be read, or one of its parameters has a value that the driver does not take.",
		"Compare it with the forms in docs/databases.md. Percent-encode `&`, `+` and `%` inside a parameter's value.")
	ConnectFailed = Define("CONNECT_FAILED",
		"A database, broker or service could not be reached, dropped the connection, or refused the login or the TLS settings. A running job retries all but a refusal.",
		"Check the host, port, user, password and TLS parameters. `culvert check --connect` tries them without running the job.")
	DatabaseBusy = Define("DATABASE_BUSY",
		"A statement waited too long for a lock, or lost a deadlock. It is retried.",
		"If it keeps happening, find the session that holds the lock.")
	AccessDenied = Define("ACCESS_DENIED",
		"The database user lacks a right that the job needs.",
		"Grant it, or connect as another user.")
	StatementFailed = Define("STATEMENT_FAILED",
		"The database refused a statement, for the reason in the message.",
		"Check `query`, `where_condition` and `custom_sql`, and that the table still has the columns it had when the job began.")
	NoSuchTable = Define("NO_SUCH_TABLE",
		"A table or database that the job names does not exist, or no table matches its pattern.",
		"Check the name and its case. A sink creates missing tables unless `schema_save_mode` forbids it.")
	RowRefused = Define("ROW_REFUSED",
		"The target cannot hold a row as it is: a value is too long or too precise, is null where it may not be, or breaks a constraint.",
		"Mend the row or widen the column, and resume the job. To set such rows aside instead, see docs/bad-rows.md.")
	TargetBehind = Define("TARGET_BEHIND",
		"A target database lacks a commit that the job has already counted: it was restored from a backup, failed over to a replica that was behind, or its `culvert_markers` rows were deleted. Going on would leave a gap.",
		"Run the job under a new id, with a save mode that clears the target.")
	WeakGuarantee = Define("WEAK_GUARANTEE",
		"A database sink cannot be exactly once, for the reason in the message, so a retry or a restore may repeat rows. With `is_exactly_once` the job is refused instead.",
		"Mend the cause, or give the table a key. docs/databases.md shows the marker table, for an administrator to create.")
	TargetNotEmpty = Define("TARGET_NOT_EMPTY",
		"The target table holds rows, and `data_save_mode` is `ERROR_WHEN_DATA_EXISTS`.",
		"Empty the table, or choose another mode.")
	TableMismatch = Define("TABLE_MISMATCH",
		"The target table does not suit the rows: it lacks a column or a key, a column's type cannot hold theirs, or the database cannot create a table with these names.",
		"Alter the table, or name and cast the columns in the source's `query`.")
)
