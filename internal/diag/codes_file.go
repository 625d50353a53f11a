package diag

// Problems with the files that a job reads and writes.
var (
	FileNotFound = Define("FILE_NOT_FOUND",
		"A source's path does not exist, or a file that was listed when the job started has gone. A plain `culvert check` only warns of it.",
		"Correct `path`; a relative one starts at the working directory. Put a listed file back before restoring, or an empty file in its place to skip it.")
	NoFiles = Define("NO_FILES",
		"A source's path exists but holds no file to read, so its table gets no rows. Empty files, `_SUCCESS` and names that start with a dot are never read.",
		"If rows were expected, check `path` and the filters: `file_filter_pattern`, `filename_extension`, `read_partitions` and the modification times.")
	FileAccess = Define("FILE_ACCESS",
		"The file system refused an operation, for the reason that the message gives.",
		"Mend the permissions, the free space or the mount, and restore the job.")
	FileChanged = Define("FILE_CHANGED",
		"A file's size or modification time changed after the job had divided it among lanes or read a part of it. Going on could lose or repeat rows.",
		"Put the file back as it was, with its modification time, and restore the job. Otherwise run the job afresh once the file is complete.")
	WrongFileFormat = Define("WRONG_FILE_FORMAT",
		"A file that is read as text is compressed, or is of a binary format. Every file under `path` is read as `file_format_type`, whatever its ending.",
		"Unpack the file, correct `file_format_type`, or leave the file out with `filename_extension` or `file_filter_pattern`.")
	ColumnNotInFile = Define("COLUMN_NOT_IN_FILE",
		"The schema and the files disagree on a column. One that a CSV header lacks is null in that file's rows, and one that a Parquet file lacks is left out. A `key=value` directory is a column only if the first file has it too and the schema does not.",
		"Correct the name in the schema or the file, or accept the result.")
	RaggedRecords = Define("RAGGED_RECORDS",
		"Records have fewer or more fields than expected. Missing fields are null and extra ones are dropped, as in SeaTunnel.",
		"Check `field_delimiter`, `quote_char` and the schema against the file.")
	DirectoryNotReady = Define("DIRECTORY_NOT_READY",
		"A sink's directory is not as its save modes demand: it is absent, holds files, or is itself a file.",
		"Prepare the directory, or change `schema_save_mode` or `data_save_mode`.")
	ProtectedDirectory = Define("PROTECTED_DIRECTORY",
		"`DROP_DATA` or `RECREATE_SCHEMA` would delete everything in the root directory, or in one that is or holds the home or working directory.",
		"Give the sink a directory of its own, and check that no variable or placeholder in `path` is empty.")
	FileReplaced = Define("FILE_REPLACED",
		"A sink with fixed file names replaced a file that was there before. Older files that it has no namesake for stay, and may be taken for part of the output.",
		"Put `${transactionId}` in `file_name_expression` to keep every run's files, or set `data_save_mode = DROP_DATA` to keep only the last run's.")
	ChangesAppended = Define("CHANGES_APPENDED",
		"Updates or deletes reached a sink that can only append. As in SeaTunnel, deleted rows and both halves of an update are written as ordinary rows.",
		"Keep each row's kind in a column, filter the kinds that are not wanted, or use a sink that applies changes.")
	Leftovers = Define("LEFTOVERS",
		"A sink's directory holds files of an earlier job that a reader could take for this job's rows: the hidden staging of one that is unfinished, or more parts under a fixed name than this job may replace.",
		"Resume or `culvert discard` an unfinished job. To replace an earlier job's files whole, set `data_save_mode = DROP_DATA`.")
	StagedFileLost = Define("STAGED_FILE_LOST",
		"A file that a checkpoint recorded is neither staged nor published. Something removed it, such as a reboot that emptied `tmp_path` or a program that collects the output.",
		"Put the file back at either path and restore the job. If it is lost, run the job afresh.")
)
