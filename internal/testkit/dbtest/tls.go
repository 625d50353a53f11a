//go:build unix

package dbtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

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

type signer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func (s *Server) issueCertificates() error {
	s.Certs = Certificates{s.path("ca.pem"), s.path("other-ca.pem"), s.path("client.pem"), s.path("client.key")}
	ca, err := s.issue("ca", "Test CA", nil)
	if err != nil {
		return err
	}
	_, other := s.issue("other-ca", "Other CA", nil)
	_, server := s.issue("server", s.Host, ca)
	_, client := s.issue("client", User, ca)
	return errors.Join(other, server, client)
}

// issue writes file.pem and file.key. Without a signer, it makes an authority.
func (s *Server) issue(file, name string, by *signer) (*signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	if ip := net.ParseIP(name); ip != nil {
		cert.IPAddresses = []net.IP{ip}
	}
	issued := &signer{cert, key}
	if by == nil {
		by, cert.IsCA, cert.KeyUsage = issued, true, x509.KeyUsageCertSign
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, by.cert, key.Public(), by.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return issued, errors.Join(
		s.write(file+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		s.write(file+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}
