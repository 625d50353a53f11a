package diag

// Problems of culvert-agent: its settings, its WAL and its link to the source.
var (
	AgentConfigUnreadable = Define("AGENT_CONFIG_UNREADABLE",
		"The agent's settings file is missing, cannot be opened, or is not YAML.",
		"Name the file with `-c`, and correct the text at the place given. YAML is indented with spaces, and a glob, a pattern or a Windows path needs single quotes.")
	BadAgentSetting = Define("BAD_AGENT_SETTING",
		"A key of `agent.yaml` is missing, or has a value that the agent cannot use.",
		"Correct the key at the line given, then run `culvert-agent check`.")
	IgnoredAgentSetting = Define("IGNORED_AGENT_SETTING",
		"A key of `agent.yaml` has no effect: it is unknown, is in the wrong block, is set twice, or needs another key. This is a warning, and an error under `check --strict`.",
		"Correct its spelling or its indentation, or remove it.")
	AgentFailed = Define("AGENT_FAILED",
		"The agent met an error that has no code of its own, such as a metrics port that is taken.",
		"Correct what the message names, and start the agent again. It resumes where it stopped.")
	WALInUse = Define("WAL_IN_USE",
		"Another agent is running on this WAL.",
		"Stop that agent, or give this one its own `queue.sqlite-path`.")
	WALFailed = Define("WAL_FAILED",
		"The agent's WAL is missing, cannot be opened or written, or was written by a later version or another program.",
		"Check `queue.sqlite-path`, the permissions of its folder and the disk.")
	WALFull = Define("WAL_FULL",
		"The agent's WAL has reached `queue.max-size`, or its disk is full. The agent stops reading until there is room, or drops and counts events if `queue.when-full` says so. This is a warning.",
		"Bring the source back, raise `queue.max-size` or free some disk. If DEAD batches fill the WAL, retry or purge them with `culvert-agent db`.")
	WALDamaged = Define("WAL_DAMAGED",
		"Part of the agent's WAL could not be read. The agent kept every intact batch and goes on; the message says what was lost. This is a warning.",
		"Check the disk. Lost events can be sent again only from the log files.")
	SourceUnreachable = Define("SOURCE_UNREACHABLE",
		"The agent cannot reach the EdgeSocket source, or lost its connection. It keeps events in its WAL and tries again for as long as it takes. This is a warning.",
		"Check that the job is running, and `output.endpoint` and `output.tls` in `agent.yaml`.")
	AgentAuthFailed = Define("AUTH_FAILED",
		"The source refused the agent's token. The agent exits, and its WAL keeps every event.",
		"Make `output.token` in `agent.yaml` equal to a token of the EdgeSocket source.")
	AgentDecryptFailed = Define("DECRYPT_FAILED",
		"The source cannot decrypt what the agent sends, or wants it encrypted. The agent exits, and its WAL keeps every event.",
		"Make `output.aes-secret-key-base64` in `agent.yaml` equal to `secret_key` of the EdgeSocket source, with `output.encryption: aes_gcm` and PACKET mode on both sides.")
	BatchRefused = Define("BATCH_REFUSED",
		"The source refused a batch. After `retry.max-attempts` refusals the agent keeps it in its WAL as DEAD and goes on with the next. This is a warning.",
		"Remove the cause, which the source's log gives. Then stop the agent and run `culvert-agent db wal-retry-dead --yes`.")
)
