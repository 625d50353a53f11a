package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/culvert-sync/culvert/internal/yamlfile"
)

func (c *Config) readTLS(http *yamlfile.Section) {
	load := func(key string, use func(store []byte) error) {
		path := http.Path(key)
		// SeaTunnel takes a relative path from where it is started.
		if _, err := os.Stat(path); err != nil {
			path = http.Trimmed(key)
		}
		c.Files = append(c.Files, path)
		store, err := os.ReadFile(path)
		if err == nil {
			err = use(store)
		}
		if err != nil {
			http.Refuse(key, "cannot be used: %v", err).Fix("give a PKCS#12 or JKS file, and its password")
		}
	}
	c.HTTP.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if http.Trimmed("key-store-path") == "" {
		http.Missing("key-store-path").Fix("HTTPS needs a PKCS#12 or JKS key store")
		return
	}
	load("key-store-path", func(store []byte) error {
		password := http.Secret("key-store-password")
		cert, err := readKeyStore(store, password, cmp.Or(http.Secret("key-manager-password"), password))
		c.HTTP.TLS.Certificates = []tls.Certificate{cert}
		return err
	})
	if http.Trimmed("trust-store-path") == "" {
		return
	}
	load("trust-store-path", func(store []byte) error {
		certs, err := readTrustStore(store, http.Secret("trust-store-password"))
		c.HTTP.TLS.ClientAuth, c.HTTP.TLS.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		for _, cert := range certs {
			c.HTTP.TLS.ClientCAs.AddCert(cert)
		}
		if err == nil && len(certs) == 0 {
			return errors.New("it holds no certificate")
		}
		return err
	})
}

func isJKS(store []byte) bool { return bytes.HasPrefix(store, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func openJKS(store []byte, password string) (keystore.KeyStore, error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(store), []byte(password)); err != nil {
		return jks, fmt.Errorf("the password is wrong, or the file is damaged: %w", err)
	}
	return jks, nil
}

// readKeyStore returns the first private key, with its chain.
func readKeyStore(store []byte, password, keyPassword string) (tls.Certificate, error) {
	if !isJKS(store) {
		key, leaf, issuers, err := pkcs12.DecodeChain(store, password)
		if err != nil {
			return tls.Certificate{}, err
		}
		chain := [][]byte{leaf.Raw}
		for _, issuer := range issuers {
			chain = append(chain, issuer.Raw)
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return tls.Certificate{}, err
		}
		return pair(der, chain)
	}
	jks, err := openJKS(store, password)
	if err != nil {
		return tls.Certificate{}, err
	}
	for _, alias := range jks.Aliases() {
		if !jks.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("key-manager-password does not open the key %q: %w", alias, err)
		}
		var chain [][]byte
		for _, cert := range entry.CertificateChain {
			chain = append(chain, cert.Content)
		}
		return pair(entry.PrivateKey, chain)
	}
	return tls.Certificate{}, errors.New("it holds no private key")
}

// pair goes by way of PEM, since that is where package tls checks that a key fits its certificate.
func pair(key []byte, chain [][]byte) (tls.Certificate, error) {
	var certs []byte
	for _, cert := range chain {
		certs = append(certs, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})...)
	}
	return tls.X509KeyPair(certs, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func readTrustStore(store []byte, password string) (certs []*x509.Certificate, err error) {
	if !isJKS(store) {
		return pkcs12.DecodeTrustStore(store, password)
	}
	jks, err := openJKS(store, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range jks.Aliases() {
		entry, err := jks.GetTrustedCertificateEntry(alias)
		if err != nil {
			continue // it is a private key
		}
		cert, err := x509.ParseCertificate(entry.Certificate.Content)
		if err != nil {
			return nil, fmt.Errorf("the certificate %q: %w", alias, err)
		}
		certs = append(certs, cert)
	}
	return certs, nil
}
