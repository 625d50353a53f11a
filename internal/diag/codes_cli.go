package diag

// Problems with the command line.
var (
	BadUsage = Define("BAD_USAGE",
		"The command line is wrong: an unknown command or flag, a missing argument, or a value that cannot be read. The exit code is 2.",
		"Run the command with `--help`.")
)
