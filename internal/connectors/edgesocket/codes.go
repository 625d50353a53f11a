package edgesocket

import "github.com/culvert-sync/culvert/internal/diag"

var (
	codeListenFailed = diag.Define("LISTEN_FAILED",
		"The EdgeSocket source cannot listen on its port, usually because another process or another job does.",
		"Stop that process, or choose another `port`. `max_retries` and `reconnect_interval_ms` say how long the source keeps trying.")
	codeEdgeQueueFull = diag.Define("QUEUE_FULL",
		"The EdgeSocket source asked a classic client to send a record again later, because its queue has reached the watermark. Nothing is lost. This is a warning, given the first and every hundredth time.",
		"Nothing, if it passes. Otherwise find what slows the sinks, or raise `local_queue_capacity`.")
	codeEdgeClientRefused = diag.Define("CLIENT_REFUSED",
		"The EdgeSocket source closed a connection: its token or certificate was wrong, it did not log in in time, it broke the protocol, or there were too many. This is a warning, given the first and every hundredth time.",
		"Compare the client's settings with the source's `token`, `tokens` and TLS options, or raise the limit that the message names.")
	codeEdgeDataRefused = diag.Define("EVENTS_REFUSED",
		"The EdgeSocket source refused a record or a batch that it cannot decrypt or inflate, that is too large, or that does not fit `schema`. The sender keeps it, and the job goes on. This is a warning, given the first and every hundredth time.",
		"Correct what the message names. To take events that do not fit the schema and set them aside, see docs/bad-rows.md.")
	codeEdgeEventMended = diag.Define("EVENT_MENDED",
		"The EdgeSocket source changed an event so that it makes a row: it replaced a NUL that a sink cannot store, read a JSON scalar as a row of nulls, or left out text after the JSON. This is a warning, given the first and every hundredth time.",
		"Correct what writes the events. To keep such events unchanged and apart, see docs/bad-rows.md.")
	codePacketModeMismatch = diag.Define("PACKET_MODE_MISMATCH",
		"A client sends PACKET envelopes to an EdgeSocket source in RAW mode, so the rows hold the envelopes and not the events. This is a warning.",
		"Set `packet_mode = PACKET` in the source, or `output.packet-mode: RAW` in the agent.")
	codeAgentAhead = diag.Define("AGENT_AHEAD",
		"An agent has been told that batches settled which this job has no record of. The job was restored from an older state, and the agent no longer holds those batches. This is a warning.",
		"Check that the sinks hold the rows from that time. They can be sent again only from the log files.")
)
