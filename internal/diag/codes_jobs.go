package diag

// Codes of the server's jobs.
var (
	JobIDTaken = Define("JOB_ID_TAKEN",
		"A new job was submitted under the id of one that has ended.",
		"Restore that job, or use another id.")
	JobNotRunning = Define("JOB_NOT_RUNNING",
		"A savepoint was asked of a job that is pending or has ended.",
		"Look at the job's state. One that failed or was stopped can be restored as it is.")
	NoRoom = Define("NO_ROOM",
		"The server has no room for the job: it needs more slots than there are, too many jobs are waiting, or the schedule strategy is REJECT.",
		"Lower the job's parallelism, submit it later, or give the server more slots.")
	OutOfMemory = Define("OUT_OF_MEMORY",
		"The jobs of a server or a worker together passed its memory limit, so it stopped the one that held the most.",
		"Lower the job's parallelism or the size of its rows, or raise the limit. Then restore the job.")
	ServerStopping = Define("SERVER_STOPPING",
		"The server is shutting down, and takes no new work.",
		"Try again once it is back. Its jobs resume by themselves.")
	ServerRunning = Define("SERVER_RUNNING",
		"Another server is using the same state folder.",
		"Stop it, or give this one its own `--state-dir`.")
)
