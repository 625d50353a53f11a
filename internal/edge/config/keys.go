package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/yamlfile"
)

const (
	// minWAL leaves room for SQLite's own pages and a few batches.
	minWAL = 256 << 10
	// maxLine keeps an event, even one that is all escapes, within what a batch may hold.
	maxLine = 4 << 20
	// anyNumber is the lower bound of the keys that SeaTunnel does not check.
	anyNumber = math.MinInt64
)

func read(root *yamlfile.Section) *Config {
	agent, input, output := root.Section("agent"), root.Section("input"), root.Section("output")
	c := &Config{
		AgentID:  agent.Trimmed("id"),
		InputID:  input.Trimmed("id"),
		OutputID: output.Trimmed("id"),
		Input:    readInput(input),
		Queue:    readQueue(root.Section("queue")),
		Retry:    readRetry(root.Section("retry")),
		Output:   readOutput(output),
	}
	c.Input.PollInterval = agent.Millis("idle-sleep-ms", 200, 1)
	c.Queue.InMemory = agent.Choice("delivery-guarantee", "BEST_EFFORT", "NON", "NONE") != "BEST_EFFORT"
	agent.Harmless(1, "bulk-max-size", "flush-interval-ms")
	if len(c.AgentID) > wire.MaxNameBytes {
		agent.Refuse("id", "is longer than %d bytes", wire.MaxNameBytes).Fix("choose a shorter name")
	}

	metrics := root.Section("metrics")
	if c.MetricsListen = metrics.Trimmed("listen"); c.MetricsListen != "" {
		_, port, err := net.SplitHostPort(c.MetricsListen)
		if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil {
			metrics.Refuse("listen", "must be host:port, not %.60q", c.MetricsListen).Fix(`write it as "127.0.0.1:9464"`)
		}
	}
	return c
}

func readInput(input *yamlfile.Section) tail.Config {
	input.Choice("type", "file")
	if input.Has("queue") {
		input.Refuse("queue", "is in the wrong place").Fix("move queue to the top level, beside input")
	}
	// A key may stand in input or in input.file, which wins.
	file := input.Section("file")
	in := func(key string) *yamlfile.Section {
		if input.Allow(key); file.Has(key) {
			return file
		}
		return input
	}
	optional := func(key string) time.Duration {
		if !in(key).Has(key) {
			return 0 // the tailer's default
		}
		return in(key).Millis(key, 0, 1)
	}
	multiline := in("multiline").Section("multiline")
	c := tail.Config{
		Encoding:      in("encoding").Trimmed("encoding"),
		FromBeginning: in("read-from-beginning").Flag("read-from-beginning"),
		JSON:          in("output-format").Section("output-format").Choice("type", "line", "json") == "json",
		FailOnError:   in("on-error").Choice("on-error", "skip", "fail") == "fail",
		ScanInterval:  optional("glob-scan-interval-ms"),
		CloseInactive: max(time.Millisecond, in("close-inactive-ms").Millis("close-inactive-ms", 300_000, 0)),
		RotateWait:    optional("rotate-wait-ms"),
		PartialLine:   optional("partial-line-timeout-ms"),
		MaxLineBytes:  int(in("max-line-bytes").Size("max-line-bytes", 1<<20, 16, maxLine)),
		SkipLongLines: in("on-long-line").Choice("on-long-line", "cut", "skip") == "skip",
		MaxOpenFiles:  in("max-open-files").Count("max-open-files", 256),
		Multiline: tail.Multiline{
			Pattern:      multiline.Text("pattern"),
			Before:       multiline.Choice("match", "after", "before") == "before",
			Negate:       multiline.Flag("negate"),
			MaxLines:     multiline.Count("max-lines", 500),
			FlushTimeout: max(0, multiline.Millis("flush-idle-timeout-ms", 5000, anyNumber)),
		},
	}

	errorsBefore := input.Errors()
	holder, key := input, "paths"
	for _, place := range []struct {
		in  *yamlfile.Section
		key string
	}{{input, "path"}, {input, "paths"}, {file, "path"}, {file, "paths"}} {
		if paths := place.in.List(place.key); len(paths) > 0 {
			c.Paths, holder, key = paths, place.in, place.key
		}
	}
	if len(c.Paths) == 0 {
		if input.Errors() == errorsBefore {
			input.Missing("paths").Fix("list the files to read, as in\n    input:\n      paths: [\"/var/log/app/*.log\"]")
		}
		return c
	}
	// The tailer judges one setting at a time, so that each error gets its line.
	judge := func(s *yamlfile.Section, key string, probe tail.Config) {
		if err := probe.Check(); err != nil {
			problem := diag.From(err, diag.BadAgentSetting)
			s.Refuse(key, "cannot be used: %s", problem.Message()).Hint = problem.Hint
		}
	}
	sound := []string{"app.log"}
	judge(holder, key, tail.Config{Paths: c.Paths})
	judge(in("encoding"), "encoding", tail.Config{Paths: sound, Encoding: c.Encoding})
	judge(multiline, "pattern", tail.Config{Paths: sound, Multiline: c.Multiline})
	return c
}

func readQueue(queue *yamlfile.Section) Queue {
	queue.Harmless(1, "poll-batch-size", "poll-batch", "cleanup-batch-size", "resurrect-batch-size")
	return Queue{
		Path:           cmp.Or(queue.Trimmed("sqlite-path"), DefaultWAL),
		MaxSize:        queue.Size("max-size", 1<<30, minWAL, 1<<42),
		WhenFull:       queue.Choice("when-full", Block, DropNewest, DropOldest),
		AckedRetention: queue.Millis("acked-retention-ms", 0, 0),
		ResurrectAfter: queue.Millis("resurrect-interval-ms", 60_000, 1),
	}
}

