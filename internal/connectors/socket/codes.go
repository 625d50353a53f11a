package socket

import "github.com/culvert-sync/culvert/internal/diag"

var codeLinesLost = diag.Define("LINES_LOST",
	"The connection of a Socket source broke, or was made again. A socket cannot ask for lines again, so those that were on their way are lost. A broken connection fails a batch job, and all else is a warning.",
	"Have the server send them again. For delivery that survives a break, use `culvert-agent` with an EdgeSocket source.")
