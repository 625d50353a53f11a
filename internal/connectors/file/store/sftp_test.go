//go:build unix

package store

import (
	"crypto/ed25519"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func loginOf(s *dbtest.SFTP) Login {
	return Login{Host: s.Server.Host, Port: s.Server.Port, User: s.User, KeyFile: s.KeyFile, Fingerprints: []string{ssh.FingerprintSHA256(s.HostKeys[0])}}
}

// serve returns the port on which handle gets each connection.
func serve(t *testing.T, handle func(net.Conn)) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// plainServer takes a password, which OpenSSH does only as root. It offers no extension.
func plainServer(t *testing.T) Login {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(key)
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if string(password) != dbtest.Password {
			return nil, errors.New("wrong password")
		}
		return nil, nil
	}}
	config.AddHostKey(signer)
	port := serve(t, func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		channel, asked, _ := (<-channels).Accept()
		_ = (<-asked).Reply(true, nil)
		server, _ := sftp.NewServer(channel)
		_ = server.Serve()
	})
	return Login{Host: "127.0.0.1", Port: port, User: dbtest.User, Password: dbtest.Password, Fingerprints: []string{ssh.FingerprintSHA256(signer.PublicKey())}}
}

var _ = sftp.SetSFTPExtensions()

func TestServerIsKnownByAnyOfItsKeysAndByNoOther(t *testing.T) {
	t.Parallel()
	server := dbtest.SSH(t)
	shown := ssh.FingerprintSHA256(server.HostKeys[0])
	public, _, _ := ed25519.GenerateKey(nil)
	other, _ := ssh.NewPublicKey(public)
	listed := func(marker string, key ssh.PublicKey) func(*Login) {
		return func(l *Login) {
			l.Fingerprints, l.KnownHosts = nil, filepath.Join(t.TempDir(), "known_hosts")
			if err := os.WriteFile(l.KnownHosts, []byte(marker+knownhosts.Line([]string{server.Server.Address()}, key)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, c := range []struct {
		change func(*Login)
		code   *diag.Code
		says   []string
	}{
		{change: func(l *Login) { l.Fingerprints = []string{ssh.FingerprintSHA256(server.HostKeys[1])} }},
		{change: listed("", server.HostKeys[0])},
		{change: listed("", server.HostKeys[1])},
		{change: func(l *Login) { l.KeyFile, l.Passphrase = server.LockedKeyFile, dbtest.Password }},
		{listed("", other), diag.HostKeyUntrusted, []string{shown, "known_hosts:1 has another key"}},
		{listed("@revoked ", server.HostKeys[0]), diag.HostKeyUntrusted, []string{"revoked"}},
		{func(l *Login) { l.Fingerprints = []string{ssh.FingerprintSHA256(other)} }, diag.HostKeyUntrusted, []string{shown}},
		{func(l *Login) { l.Fingerprints, l.Limits = nil, confine.New() }, diag.HostKeyUntrusted, []string{`host_key_fingerprint = "` + shown}},
		{func(l *Login) { l.KeyFile = server.LockedKeyFile }, diag.BadOption, []string{"keyfile_passphrase"}},
		{func(l *Login) { l.Limits = confine.New(t.TempDir()) }, diag.Confined, nil},
		{func(l *Login) { *l = plainServer(t); l.Password = "wrong" }, diag.StoreRefused, []string{"password"}},
	} {
		login := loginOf(server)
		c.change(&login)
		_, err := NewSFTP(login, nil).Stat(t.Context(), server.Dir)
		if c.code != nil {
			hasCode(t, err, c.code, c.says...)
		}
		if c.code == nil && err != nil || diag.IsTransient(err) {
			t.Errorf("%+v: %v", login, err)
		}
	}
}

func TestTransfersOutliveTheirConnectionsWhichEndWhenIdle(t *testing.T) {
	t.Parallel()
	server := dbtest.SSH(t)
	relay, login := testkit.NewRelay(t, server.Server.Address()), loginOf(server)
	relay.Limit(math.MaxInt, 10<<20)
	login.Port = int(netip.MustParseAddrPort(relay.Address()).Port())
	s, data := site{t, NewSFTP(login, nil), server.Dir}, noise(25<<20)
	s.put("large", data)
	in, err := s.store.Open(t.Context(), s.path("large"))
	s.check(err)
	got, err := io.ReadAll(io.NewSectionReader(in, 0, 1<<30))
	made, open := relay.Connections()
	if s.check(errors.Join(err, in.Close())); string(got) != string(data) || made < 5 {
		t.Fatalf("got %d bytes over %d connections", len(got), made)
	}
	for deadline := time.Now().Add(time.Minute); open > 0; time.Sleep(20 * time.Millisecond) {
		if _, open = relay.Connections(); time.Now().After(deadline) {
			t.Fatal("the connection stays open")
		}
	}
}

func TestRelativePathStartsAtTheUsersDirectory(t *testing.T) {
	t.Parallel()
	server := dbtest.SSH(t)
	files := NewSFTP(loginOf(server), nil)
	dir, err := files.Abs(filepath.Base(server.Dir))
	s := site{t, files, dir}
	s.check(err)
	s.put("a/b", []byte("x"))
	site{t, new(Local), server.Dir}.holds("a/b", []byte("x"))
	for _, written := range []string{".", "~", "a/..", "/"} {
		if dir, err := files.Abs(written); err != nil || files.Protected(dir) == "" {
			t.Errorf("%q is %q, which may be cleared: %v", written, dir, err)
		}
	}
	if dir, err := files.Abs("../x"); err == nil {
		t.Errorf("../x is %q", dir)
	}
}
