package diag

// Problems with object stores, SFTP servers and watched folders.
var (
	StoreRefused = Define("STORE_REFUSED",
		"An object store or an SFTP server refused the job's credentials, or they lack a right that it needs.",
		"Check the keys, password or key file. docs/stores.md lists the rights that a job needs.")
	NoCredentials = Define("NO_CREDENTIALS",
		"Nothing gave keys for an object store: not the job, the environment, the user's AWS profile or the machine's role.",
		"Set `access_key` and `secret_key`, or `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.")
	HostKeyUntrusted = Define("HOST_KEY_UNTRUSTED",
		"An SFTP server showed a key that the job does not know it by, so no password and no data were sent. The server is new, has a new key, or is being imitated.",
		"Confirm the fingerprint with the server's owner. Then put it in `host_key_fingerprint`, or add the key to a `known_hosts` file.")
	WatchedFileChanged = Define("WATCHED_FILE_CHANGED",
		"A file in a watched folder changed or went away after the job had found it. One that is read again repeats the rows that it had before.",
		"Have files written under a name that starts with a dot and then renamed, or raise `file_quiet_time`. `on_file_change` chooses whether a changed file is read again.")
)
