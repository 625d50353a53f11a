package diag

// Problems that a client has with its server.
var (
	ServerUnreachable = Define("SERVER_UNREACHABLE",
		"No Culvert server answered at the address that the client was given.",
		"Start one with `culvert server`, or name the right one with --server or CULVERT_SERVER. A job that was already submitted goes on without its client.")
	ClientCredentials = Define("CLIENT_CREDENTIALS",
		"The client's token, password or certificates could not be read, or the server did not accept them.",
		"Set CULVERT_TOKEN, or CULVERT_USERNAME and CULVERT_PASSWORD, or name files that hold them. docs/clients.md lists the settings.")
	WaitEnded = Define("WAIT_ENDED",
		"The client was interrupted while it waited for a job. The job was not stopped.",
		"Wait again with `culvert job show ID --wait`, or stop it with `culvert job savepoint` or `culvert job cancel`.")
)
