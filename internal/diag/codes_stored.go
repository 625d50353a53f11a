package diag

// Problems with what a connector has stored.
var (
	StateTooNew = Define("STATE_TOO_NEW",
		"What a source or sink stored for this job was written by a later release of Culvert.",
		"Resume the job with that release or a later one, or run it afresh. `culvert run --forget` drops a remembered cursor.")
	StateDamaged = Define("STATE_DAMAGED",
		"What a source or sink stored for this job is damaged, or was stored by another plugin.",
		"Resume with the job file that the job was started with, or run it afresh. `culvert run --forget` drops a remembered cursor.")
)
