package redis

import "github.com/culvert-sync/culvert/internal/diag"

var (
	codeRedisRefused = diag.Define("REDIS_REFUSED",
		"Redis refused a command, for the reason in the message. A refusal that may pass, as while it loads its data or fails over, is retried.",
		"Mend what the message names, and restore the job.")
	codeKeysMoved = diag.Define("KEYS_MOVED",
		"Redis restarted, failed over or moved keys while a job read them, or a list or sorted set changed under the reader. This is a warning; the message says whether rows may be repeated or missed.",
		"Write to a sink that overwrites by key, or read from data that holds still.")
	codeStagedRowsLost = diag.Define("STAGED_ROWS_LOST",
		"Rows that a checkpoint staged in Redis are gone: the server evicted them, was flushed, or restarted or failed over without them.",
		"Run the job afresh. Give the server an append-only file, and a `maxmemory-policy` that evicts only keys with an expiry.")
)
