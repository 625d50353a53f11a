package edgesocket

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
)

type packetMode string

const (
	rawMode      packetMode = "RAW"
	envelopeMode packetMode = "PACKET"
)

type config struct {
	set *option.Set

	port        int
	bindAddress string
	endpoint    string
	bindRetries int
	bindPause   time.Duration

	token, authType   string
	tokens            []string
	mode              packetMode
	secretKey         string
	requireEncryption bool
	certFile, keyFile string
	clientCAFile      string

	capacity   int
	ratio      float64
	retryAfter time.Duration

	maxLine, maxInflated int
	maxQueued            int64
	maxConnections       int
	loginTimeout         time.Duration
	acceptTimeout        time.Duration
	heartbeat            time.Duration

	schema                  *schema.Config
	agentColumn, hostColumn string

	// What check derives from the above.
	key     *wire.Key
	digests [][sha256.Size]byte // of the tokens
}

func (c *config) Declare(s *option.Set) {
	const ms = time.Millisecond
	c.set = s
	s.Int(&c.port, "port", "The TCP port to listen on.").Required().Min(0).Max(math.MaxUint16)
	s.String(&c.bindAddress, "bind_address", "The address to listen on, such as `127.0.0.1`. By default, all of the machine's.")
	s.String(&c.token, "token", "What an agent logs in with. This or `tokens` is required.").Secret()
	s.Strings(&c.tokens, "tokens", "More tokens that are also good, so that a fleet can change over to a new one.").Secret()
	option.Enum(s, &c.authType, "auth_type", "How agents log in.", "TOKEN").Default("TOKEN")
	option.Enum(s, &c.mode, "packet_mode", "Whether a classic client sends each record as it is, or in an envelope that may be compressed and encrypted.", rawMode, envelopeMode).Default("RAW")
	s.String(&c.secretKey, "secret_key", "The base64 of a 32-byte key for AES-GCM. It is read in PACKET mode only.").Secret()
	s.Bool(&c.requireEncryption, "require_encryption", "Refuse whatever is not encrypted with `secret_key`.").Default("false")
	s.String(&c.certFile, "tls_cert_file", "A PEM file with the source's certificate chain. With it, the port speaks only TLS.")
	s.String(&c.keyFile, "tls_key_file", "A PEM file with the certificate's private key.")
	s.String(&c.clientCAFile, "tls_client_ca_file", "A PEM file of authorities. With it, each agent must show a certificate that one of them signed.")

	option.Object(s, &c.schema, "schema", "The columns to take from each event's JSON. Without it there is one, `value`, with the event's text.")
	s.String(&c.agentColumn, "agent_id_column", "Adds a column of this name with the agent's id. It is null for a classic client.")
	s.String(&c.hostColumn, "host_column", "Adds a column of this name with the agent's host name, or the IP address of a classic client.")

	s.Int(&c.capacity, "local_queue_capacity", "How many records of classic clients may wait for the job to take them.").Default("1024").Min(1)
	s.Float(&c.ratio, "queue_backpressure_watermark_ratio", "The share of that capacity, above 0, from which the answer is `QUEUE_FULL`.").Default("0.9").Max(1)
	s.Duration(&c.retryAfter, ms, "queue_full_retry_after_ms", "The pause that `QUEUE_FULL` asks for.").Default("500").Min(1)
	s.Int64(&c.maxQueued, "max_queued_bytes", "How many bytes of events may wait for the job to take them, from agents and again from classic clients.").Default("67108864").Min(1)
	s.Int(&c.maxLine, "max_line_bytes", "The longest line of a classic client.").Default("16777216").Min(64).Max(format.MaxRecord)
	s.Int(&c.maxInflated, "max_inflated_bytes", "The most that one packet or batch may inflate to.").Default("16777216").Min(1).Max(format.MaxRecord)
	s.Int(&c.maxConnections, "max_connections", "The most connections at a time.").Default("4096").Min(1)
	s.Duration(&c.loginTimeout, ms, "login_timeout_ms", "How long a connection may take to log in.").Default("10000").Min(1)
	s.Duration(&c.acceptTimeout, ms, "accept_timeout_ms", "Takes the place of `login_timeout_ms` if it is longer.")
	s.Duration(&c.heartbeat, ms, "heartbeat_interval_ms", "How often `culvert-agent` and the source show that they are alive. Three silent intervals end a connection.").Default("10000").Min(10).Max(3_600_000)

	s.Int(&c.bindRetries, "max_retries", "How often to try again if the port is taken. A negative number is no limit.").Default("3")
	s.Duration(&c.bindPause, ms, "reconnect_interval_ms", "The pause between those tries.").Default("1000").Min(0)
	s.String(&c.endpoint, "endpoint", "The `host:port` at which agents reach the source. It is only logged.")
	s.AliasHyphens()
	s.Check(func() {
		c.checkTokens()
		c.checkEncryption()
		c.checkRest()
	})
}

