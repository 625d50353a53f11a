package diag

// The codes of what the top of a text file shows.
var (
	TitleSkipped = Define("TITLE_SKIPPED",
		"The header of a text file or a sheet was found where the job did not announce it. Neither it nor a title above it is read as a row.",
		"Nothing, if that is what they are. Setting `skip_header_row_number` turns the search off.")
	HeaderMisplaced = Define("HEADER_MISPLACED",
		"Fields are read by position, and the file has a header that does not agree: it is read as a row, or has the columns in another order.",
		"Set `csv_use_header_line = true`, or correct `skip_header_row_number` and the order of the schema.")
	EmptyRecords = Define("EMPTY_RECORDS",
		"Records hold nothing but delimiters, or a file of one column has blank lines. A row of nulls is written so, but so is an empty row of a spreadsheet. They are read as rows, as in SeaTunnel.",
		"Set `skip_empty_rows` to `true` or `false`.")
	DelimiterInDoubt = Define("DELIMITER_IN_DOUBT",
		"The job states no `field_delimiter`, and the first records of a file fit the schema with more than one.",
		"Set `field_delimiter`.")
)
