package nats

import "github.com/culvert-sync/culvert/internal/diag"

var (
	codeNoSuchStream = diag.Define("NO_SUCH_STREAM",
		"No JetStream stream has the name or covers the subject that the job gives, or the server or account has JetStream turned off. Culvert creates no streams.",
		"Create one, as with `nats stream add`, or correct `stream` or `subject`.")
	codeStreamRefused = diag.Define("STREAM_REFUSED",
		"A NATS server refused a request, for the reason in the message: the user lacks a permission, or a stream or an account is at a limit.",
		"Grant the permission or raise the limit, and resume the job.")
	codeStreamOvertook = diag.Define("STREAM_OVERTOOK",
		"A JetStream stream no longer has messages that the job has not read: its limits removed them, or it was purged or made anew.",
		"Raise the stream's limits. To go on with what is left, resume the job with `on_data_loss = warn`.")
)
