package diag

// Problems with the text of a job file and its variables.
var (
	JobUnreadable = Define("JOB_UNREADABLE",
		"The job file, or a file that it includes, is missing, cannot be opened, or is not UTF-8 or UTF-16 text.",
		"Check the path and its permissions, and save the file as UTF-8. An include is relative to the file that holds it.")
	JobSyntax = Define("JOB_SYNTAX",
		"The job file is not well formed. A file named `.json` is read as strict JSON, and any other as HOCON.",
		"Correct the text at the place given. Options are separated by commas or line breaks, and a value with punctuation in it, such as a URL, a query or `decimal(10, 2)`, needs double quotes.")
	DoubtfulSyntax = Define("DOUBTFUL_SYNTAX",
		"The text is valid but probably does not mean what was intended, such as two list items with no comma between them, which are joined into one. This is a warning.",
		"Rewrite the value as the message says.")
	JobTooLarge = Define("JOB_TOO_LARGE",
		"The job file passes the limit in the message: on its size, its nesting, its includes, or what its substitutions expand to.",
		"Check that the path names the job and not its data. Split a very large job into several.")
	BadSubstitution = Define("BAD_SUBSTITUTION",
		"A `${name}` depends on itself, or values of different kinds are joined, such as a list and a string.",
		"Give one key in the cycle a value of its own, or separate the values with a comma.")
	BadVariable = Define("BAD_VARIABLE",
		"An `-i` argument is not `name=value`, or sets a name that is reserved for a sink placeholder such as `table_name`.",
		"Write `-i name=value`, in quotes if the shell would otherwise split it.")
	OverriddenValue = Define("OVERRIDDEN_VALUE",
		"A value has no effect because another wins: a key or a section is written twice, or a key or an environment variable has the name of an `-i` variable. This is a warning.",
		"Remove or rename one of the two. Inside quotes, `\"${name}\"` is filled from `-i` alone.")
	IgnoredInclude = Define("IGNORED_INCLUDE",
		"An `include` adds nothing, because its file does not exist or because it stands directly inside `source`, `transform` or `sink`. This is a warning.",
		"Correct the name or move the include. `include required(\"name.conf\")` makes a missing file an error.")
)
