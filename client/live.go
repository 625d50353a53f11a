package client

import "time"

// Live is how a running job is doing.
type Live struct {
	Sample
	// Done is the share of the input that has been read, or -1 if that is unknown.
	Done        float64 `json:"done"`
	QueuedBytes int64   `json:"queuedBytes"`
	// CheckpointAgeSeconds is the longest that any lane has gone without a checkpoint.
	CheckpointAgeSeconds float64  `json:"checkpointAgeSeconds"`
	Readers              []Reader `json:"readers"`
	// Lanes says where each runs. It is set only on a cluster.
	Lanes []Lane `json:"lanes,omitempty"`
}

// Sample is one point of a job's charts.
type Sample struct {
	At               time.Time `json:"at"`
	ReadPerSecond    float64   `json:"readPerSecond"`
	WrittenPerSecond float64   `json:"writtenPerSecond"`
	LagSeconds       float64   `json:"lagSeconds"` // the greatest of any reader
	// QueueFill is how full the queues before the sinks are, from 0 to 1. Near 1, the
	// sinks are holding the sources back.
	QueueFill float64 `json:"queueFill"`
}

// Reader is what one lane of a source that follows a log or serves agents says of itself.
type Reader struct {
	Vertex     string  `json:"vertex"`
	Phase      string  `json:"phase"`
	Position   string  `json:"position,omitempty"`
	LagSeconds float64 `json:"lagSeconds"`
	Agents     []Agent `json:"agents,omitempty"`
	// Address is the host and port where it listens, if it does.
	Address string `json:"address,omitempty"`
	// Worker is set on a cluster.
	Worker string `json:"worker,omitempty"`
}

// Agent is a sender that is connected to a source.
type Agent struct {
	ID      string    `json:"id,omitempty"` // a classic client gives neither this nor its host
	Host    string    `json:"host,omitempty"`
	Address string    `json:"address"`
	Since   time.Time `json:"since"`
}
