package testkit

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

type signer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

type saver func(name string, content []byte) error

// IssueCertificates writes a .pem and a .key file for each of "ca", "other-ca",
// "server" and "client". The first signs the last two, and the second nothing.
func IssueCertificates(serverIP, clientName string, write func(name string, content []byte) error) error {
	save := saver(write)
	ca, err := save.issue("ca", "Test CA", nil)
	if err != nil {
		return err
	}
	_, other := save.issue("other-ca", "Other CA", nil)
	_, server := save.issue("server", serverIP, ca)
	_, client := save.issue("client", clientName, ca)
	return errors.Join(other, server, client)
}

// issue writes file.pem and file.key. Without a signer, it makes an authority.
func (write saver) issue(file, name string, by *signer) (*signer, error) {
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
		write(file+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		write(file+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}
