package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

// problemsOf explains a client's error. Places are in the job file of the given
// name, and unreachable is the fix for a server that is not there.
func problemsOf(err error, file, unreachable string) (problems []*diag.Error) {
	answer, answered := errors.AsType[*client.Error](err)
	request, sent := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	var problem *diag.Error
	switch {
	case answered && answer.StatusCode == http.StatusUnauthorized:
		problem = diag.ClientCredentials.Errorf("the server wants a token or a password, and did not get the right one").
			Fix("set %s, or %s and %s; or use --token-file", tokenVariable, usernameVariable, passwordVariable)
	case answered && len(answer.Problems) > 0:
		for _, p := range answer.Problems {
			problems = append(problems, problemOf(p, file))
		}
		return problems
	case answered:
		problem = diag.ServerUnreachable.Errorf("%w", err).Fix("check the server's URL, with its https:// and its context path")
	case untrusted:
		problem = diag.ServerUnreachable.Errorf("%w", err).Fix("name the authority that signed it with --tls-ca")
	case sent && strings.Contains(err.Error(), "remote error: tls:"): // crypto/tls exports no type for an alert
		problem = diag.ClientCredentials.Errorf("%w", err).Fix("give a client certificate that the server trusts, with --tls-cert and --tls-key")
	case sent:
		server, _, _ := strings.Cut(request.URL, "/api/v1/")
		problem = diag.ServerUnreachable.Errorf("no server answers at %s: %w", server, request.Err).Fix("%s", unreachable)
	default:
		problem = diag.From(err, diag.ServerUnreachable)
	}
	return []*diag.Error{problem}
}

// problemOf takes over a server's problem, whose code may be newer than this program.
func problemOf(p client.Problem, file string) *diag.Error {
	code := diag.Lookup(p.Code)
	if code == nil {
		code, p.Fix = &diag.Code{ID: p.Code, Meaning: p.Meaning, Remedy: p.Remedy}, cmp.Or(p.Fix, p.Remedy)
	}
	problem := code.Errorf("%s", p.Message)
	if problem.Hint, problem.Warning = p.Fix, p.Warning; p.Line > 0 {
		problem.At(diag.Pos{File: cmp.Or(file, "job"), Line: p.Line, Column: p.Column})
	}
	return problem
}
