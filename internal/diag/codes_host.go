package diag

// Codes of the server's settings and guards.
var (
	ServerConfigUnreadable = Define("SERVER_CONFIG_UNREADABLE",
		"`seatunnel.yaml` is missing, cannot be opened, or is not YAML.",
		"Check `--config` and `SEATUNNEL_CONFIG`, and correct the text at the place given.")
	BadServerSetting = Define("BAD_SERVER_SETTING",
		"A flag of `culvert server`, or a key of `seatunnel.yaml`, has a value that the server cannot use.",
		"Correct the flag, or the key at the line given.")
	IgnoredServerSetting = Define("IGNORED_SERVER_SETTING",
		"A key of `seatunnel.yaml` has no effect: it is unknown, is in the wrong block, is set twice, or needs another key. This is a warning.",
		"Correct its spelling or its indentation, or remove it.")
	Unprotected = Define("UNPROTECTED",
		"The server was told to listen beyond this machine without a password or a token, or sends them unencrypted. Whoever can submit a job can read and write the server's files.",
		"Set a token with `--token-file`, or basic authentication with a password of your own, and use TLS.")
	ServerCannotListen = Define("SERVER_CANNOT_LISTEN",
		"The server's address is in use, or is not one of this machine's.",
		"Stop what is using it, or choose another with `--listen`.")
	RequestRefused = Define("REQUEST_REFUSED",
		"The server refused a request that had no valid credentials, named a foreign host, came from another web site, or was too large.",
		"Send the token or the password. If the server is reached under another name, give that with `--allow-host`.")
	Confined = Define("CONFINED",
		"A submitted job named a local file that the server does not let jobs reach.",
		"Use a path inside a folder that the server allows with `--allow-dir`. The server's own state and settings are never allowed.")
)
