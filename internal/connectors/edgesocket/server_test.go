package edgesocket

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/testkit"
)

func TestLoginTakesAnyOfTheTokensAndNothingElse(t *testing.T) {
	r := newRig(t, `tokens = [" old"]`)
	for _, line := range []string{"__AUTH__:s3:cret", "s3:cret", "__AUTH__: old"} {
		r.dial().ask(line, wire.Ack)
	}
	for _, line := range []string{"", "__AUTH__:", "__AUTH__:old", "__AUTH__:s3:cret ", "__BATCH__:1:a", "__CULVERT__:1", "x\n__AUTH__:s3:cret"} {
		r.dial().ask(line, wire.AuthFailed).isClosed()
	}
	r.dial().write(strings.Repeat("x", 100_000)).hears(wire.AuthFailed).isClosed()
	ended := r.dial().write("s3:cret")
	check(t, ended.Conn.Conn.(*net.TCPConn).CloseWrite())
	ended.hears(wire.AuthFailed)
	r.awaitLog("CLIENT_REFUSED")
	equal(t, r.logged("cret"), 0)
}

func TestSlowLoginIsServedAndASilentOneIsClosedWithoutAReply(t *testing.T) {
	slow := newRig(t, "accept_timeout_ms = 10").dial()
	time.Sleep(100 * time.Millisecond)
	slow.ask("s3:cret", wire.Ack)
	newRig(t, "login_timeout_ms = 10").dial().write("__AUTH__:").isClosed()
}

func TestAtTheConnectionLimitStrangersMakeWayForAgents(t *testing.T) {
	r := newRig(t, "max_connections = 2")
	first, stranger := r.client(), r.dial()
	second := r.client()
	stranger.isClosed()
	r.dial().isClosed()
	first.ask("__BATCH__:1:a", wire.Received)
	check(t, second.Conn.Conn.(*net.TCPConn).CloseWrite())
	second.isClosed()
	r.client()
}

func TestReportListsWhoIsConnected(t *testing.T) {
	r := newRig(t, "")
	r.dial()
	client, agent := r.client(), r.agent("a")
	r.await("both", func() bool { return len(r.peers) == 2 && r.peers[0].Host == "127.0.0.1" })
	check(t, client.Close())
	r.await("the agent alone", func() bool {
		return len(r.peers) == 1 && r.peers[0].ID == "a" && r.peers[0].Address == agent.LocalAddr().String()
	})
}

func TestTLSCanDemandAClientCertificate(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	check(t, testkit.IssueCertificates("127.0.0.1", "agent", func(name string, content []byte) error { return os.WriteFile(path(name), content, 0o600) }))
	ca, err := os.ReadFile(path("ca.pem"))
	check(t, err)
	login := func(r *rig, cert string) (*peer, error) {
		settings := &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()}
		settings.RootCAs.AppendCertsFromPEM(ca)
		if cert != "" {
			pair, err := tls.LoadX509KeyPair(path(cert+".pem"), path(cert+".key"))
			check(t, err)
			settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		p := &peer{Conn: wire.NewConn(tls.Client(r.dial().Conn.Conn, settings)), t: t}
		_, err := p.Login("s3:cret")
		return p, err
	}

	serverOnly := fmt.Sprintf("tls_cert_file = %q, tls_key_file = %q\n", path("server.pem"), path("server.key"))
	r := newRig(t, serverOnly)
	_, err = login(r, "")
	check(t, err)
	r.dial().write("__AUTH__:s3:cret\n").isClosed()

	r = newRig(t, serverOnly+fmt.Sprintf("tls_client_ca_file = %q", path("ca.pem")))
	for _, cert := range []string{"", "other-ca"} {
		if _, err := login(r, cert); err == nil {
			t.Errorf("logged in with the certificate %q", cert)
		}
	}
	p, err := login(r, "client")
	check(t, err)
	p.ask("__BATCH__:1:a", wire.Received)
	r.expect(`"a"`)

	r = newRig(t, "")
	if _, err := login(r, ""); err == nil {
		t.Error("TLS reached a plain port")
	}
	r.awaitLog("speaks TLS")
}

func TestTakenPortIsRetriedAndThenNamed(t *testing.T) {
	r := newRig(t, "")
	_, port, _ := net.SplitHostPort(r.address)
	src, _ := plan(t, basics+"max_retries = 2, reconnect_interval_ms = 1, port = "+port)
	reader, err := src.Open(t.Context(), connector.ReaderEnv{Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	for _, err := range []error{src.(connector.Prober).Probe(t.Context()), reader.Read(t.Context(), connector.Split{}, nil)} {
		equal(t, diag.From(err, diag.Internal).Code, codeListenFailed)
	}

	r.source, _ = plan(t, basics+"max_retries = -1, reconnect_interval_ms = 1, port = "+port)
	time.AfterFunc(50*time.Millisecond, r.stop)
	r.start()
	r.client()
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for options, want := range map[string]string{
		"token = null":                           `needs the option "token"`,
		`token = " "`:                            "must not be blank",
		`tokens = ["a\nb"]`:                      "tokens: ",
		"auth_type = basic":                      "auth_type",
		"packet_mode = PACKET, secret_key = aGk": "has 2 bytes",
		"secret_key = ignored":                   "no effect in RAW mode",
		"require_encryption = true":              "needs secret_key",
		"queue_backpressure_watermark_ratio = 0": "above 0",
		"local-queue-capacity = 0":               "local_queue_capacity",
		"endpoint = nowhere":                     "not host:port",
		"tls_client_ca_file = ca.pem":            "needs both",
		"tls_cert_file = a, tls_key_file = b":    "open a",
		"host_column = value":                    "already a column",
		"schema {}":                              "no columns",
	} {
		if _, problems := plan(t, basics+options); !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s gave %v, want %q", options, problems, want)
		}
	}
}
