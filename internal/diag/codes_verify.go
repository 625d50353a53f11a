package diag

// Problems that `culvert verify` finds.
var (
	TargetDiffers = Define("TARGET_DIFFERS",
		"A target does not hold the rows that the job's sources now give: some are missing, extra or changed, or could not be read.",
		"Look up the keys that are listed. A source that changed since the run, rows that were set aside, and an earlier run's rows all count; docs/verify.md has more.")
	CannotVerify = Define("CANNOT_VERIFY",
		"The job cannot be verified, because a source never ends or no sink can be read back.",
		"Verify a batch job that reads the same tables and writes to files or to a database table.")
)
