// Package wire is what an edge agent and the EdgeSocket source say to each other:
// SeaTunnel's classic protocol of lines, and Culvert's extension of binary frames.
// docs/edge-protocol.md specifies both to the byte. The agent links this package,
// so it imports nothing else of Culvert.
//
// A connection that takes up the extension goes like this:
//
//	agent                             source
//	__AUTH__:<token>              ─►
//	                              ◄─  ACK
//	__CULVERT__:<highest version> ─►
//	                              ◄─  CULVERT:<version>   (SeaTunnel: BAD_REQUEST, and lines go on)
//	Hello                         ─►
//	                              ◄─  Welcome
//	Batch, Batch, ...             ─►
//	                              ◄─  Progress, ...
//
// Numbers. An agent numbers the batches of one WAL from 1 and sends them in rising
// order; gaps are allowed. The source remembers the highest number that it accepted
// from each WAL, and drops any batch that is not above it. An accepted batch is only
// in the source's memory. A settled one is in the sink, and may leave the WAL.
//
// Handshake. [Welcome] names the last accepted and the last settled batch, each by
// number and checksum. If [Welcome.Continues] says that the WAL holds the same
// history, the agent deletes through Settled and sends what follows Accepted. If not,
// its host was cloned or rolled back: it stores a new WAL id and connects again.
// A new connection for a WAL ends the one before it.
//
// Flow. The agent sends without waiting for an answer or a checkpoint. A source whose
// queue is full stops reading, so that the agent's writes block. Writes therefore
// need no deadline. Instead each side sends something every [Welcome.Heartbeat], and
// closes a connection on which it has waited [Silence] times as long for a byte.
//
// Refusal. After [Refused] the source drops every batch on that connection, so that
// its mark never passes a batch that the agent has not given up. The agent connects
// again, and sends the batch once more, or without its bad events, or not at all. It
// must store that choice before it sends a higher number.
//
// Encryption. An agent with a key sends each blob through [Key.SealBatch], which binds
// it to its WAL and number. A source that cannot open it answers [Failed].
//
// Versions. The source answers the offer with the highest version that both know.
// Within a version, unknown JSON fields and unknown frame types are ignored.
package wire
