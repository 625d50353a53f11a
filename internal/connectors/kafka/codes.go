package kafka

import "github.com/culvert-sync/culvert/internal/diag"

var (
	codeNoSuchTopic = diag.Define("NO_SUCH_TOPIC",
		"A Kafka topic or partition that the job names does not exist, or no topic matches its pattern.",
		"Check the name, and that the user may describe the topic. A sink's topic must exist unless the brokers create topics on demand.")
	codeKafkaRefused = diag.Define("KAFKA_REFUSED",
		"A Kafka broker refused a request, for the reason in the message. A running job retries what may pass by itself.",
		"Check the user's ACLs, the topic's limits and `kafka.config`. `culvert check --connect` tries the login and the topics.")
	codeOffsetsLost = diag.Define("OFFSETS_LOST",
		"A Kafka partition no longer has the offset that the job was to read next: retention removed messages that were not read, the log was cut back, or the topic was deleted and created again.",
		"To go on from the oldest message that is left, resume with `kafka.config { auto.offset.reset = earliest }`. The loss is then a warning.")
	codeMessagesPassedOver = diag.Define("MESSAGES_PASSED_OVER",
		"A Kafka source leaves messages unread because its options say so: its group has no offsets and starts at the end, a partition has no leader, or `format_error_handle_way` is `skip`.",
		"Nothing, if that is meant. Otherwise change the option that the message names.")
	codeGroupNotUpdated = diag.Define("GROUP_NOT_UPDATED",
		"Offsets could not be committed to the consumer group. The job keeps its own, so it loses nothing, but the group's lag is stale and a new job that starts from the group reads messages again.",
		"Give the job a `consumer.group` that no running consumer has joined and that the user may read, or set `commit_on_checkpoint = false`.")
	codeTransactionUnknown = diag.Define("TRANSACTION_UNKNOWN",
		"A job was killed while it committed a Kafka transaction, and so long ago that the brokers no longer say whether it committed.",
		"Resume once with `semantics = AT_LEAST_ONCE`, which sends that checkpoint's messages again.")
)
