package diag

// Problems with the log files that the agent follows.
var (
	LogUnreadable = Define("LOG_UNREADABLE",
		"The agent cannot open or read a log file or a directory. It tries again at every scan, or exits if `input.on-error` is `fail`.",
		"Give the agent's user the right to read the file and to enter its directories, or narrow `input.paths`.")
	LogNotFound = Define("LOG_NOT_FOUND",
		"An entry of `input.paths` matches no file. The agent keeps looking.",
		"Check the spelling, and that a relative path is meant from the agent's working directory.")
	LogLost = Define("LOG_LOST",
		"A log file was deleted, compressed or truncated before the agent had read all of it, and no copy was found.",
		"Keep rotated files uncompressed beside the log for longer (`delaycompress` in logrotate), and prefer renaming to `copytruncate`.")
)
