package diag

// Problems with change data capture.
var (
	CaptureNotReady = Define("CAPTURE_NOT_READY",
		"The database is not set up for change data capture: a setting, a right or a property of a table is missing.",
		"Run the statement or change the setting that the message gives. `culvert check --connect` lists all that are missing.")
	ChangesLost = Define("CHANGES_LOST",
		"The database no longer has changes that the job has not read, because its replication slot was dropped, replaced or invalidated, or its binlog was purged.",
		"Resume the job with `--resnapshot TABLE` for each table, or run it afresh into an empty target.")
	CellsNotLogged = Define("CELLS_NOT_LOGGED",
		"A transform or sink needs cells that the database leaves out of its log for updated or deleted rows. Going on would lose deletes or write nulls.",
		"Have the database log whole rows, as with `ALTER TABLE ... REPLICA IDENTITY FULL`, or write straight to a Jdbc sink by the table's key.")
	ChangesNeedKey = Define("CHANGES_NEED_KEY",
		"Updates or deletes can reach a Jdbc sink that has no key for their table. Appended as rows, they would spoil the copy.",
		"Keep the key in the transforms, or name one in `primary_keys`. For a log of all changes, add a `RowKindExtractor` or set `primary_keys = []`.")
	ChangeSkipped = Define("CHANGE_SKIPPED",
		"Something in the source is not passed on, such as a schema change while `schema-changes.enabled` is false, or a column that the log does not carry.",
		"Nothing, if the target can do without it. Otherwise follow the message.")
	CapturedTableChanged = Define("CAPTURED_TABLE_CHANGED",
		"A captured table changed in a way that the job cannot follow.",
		"Follow the message. Resuming with `--resnapshot TABLE` empties the target's table and reads the source's afresh.")
	LogInUse = Define("LOG_IN_USE",
		"Another reader has this job's replication slot or replica id.",
		"Give each job a `slot.name` or `server-id` of its own, or stop the other reader.")
	ChangeUnreadable = Define("CHANGE_UNREADABLE",
		"The database sent something in its log of changes that Culvert cannot decode. Nothing was skipped.",
		"Report it, with the server's version and the message.")
)
