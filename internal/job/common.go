package job

import (
	"github.com/culvert-sync/culvert/internal/option"
)

// Common holds the options that every plugin of a role takes.
type Common struct {
	Role Role

	options     *option.Set
	output      string
	inputs      []string
	parallelism int
	deadLetter  bool
}

const (
	deadLetterKey = "dead_letter"
	inputKey      = "plugin_input"
	outputKey     = "plugin_output"
)

// Declare implements [option.Declarer].
func (c *Common) Declare(s *option.Set) {
	c.options = s
	s.String(new(string), "plugin_name", "The plugin, in any case. In HOCON it defaults to the block's key.")
	if c.Role == SourceRole {
		s.Int(&c.parallelism, "parallelism", "Lanes for this source; by default the job's.").Max(MaxLanes)
	} else {
		s.Strings(&c.inputs, inputKey, "The streams to read. Several must have the same columns, and are read as the first one's table.").
			Alias("source_table_name")
		s.Harmless("parallelism", "Transforms and sinks run in the lanes of their source.")
	}
	if c.Role == SinkRole {
		s.Bool(&c.deadLetter, deadLetterKey, "Take the bad rows of the whole job, and no stream.").Default("false")
		s.Harmless("multi_table_sink_replica", "Each lane has one writer for all tables.")
	} else {
		s.String(&c.output, outputKey, "The name of the stream that comes out.").Alias("result_table_name")
	}
}
