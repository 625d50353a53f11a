package diag

// Problems with running, stopping and resuming a job.
var (
	UnknownJob = Define("UNKNOWN_JOB",
		"The ledger holds no job with the id given to `--restore`. Starting afresh instead could repeat rows, so nothing was run.",
		"Check the id, and use the same `--state-dir` or `CULVERT_STATE_DIR` as the run that is to be resumed.")
	JobRunning = Define("JOB_RUNNING",
		"Another process is running the job with this id.",
		"Wait for that process or stop it. The job is free the moment that it exits, however it exits.")
	JobFinished = Define("JOB_FINISHED",
		"The job with this id has already finished. Running the same job again under its id does nothing and succeeds, so that a scheduler's retry repeats no row. A different job under that id is refused.",
		"To run it anew, leave out `--job-id` or give a new id.")
	JobCanceled = Define("JOB_CANCELED",
		"The job with this id was cancelled, and its state was dropped. Rows that it had committed are still in the targets.",
		"Run it under a new id. To make cancelled jobs restorable, set `checkpoint.retain-after-job-cancelled = true` in `env`.")
	JobChanged = Define("JOB_CHANGED",
		"The job file differs from the one that the stored state was made with. Options and parallelism may change, with a warning. The mode, the kind, order and wiring of sources and sinks, the names of a table's columns, and where a sink writes, may not.",
		"Resume with the job file, variables and working directory as they were, or run the new job under a new id. `culvert discard` gives up the old one.")
	Retrying = Define("RETRYING",
		"A step met an error that may pass, and starts again from its last checkpoint.",
		"Nothing, if it passes. `job.retry.times` and `job.retry.interval.seconds` in `env` say how long Culvert keeps trying.")
	CheckpointTimeout = Define("CHECKPOINT_TIMEOUT",
		"The sinks of a lane did not prepare and commit within `checkpoint.timeout`.",
		"Look for a lock or a slow disk at the target, or raise `checkpoint.timeout` in `env`.")
	SavepointFailed = Define("SAVEPOINT_FAILED",
		"The job stopped, but a checkpoint that it had recorded could not be completed, because the ledger or a target could not be reached.",
		"Nothing is lost. Restore the job once the cause is mended; the restore completes that checkpoint first.")
	CleanupFailed = Define("CLEANUP_FAILED",
		"After a job stopped, its unfinished work could not be settled or removed.",
		"Restoring the job does it. After a cancel, remove the job's staged files by hand.")
	SchemaChangeRefused = Define("SCHEMA_CHANGE_REFUSED",
		"A source table changed its columns or was truncated, and a sink or a union downstream cannot follow.",
		"Send the table to a sink that follows schema changes, or turn them off at the source.")
	TooManyBadRows = Define("TOO_MANY_BAD_ROWS",
		"The job met more bad rows than `bad_rows.limit` allows, counting all its lanes and runs.",
		"Look at the message and the dead-letter sink. Mend the cause or raise the limit, and resume the job.")
	BadReplay = Define("BAD_REPLAY",
		"Bad rows cannot be replayed: their job has not ended, its dead-letter sink cannot be read back, or a row in it is still bad.",
		"Mend or remove the row in the dead-letter sink, and run the same replay again. It repeats no row.")
	UnfinishedRun = Define("UNFINISHED_RUN",
		"A job starts while another of the same name is unfinished. A cursor moves only when a job finishes, so the rows that the other one wrote are read again. A change log's position, and what agents have handed over, stay with the other job.",
		"Resume that job with `--restore` instead, and give a scheduler's or a service's runs a `--job-id`. A job with a cursor whose sinks write by key needs nothing.")
	RowsUndelivered = Define("ROWS_UNDELIVERED",
		"A job is cancelled while it holds rows that it has accepted and their sender has forgotten. A cancel then keeps the job restorable; only `culvert discard` drops the rows.",
		"Restore the job until it has caught up, and then stop it.")
	PartialRow = Define("PARTIAL_ROW",
		"A change came without some of its cells, and reached a sink that does not apply changes by key. The table's replica identity was probably changed while the job ran.",
		"Set REPLICA IDENTITY FULL on the table, and restore the job with `--resnapshot`.")
	RowsOverlap = Define("ROWS_OVERLAP",
		"A source reads again the last rows of the run before, so as to miss none, and a sink appends them instead of overwriting them by key.",
		"Give the target a key, or set `cursor_lookback = 0` and accept that rows committed late are missed.")
	Fenced = Define("FENCED",
		"A newer attempt has taken over this job or lane, so this one may write nothing more.",
		"Nothing: the newer attempt carries on. If there should be none, check that the state folder is on a local disk.")
	LedgerFailed = Define("LEDGER_FAILED",
		"The ledger, which holds the state of jobs, could not be opened, read or written.",
		"Check that the state folder is on a local disk that is writable and not full. `--state-dir` or `CULVERT_STATE_DIR` chooses another.")
	LedgerTooNew = Define("LEDGER_TOO_NEW",
		"The ledger was written by a later release of Culvert.",
		"Upgrade Culvert, or use another state folder.")
	Internal = Define("INTERNAL",
		"Culvert met a fault of its own.",
		"The job can be restored from its last checkpoint. Please report the message and the output of `culvert version`.")
)
