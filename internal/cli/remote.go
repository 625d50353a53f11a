package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	serverVariable   = "CULVERT_SERVER"
	usernameVariable = "CULVERT_USERNAME"
	passwordVariable = "CULVERT_PASSWORD"
)

// remoteArgs say how to reach a server. No flag holds a secret, since other users can see flags.
type remoteArgs struct {
	server, tokenFile, username, passwordFile, ca, cert, key string
}

type remoteFlag struct {
	name, variable, help string
	value                *string
}

func (r *remoteArgs) flags() []remoteFlag {
	return []remoteFlag{
		{"server", serverVariable, "the server's `URL`, if not " + client.DefaultServer, &r.server},
		{"token-file", "CULVERT_TOKEN_FILE", "send the token in this `file`, instead of $" + serverTokenVariable, &r.tokenFile},
		{"username", usernameVariable, "log in with this `name`", &r.username},
		{"password-file", "CULVERT_PASSWORD_FILE", "send the password in this `file`, instead of $" + passwordVariable, &r.passwordFile},
		{"tls-ca", "CULVERT_TLS_CA", "trust only the certificates in this PEM `file`", &r.ca},
		{"tls-cert", "CULVERT_TLS_CERT", "show the client certificate in this PEM `file`", &r.cert},
		{"tls-key", "CULVERT_TLS_KEY", "the PEM `file` with the client certificate's key", &r.key},
	}
}

func (r *remoteArgs) bind(cmd *cobra.Command) {
	for _, f := range r.flags() {
		cmd.PersistentFlags().StringVar(f.value, f.name, "", f.help+" (or $"+f.variable+")")
	}
}

// connect makes a client, and contacts nothing.
func (a *app) connect(r remoteArgs) (*client.Client, error) {
	for _, f := range r.flags() {
		*f.value = cmp.Or(*f.value, os.Getenv(f.variable))
	}
	token, tokenErr := readSecret(r.tokenFile, serverTokenVariable)
	password, passwordErr := readSecret(r.passwordFile, passwordVariable)
	secure, tlsErr := r.readTLS()
	if err := cmp.Or(tokenErr, passwordErr, tlsErr); err != nil {
		return nil, diag.ClientCredentials.Errorf("%s", err.Error())
	}
	if r.server = cmp.Or(r.server, client.DefaultServer); !strings.Contains(r.server, "://") {
		r.server = "http://" + r.server
	}
	c, err := client.New(r.server, client.Options{
		Token: strings.TrimSpace(token), Username: r.username, Password: password,
		HTTPClient: &http.Client{Transport: transportWith(secure)},
		OnOutage:   func(err error) { a.log.Warn("the server does not answer; waiting for it to come back", "cause", err) },
	})
	if err != nil {
		return nil, diag.BadUsage.Errorf("%w", err).Fix("check --server and %s", serverVariable)
	}
	return c, nil
}

func transportWith(secure *tls.Config) http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone() //nolint:forcetypeassert // as net/http documents it
	transport.TLSClientConfig = secure
	return transport
}

// readSecret returns the one line of a file, or without a file the value of a variable.
func readSecret(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	if text = strings.Trim(text, "\n"); text == "" || strings.Contains(text, "\n") {
		return "", fmt.Errorf("%q is empty, or has several lines", path)
	}
	return text, nil
}

func (r *remoteArgs) readTLS() (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.ca != "" {
		pem, err := os.ReadFile(r.ca)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %q holds no PEM certificate", r.ca)
		}
	}
	if r.cert != "" || r.key != "" {
		pair, err := tls.LoadX509KeyPair(r.cert, cmp.Or(r.key, r.cert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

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
			Fix("set %s, or %s and %s; or use --token-file", serverTokenVariable, usernameVariable, passwordVariable)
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
