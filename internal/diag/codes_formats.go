package diag

// Problems with compressed files, archives and workbooks.
var (
	DamagedArchive = Define("DAMAGED_ARCHIVE",
		"A compressed file or an archive is cut short, fails its checksum, or is not well formed. Rows may be missing from it, so the job stops.",
		"Fetch or make the file again, and wait until it is complete before the job starts.")
	ExpandsTooFar = Define("EXPANDS_TOO_FAR",
		"A compressed file, an archive or a workbook unpacks to more than 64 MiB, and to more than `max_expansion_ratio` times its packed size. Files that are made to exhaust a reader do that.",
		"If the file is trusted and merely repetitive, raise `max_expansion_ratio`.")
	BadWorkbook = Define("BAD_WORKBOOK",
		"A file that is read as Excel is damaged, exceeds Excel's own limits, or lacks the sheet that the job names.",
		"Check `sheet_name`, or open the file in a spreadsheet program and save it as .xlsx.")
	PartNotRead = Define("PART_NOT_READ",
		"A file holds something that the job does not read: an archive entry with another ending, a further sheet, or XML elements that are not the job's rows.",
		"If its rows are wanted, check `archive_filter_pattern`, `sheet_name`, `xml_row_tag` and `xml_use_attr_format`.")
	BadFilePart = Define("BAD_FILE_PART",
		"The rows that reach a sink of the binary format do not make whole files: a part is missing or out of order, or two files have one path.",
		"Send each file's parts in order from 0, as a file source of the binary format does, and give each table its own `path`.")
)