func readRetry(retry *yamlfile.Section) Retry {
	r := Retry{
		MaxAttempts: retry.Count("max-attempts", 16),
		Backoff:     retry.Millis("backoff-ms", 250, 0),
		MaxBackoff:  retry.Millis("backoff-max-ms", 300_000, 0),
	}
	if r.MaxBackoff < r.Backoff {
		retry.Refuse("backoff-max-ms", "is %d, which is less than retry.backoff-ms", r.MaxBackoff.Milliseconds()).
			Fix("raise it to at least %d", r.Backoff.Milliseconds())
	}
	return r
}

func readOutput(output *yamlfile.Section) Output {
	positive := func(key string, fallback int64) time.Duration {
		return cmp.Or(max(0, output.Millis(key, fallback, anyNumber)), time.Duration(fallback)*time.Millisecond)
	}
	o := Output{
		Console:        output.Choice("type", "console", "transport") == "console",
		ConnectTimeout: positive("connect-timeout-ms", 5000),
		ReadTimeout:    positive("read-timeout-ms", 30_000),
		Backoff:        positive("initial-backoff-ms", 100),
		MaxBackoff:     positive("max-backoff-ms", 30_000),
	}
	output.Harmless(anyNumber, "max-batch-send-attempts", "max-reconnect-cycles")
	if o.Console {
		if !output.Has("type") && (output.Has("endpoint") || output.Has("endpoints")) {
			output.Warn("", "output.type is not set, so events go to the console and not to the endpoint").
				Fix("add `type: transport`")
		}
		output.Allow("endpoint", "endpoints", "token", "auth-type", "packet-mode", "compression", "encryption", "aes-secret-key-base64", "tls")
		return o
	}

	o.Endpoints = append(readEndpoints(output, "endpoint"), readEndpoints(output, "endpoints")...)
	if len(o.Endpoints) == 0 && !output.Refused("endpoint") && !output.Refused("endpoints") {
		output.Missing("endpoint").Fix("give the host and port of the EdgeSocket source, as in `endpoint: collector.example.com:9876`")
	}
	output.Choice("auth-type", "token")
	switch o.Token = output.Secret("token"); {
	case o.Token == "":
		output.Missing("token").Fix("give the token of the EdgeSocket source")
	case strings.ContainsAny(o.Token, "\r\n"):
		output.Refuse("token", "holds a line break").Fix("write it on one line")
	}
	o.Packet = output.Choice("packet-mode", "RAW", "PACKET") == "PACKET"
	o.Compression = wire.Compression(output.Choice("compression", "gzip", "none", "zlib", "deflate"))
	o.Key = readKey(output, o.Packet)
	o.TLS = readTLS(output.Section("tls"))
	return o
}

func readEndpoints(output *yamlfile.Section, key string) (endpoints []string) {
	for _, text := range output.List(key) {
		text = strings.TrimSpace(text)
		colon := strings.LastIndexByte(text, ':')
		host := strings.Trim(text[:max(colon, 0)], "[]")
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if host == "" || strings.ContainsAny(host, "/, @") || err != nil || port == 0 {
			output.Refuse(key, "must be host:port with a port from 1 to 65535, not %.60q", text).
				Fix("write it as collector.example.com:9876, and several as a list")
			continue
		}
		endpoints = append(endpoints, net.JoinHostPort(host, strconv.FormatUint(port, 10)))
	}
	return endpoints
}

func readKey(output *yamlfile.Section, packet bool) *wire.Key {
	const name = "aes-secret-key-base64"
	text := output.Secret(name)
	if output.Choice("encryption", "none", "aes_gcm") == "none" {
		if text != "" {
			output.Warn(name, "output.%s is not used, so events are not encrypted with it", name).
				Fix("add `encryption: aes_gcm` and `packet-mode: PACKET`")
		}
		return nil
	}
	if !packet {
		output.Refuse("encryption", "is aes_gcm, but RAW mode would send plain text").
			Fix("set output.packet-mode to PACKET, and packet_mode in the source too")
	}
	const fix = "give the secret_key of the source; `openssl rand -base64 32` makes one"
	key, err := wire.ParseKey(text)
	if text == "" {
		output.Missing(name).Fix(fix)
	} else if err != nil {
		output.Refuse(name, "cannot be used: %v", err).Fix(fix)
	}
	return key
}

func readTLS(s *yamlfile.Section) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.Trimmed("server-name")}
	s.Allow("ca-file", "cert-file", "key-file")
	// Any setting turns TLS on: forgetting "enabled" must not send plain text.
	if enabled := s.Flag("enabled"); !enabled && (s.Has("enabled") || len(s.Keys()) == 0) {
		return nil
	}
	pem := func(key string) []byte {
		path := s.Path(key)
		if path == "" {
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			s.Refuse(key, "cannot be read: %v", err).Fix("give a path that is absolute, or relative to this file")
		}
		return content
	}
	if authority := pem("ca-file"); authority != nil {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(authority) {
			s.Refuse("ca-file", "holds no certificate").Fix("give a PEM file, which starts with -----BEGIN CERTIFICATE-----")
		}
	}
	switch cert, key := pem("cert-file"), pem("key-file"); {
	case cert != nil && key != nil:
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			s.Refuse("cert-file", "and key-file are no pair: %v", err).Fix("give the agent's certificate and its unencrypted key, both as PEM")
		}
		c.Certificates = []tls.Certificate{pair}
	case cert != nil && s.Trimmed("key-file") == "":
		s.Missing("key-file").Fix("a client certificate needs its key")
	case key != nil && s.Trimmed("cert-file") == "":
		s.Missing("cert-file").Fix("a client key needs its certificate")
	}
	return c
}
