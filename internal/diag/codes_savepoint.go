package diag

// Problems with savepoint files and the storage that keeps them.
var (
	BadStorage = Define("BAD_STORAGE",
		"The settings under `checkpoint.storage` are incomplete, or name a storage that Culvert does not write to.",
		"Use the local disk, S3 or OSS. docs/savepoints.md has an example of each.")
	StorageFailed = Define("STORAGE_FAILED",
		"The storage of savepoint files could not be reached, read or written.",
		"Check the folder, or the endpoint, bucket and keys, under `checkpoint.storage`, and try again. The ledger still holds the job.")
	SavepointDamaged = Define("SAVEPOINT_DAMAGED",
		"A job's newest savepoint file is cut short or altered. An older one is not used in its place, since that would repeat rows.",
		"Put back a good copy. To go on from an older savepoint and accept the repeats, remove the file.")
	SavepointTooNew = Define("SAVEPOINT_TOO_NEW",
		"A savepoint file was written by a later release of Culvert.",
		"Restore it with that release or a later one.")
	JobMoved = Define("JOB_MOVED",
		"The job's savepoint was restored on another machine or under another id. That job has taken over the target, so this one may not go on as well.",
		"Take a savepoint of that job and restore it. If that job wrote nothing, restore this one under a new id.")
	SavepointOvertaken = Define("SAVEPOINT_OVERTAKEN",
		"The job went on somewhere else after the savepoint that is being restored. What it wrote there is written again.",
		"Nothing, if the sinks write by key. Otherwise remove the repeated rows. Take a new savepoint before each move.")
)
