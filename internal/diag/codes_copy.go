package diag

// Problems of `culvert copy`.
var (
	TargetExists = Define("TARGET_EXISTS",
		"`culvert copy` would write a file that is already there. It replaces none unless it is asked to.",
		"Add `--replace`, or name another file. To add files to a folder, use `--append`.")
	NotInferable = Define("NOT_INFERABLE",
		"`culvert copy` cannot tell from the files alone how to read them without changing or losing a value: they differ in format, a date could start with the day or with the month, or a row has more fields than the header.",
		"Give the flag that the message names.")
)
