package diag

// Problems with the rows themselves.
var (
	BadValue = Define("BAD_VALUE",
		"A value does not fit its column's type. Culvert never rounds, cuts or replaces a value in silence.",
		"Correct the value at the place given, or declare a type that holds it: a wider number, a larger decimal scale, or `string`.")
	BadRecord = Define("BAD_RECORD",
		"A record is not well formed in the format that the job names: a quote is never closed, a line is not JSON, or a header does not match the schema.",
		"Check `file_format_type`, the delimiter, quote and header options against the file, or correct the record at the place given.")
	BadEncoding = Define("BAD_ENCODING",
		"Text is not valid in the job's character encoding, or holds a character that the output's encoding lacks.",
		"Set `encoding` to the one that the file was saved in, such as `windows-1252` or `gbk`.")
	RecordTooLarge = Define("RECORD_TOO_LARGE",
		"A record is larger or more deeply nested than the limit in the message. The usual cause is a quote that is never closed, or the wrong `row_delimiter`.",
		"Look at the record that starts at the place given.")
	UnwritableValue = Define("UNWRITABLE_VALUE",
		"The output format cannot hold a value so that it reads back the same.",
		"Change the option that the message names, or write a format that can hold the value.")
)
