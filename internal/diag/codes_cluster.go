package diag

// Codes of the cluster.
var (
	LedgerUnreachable = Define("LEDGER_UNREACHABLE",
		"The PostgreSQL server that holds a cluster's ledger did not answer, or ended a transaction. Jobs wait for it, and use up no retries.",
		"Start it, or check `--ledger` and the network between it and this machine.")
	TemporalUnreachable = Define("TEMPORAL_UNREACHABLE",
		"Temporal did not answer. Lanes that are running go on; starting, moving and stopping wait for it.",
		"Start it, or check `--temporal`, the TLS flags and the network between it and this machine.")
	TemporalRefused = Define("TEMPORAL_REFUSED",
		"Temporal does not have the namespace, or refused the API key or the TLS settings.",
		"Check `--temporal-namespace`, `--temporal-api-key-file` and the `--temporal-tls` flags.")
	PathNotShared = Define("PATH_NOT_SHARED",
		"A job on a cluster names a local path, and could run on workers that would each see their own files there.",
		"Pin it to one machine with `tag_filter`, or put the path on storage that all of them mount and name that with `--shared-dir`.")
)
