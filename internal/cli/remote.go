package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	serverVariable    = "CULVERT_SERVER"
	tokenVariable     = "CULVERT_TOKEN"
	tokenFileVariable = "CULVERT_TOKEN_FILE"
	usernameVariable  = "CULVERT_USERNAME"
	passwordVariable  = "CULVERT_PASSWORD"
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
		{"token-file", tokenFileVariable, "send the token in this `file`, instead of $" + tokenVariable, &r.tokenFile},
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
	token, tokenErr := readSecret(r.tokenFile, tokenVariable)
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
