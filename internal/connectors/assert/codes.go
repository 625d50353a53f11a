package assert

import "github.com/culvert-sync/culvert/internal/diag"

var codeAssertionFailed = diag.Define("ASSERTION_FAILED",
	"A rule of an Assert sink does not hold. The job is not retried, since the same rows would fail again.",
	"The message names the table, the rule and what was found. Correct the data, or the rule at the place given.")
