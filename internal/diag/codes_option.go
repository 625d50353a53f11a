package diag

// Problems with the options of a job and its plugins.
var (
	UnknownOption = Define("UNKNOWN_OPTION",
		"A block has a key that is not one of its options, so the key has no effect. This is a warning, and an error under `culvert check --strict`.",
		"Correct the spelling or remove the key. `culvert plugins NAME` lists a plugin's options.")
	MissingOption = Define("MISSING_OPTION",
		"A block lacks an option that it needs.",
		"Add the option that the message names. `culvert plugins NAME` says what it takes.")
	BadOption = Define("BAD_OPTION",
		"An option has a value of the wrong type or out of range, or one that contradicts another option.",
		"Change the value as the message says. `culvert plugins NAME` gives each option's type and choices.")
	IgnoredOption = Define("IGNORED_OPTION",
		"An option is valid but has no effect here, for the reason that the message gives.",
		"Remove the option, or change the one that overrides it.")
	NotSupported = Define("NOT_SUPPORTED",
		"The job uses a SeaTunnel plugin, option or value that Culvert does not support yet. Ignoring it would change the result, so the job is refused.",
		"Remove it, or keep this job on SeaTunnel. docs/seatunnel.md lists what is missing.")
	UnsetVariable = Define("UNSET_VARIABLE",
		"The job file uses `${name}`, and nothing gives that name a value.",
		"Pass `-i name=value`, or write a default inside quotes: `\"${name:default}\"`. Environment variables fill only a `${name}` that stands outside quotes.")
)
