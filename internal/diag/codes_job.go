package diag

// Problems with the shape of a job.
var (
	MissingSection = Define("MISSING_SECTION",
		"The job file lacks `env`, a source or a sink.",
		"A job needs `env { }`, which may be empty, and at least one plugin in each of `source { }` and `sink { }`.")
	UnknownSection = Define("UNKNOWN_SECTION",
		"A top-level key looks like a misspelt section. Other top-level keys are allowed, as targets for substitutions, so what stands under it is not run.",
		"Correct the spelling: the sections are `env`, `source`, `transform` and `sink`.")
	UnknownPlugin = Define("UNKNOWN_PLUGIN",
		"A block under `source`, `transform` or `sink` does not name a plugin of that kind.",
		"Correct the name. `culvert plugins` lists them all; case does not matter.")
	BadWiring = Define("BAD_WIRING",
		"The plugins do not join up: an input that nothing produces, an output that nothing reads, a name used twice, a cycle, or a union of different schemas. With one source, one sink and at most one transform the names are optional, and a mismatch is only a warning.",
		"Give each source and transform its own `plugin_output`, and name it in the `plugin_input` of whatever reads it.")
	UnboundedBatch = Define("UNBOUNDED_BATCH",
		"A batch job has a source that never ends.",
		"Set `job.mode = STREAMING` in `env`, or give the source an end.")
	SinkConflict = Define("SINK_CONFLICT",
		"Two sinks cannot run together: they would overwrite each other's output, or both need a lane's one open transaction to be exactly once. Or a sink clears its target while its source reads only new rows.",
		"Give the sinks different outputs, or move one into a job of its own.")
	OverlappingPaths = Define("OVERLAPPING_PATHS",
		"A sink writes where the job also reads, or where it keeps its job file or its state. If the sink's save mode would clear that place, the job is refused.",
		"Give the sink a place of its own.")
	TooManyPlugins = Define("TOO_MANY_PLUGINS",
		"The job has more plugins or lanes than the limit in the message.",
		"Lower `parallelism`, read many tables through one source with `tables_configs`, or split the job.")
	UnusedVariable = Define("UNUSED_VARIABLE",
		"A variable was passed with `-i`, and the job file never refers to it.",
		"Check its spelling. A comma followed by `name=` starts a new variable; to keep it in the value, put the value in double quotes.")
	PluginFailed = Define("PLUGIN_FAILED",
		"A plugin reported a failure that has no more specific code, usually one from the system that it talks to.",
		"The message names the plugin and quotes the cause. Once that is mended, resume the job with the command that Culvert printed.")
)