func (c *config) checkTokens() {
	if !c.set.Has("token") && len(c.tokens) == 0 {
		c.set.Report("token", diag.MissingOption.Errorf("%s needs the option \"token\"", name).Fix("add token, and give agents the same as output.token"))
	}
	add := func(key, token string) {
		if strings.TrimSpace(token) == "" || strings.ContainsAny(token, "\r\n") || len(wire.AuthPrefix+token) > maxLoginBytes {
			c.set.Report(key, diag.BadOption.Errorf("%s: a token must not be blank, hold a line break or pass %d bytes", key, maxLoginBytes-len(wire.AuthPrefix)))
		}
		c.digests = append(c.digests, sha256.Sum256([]byte(token)))
	}
	if c.set.Has("token") {
		add("token", c.token)
	}
	for _, token := range c.tokens {
		add("tokens", token)
	}
}

// admits reports whether a token is good. Its time tells neither which, nor how long.
func (c *config) admits(token []byte) bool {
	digest, matches := sha256.Sum256(token), 0
	for _, good := range c.digests {
		matches |= subtle.ConstantTimeCompare(digest[:], good[:])
	}
	return matches == 1
}

func (c *config) checkEncryption() {
	hasKey := strings.TrimSpace(c.secretKey) != ""
	switch {
	case c.requireEncryption && (!hasKey || c.mode == rawMode):
		c.set.Report("require_encryption", diag.BadOption.Errorf("require_encryption needs secret_key and packet_mode = PACKET"))
	case hasKey && c.mode == rawMode:
		c.set.Report("secret_key", diag.IgnoredOption.Warnf("secret_key has no effect in RAW mode, so nothing is encrypted").Fix("set packet_mode = PACKET"))
	case hasKey:
		var err error
		if c.key, err = wire.ParseKey(c.secretKey); err != nil {
			c.set.Report("secret_key", diag.BadOption.Errorf("secret_key: %w", err).Fix("`openssl rand -base64 32` makes one"))
		}
	}
	if (c.certFile == "") != (c.keyFile == "") || c.clientCAFile != "" && c.certFile == "" {
		c.set.Report("tls_cert_file", diag.MissingOption.Errorf("TLS needs both tls_cert_file and tls_key_file"))
	}
}

func (c *config) checkRest() {
	if !(c.ratio > 0) {
		const key = "queue_backpressure_watermark_ratio"
		c.set.Report(key, diag.BadOption.Errorf("%s must be above 0 and at most 1", key))
	}
	if endpoint := strings.TrimSpace(c.endpoint); endpoint != "" {
		colon := strings.LastIndexByte(endpoint, ':')
		if _, err := strconv.Atoi(endpoint[colon+1:]); err != nil || colon < 1 {
			c.set.Report("endpoint", diag.BadOption.Errorf("endpoint: %q is not host:port", endpoint))
		}
	}
}

func (c *config) address() string { return net.JoinHostPort(c.bindAddress, strconv.Itoa(c.port)) }

// watermark is the length of the queue at which classic clients are turned away.
func (c *config) watermark() int { return int(math.Ceil(float64(c.capacity) * c.ratio)) }

// loadTLS reads the certificates. Without any, the result is nil.
func (c *config) loadTLS(limits *confine.Limits) (*tls.Config, error) {
	if c.certFile == "" {
		return nil, nil
	}
	if err := cmp.Or(limits.Check(c.certFile), limits.Check(c.keyFile)); err != nil {
		return nil, err
	}
	cert, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return nil, fmt.Errorf("tls_cert_file and tls_key_file: %w", err)
	}
	settings := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	if c.clientCAFile == "" {
		return settings, nil
	}
	pem, err := limits.ReadFile(c.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("tls_client_ca_file: %w", err)
	}
	settings.ClientAuth, settings.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !settings.ClientCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("tls_client_ca_file: %s holds no PEM certificate", c.clientCAFile)
	}
	return settings, nil
}
