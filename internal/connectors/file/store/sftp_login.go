package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/diag"
)

const loginTime = 30 * time.Second

// Login says how to reach an SFTP server, and how to know it.
type Login struct {
	Host                string
	Port                int
	User, Password      string
	KeyFile, Passphrase string
	// The server's key must have one of the Fingerprints if there are any, and else be in
	// KnownHosts or, without that, in OpenSSH's files.
	Fingerprints []string
	KnownHosts   string
	Limits       *confine.Limits
}

func (l *Login) address() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// keyKinds are the algorithms of each kind of host key. A server shows one key in a
// handshake, and the job may know it by any, so the kinds are tried in turn.
var keyKinds = [][]string{
	{ssh.KeyAlgoED25519},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
	{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA},
	{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01},
}

// untrusted is a host key that was refused.
type untrusted struct {
	key ssh.PublicKey
	err error
}

func (u untrusted) Error() string { return u.err.Error() }

var errNotPinned = errors.New("it is not the one in host_key_fingerprint")

func (l *Login) connect(ctx context.Context) (*ssh.Client, *sftp.Client, error) {
	check, err := l.hostCheck()
	if err != nil {
		return nil, nil, err
	}
	auth, err := l.auth()
	if err != nil {
		return nil, nil, err
	}
	config := &ssh.ClientConfig{User: l.User, Auth: auth, HostKeyAlgorithms: slices.Concat(keyKinds...)}
	config.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		if err := check(host, remote, key); err != nil {
			return untrusted{key, err}
		}
		return nil
	}
	var first *untrusted
	for {
		conn, files, err := l.handshake(ctx, config)
		refused, isRefused := errors.AsType[untrusted](err)
		_, noneLeft := errors.AsType[*ssh.AlgorithmNegotiationError](err)
		switch {
		case err == nil:
			return conn, files, nil
		case noneLeft && first != nil:
			return nil, nil, l.distrust(*first)
		case !isRefused:
			return nil, nil, l.explain(err, noneLeft)
		case first == nil:
			first = &refused
		}
		kind := slices.IndexFunc(keyKinds, func(algorithms []string) bool { return slices.Contains(algorithms, refused.key.Type()) })
		left := slices.Concat(keyKinds[kind+1:]...)
		if _, revoked := errors.AsType[*knownhosts.RevokedError](refused.err); revoked || len(left) == 0 || len(left) >= len(config.HostKeyAlgorithms) {
			return nil, nil, l.distrust(*first)
		}
		config.HostKeyAlgorithms = left
	}
}

func (l *Login) handshake(ctx context.Context, config *ssh.ClientConfig) (*ssh.Client, *sftp.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", l.address())
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	raw, channels, requests, err := ssh.NewClientConn(socket, l.address(), config)
	if err != nil {
		return nil, nil, err
	}
	conn := ssh.NewClient(raw, channels, requests)
	files, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("start SFTP: %w", err)
	}
	return conn, files, nil
}

func (l *Login) explain(err error, lasting bool) error {
	// It is not wrapped: a timeout of ours must not pass for the end of the job's context.
	problem := diag.ConnectFailed.Errorf("connect to %s as %s: %s", l.address(), l.User, err.Error())
	switch text := err.Error(); {
	case strings.Contains(text, "unable to authenticate"), strings.Contains(text, "Too many authentication failures"):
		return diag.StoreRefused.Errorf("%s refused the login of %s", l.address(), l.User).Fix("check user, and password or keyfile")
	case lasting, strings.Contains(text, "subsystem request failed"):
		return problem
	}
	return diag.Transient(problem.Fix("check host and port"))
}

func (l *Login) distrust(u untrusted) error {
	fingerprint := ssh.FingerprintSHA256(u.key)
	why := u.err.Error()
	if known, ok := errors.AsType[*knownhosts.KeyError](u.err); ok {
		if why = "no known_hosts file has this server"; len(known.Want) > 0 {
			why = fmt.Sprintf("%s:%d has another key for this server", known.Want[0].Filename, known.Want[0].Line)
		}
	}
	return diag.HostKeyUntrusted.Errorf("%s shows the %s key %s, and %s", l.address(), u.key.Type(), fingerprint, why).
		Fix("if the server's owner confirms that key, set host_key_fingerprint = %q, or name a file that has it in known_hosts_file", fingerprint)
}

func (l *Login) hostCheck() (ssh.HostKeyCallback, error) {
	if len(l.Fingerprints) > 0 {
		return func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !slices.Contains(l.Fingerprints, ssh.FingerprintSHA256(key)) {
				return errNotPinned
			}
			return nil
		}, nil
	}
	var files []string
	if l.KnownHosts != "" {
		if err := l.Limits.Check(l.KnownHosts); err != nil {
			return nil, err
		}
		files = []string{l.KnownHosts}
	} else if !l.Limits.HidesEnvironment() {
		if home, err := os.UserHomeDir(); err == nil {
			files = []string{filepath.Join(home, ".ssh", "known_hosts")}
		}
		files = slices.DeleteFunc(append(files, "/etc/ssh/ssh_known_hosts"), func(file string) bool {
			_, err := os.Stat(file)
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	check, err := knownhosts.New(files...)
	if err != nil {
		return nil, diag.BadOption.Errorf("known_hosts_file: %s", err.Error()).Fix("mend the file, or set host_key_fingerprint")
	}
	return check, nil
}

func (l *Login) auth() (methods []ssh.AuthMethod, err error) {
	if l.KeyFile != "" {
		signer, err := l.signer()
		if err != nil {
			return nil, err
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if l.Password != "" {
		// Some servers ask for the password as a question.
		methods = append(methods, ssh.Password(l.Password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{l.Password}, len(questions)), nil
		}))
	}
	return methods, nil
}

func (l *Login) signer() (ssh.Signer, error) {
	if err := l.Limits.Check(l.KeyFile); err != nil {
		return nil, err
	}
	pem, err := os.ReadFile(l.KeyFile)
	var signer ssh.Signer
	if err == nil {
		signer, err = ssh.ParsePrivateKey(pem)
	}
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && l.Passphrase != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(l.Passphrase))
	}
	if err != nil {
		// It is not wrapped: a key that is absent must not pass for a remote file that is.
		return nil, diag.BadOption.Errorf("keyfile: %s", err.Error()).Fix("name a private key in OpenSSH or PEM form, with keyfile_passphrase if it has one")
	}
	return signer, nil
}
