//go:build unix

package dbtest

import "github.com/culvert-sync/culvert/internal/testkit"

// Certificates are the paths of PEM files. The server's own certificate is valid
// for its IP address, and not for the name localhost.
type Certificates struct {
	// CA signed the server's certificate and the client's.
	CA string
	// OtherCA signed nothing.
	OtherCA string
	// ClientCert is for [User].
	ClientCert, ClientKey string
}

func (s *Server) issueCertificates() error {
	s.Certs = Certificates{s.path("ca.pem"), s.path("other-ca.pem"), s.path("client.pem"), s.path("client.key")}
	return testkit.IssueCertificates(s.Host, User, s.write)
}
