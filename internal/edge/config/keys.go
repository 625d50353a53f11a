package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

const (
	// minWAL leaves room for SQLite's own pages and a few batches.
	minWAL = 256 << 10
	// maxLine keeps an event, even one that is all escapes, within what a batch may hold.
	maxLine = 4 << 20
	// anyNumber is the lower bound of the keys that SeaTunnel does not check.
	anyNumber = math.MinInt64
)

func read(root *section) *Config {
	agent, input, output := root.section("agent"), root.section("input"), root.section("output")
	c := &Config{
		AgentID:  agent.trimmed("id"),
		InputID:  input.trimmed("id"),
		OutputID: output.trimmed("id"),
		Input:    readInput(input),
		Queue:    readQueue(root.section("queue")),
		Retry:    readRetry(root.section("retry")),
		Output:   readOutput(output),
	}
	c.Input.PollInterval = agent.millis("idle-sleep-ms", 200, 1)
	c.Queue.InMemory = agent.choice("delivery-guarantee", "BEST_EFFORT", "NON", "NONE") != "BEST_EFFORT"
	agent.harmless(1, "bulk-max-size", "flush-interval-ms")
	if len(c.AgentID) > wire.MaxNameBytes {
		agent.refuse("id", "is longer than %d bytes", wire.MaxNameBytes).Fix("choose a shorter name")
	}

	metrics := root.section("metrics")
	if c.MetricsListen = metrics.trimmed("listen"); c.MetricsListen != "" {
		_, port, err := net.SplitHostPort(c.MetricsListen)
		if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil {
			metrics.refuse("listen", "must be host:port, not %.60q", c.MetricsListen).Fix(`write it as "127.0.0.1:9464"`)
		}
	}
	return c
}

func readInput(input *section) tail.Config {
	input.choice("type", "file")
	if input.has("queue") {
		input.refuse("queue", "is in the wrong place").Fix("move queue to the top level, beside input")
	}
	// A key may stand in input or in input.file, which wins.
	file := input.section("file")
	in := func(key string) *section {
		if input.has(key); file.has(key) {
			return file
		}
		return input
	}
	optional := func(key string) time.Duration {
		if !in(key).has(key) {
			return 0 // the tailer's default
		}
		return in(key).millis(key, 0, 1)
	}
	multiline := in("multiline").section("multiline")
	c := tail.Config{
		Encoding:      in("encoding").trimmed("encoding"),
		FromBeginning: in("read-from-beginning").flag("read-from-beginning"),
		JSON:          in("output-format").section("output-format").choice("type", "line", "json") == "json",
		FailOnError:   in("on-error").choice("on-error", "skip", "fail") == "fail",
		ScanInterval:  optional("glob-scan-interval-ms"),
		CloseInactive: max(time.Millisecond, in("close-inactive-ms").millis("close-inactive-ms", 300_000, 0)),
		RotateWait:    optional("rotate-wait-ms"),
		PartialLine:   optional("partial-line-timeout-ms"),
		MaxLineBytes:  int(in("max-line-bytes").size("max-line-bytes", 1<<20, 16, maxLine)),
		SkipLongLines: in("on-long-line").choice("on-long-line", "cut", "skip") == "skip",
		MaxOpenFiles:  in("max-open-files").count("max-open-files", 256),
		Multiline: tail.Multiline{
			Pattern:      multiline.text("pattern"),
			Before:       multiline.choice("match", "after", "before") == "before",
			Negate:       multiline.flag("negate"),
			MaxLines:     multiline.count("max-lines", 500),
			FlushTimeout: max(0, multiline.millis("flush-idle-timeout-ms", 5000, anyNumber)),
		},
	}

	errorsBefore := input.doc.problems.Errors()
	holder, key := input, "paths"
	for _, place := range []struct {
		in  *section
		key string
	}{{input, "path"}, {input, "paths"}, {file, "path"}, {file, "paths"}} {
		if paths := place.in.list(place.key); len(paths) > 0 {
			c.Paths, holder, key = paths, place.in, place.key
		}
	}
	if len(c.Paths) == 0 {
		if input.doc.problems.Errors() == errorsBefore {
			input.missing("paths").Fix("list the files to read, as in\n    input:\n      paths: [\"/var/log/app/*.log\"]")
		}
		return c
	}
	// The tailer judges one setting at a time, so that each error gets its line.
	judge := func(s *section, key string, probe tail.Config) {
		if err := probe.Check(); err != nil {
			problem := diag.From(err, diag.BadAgentSetting)
			s.refuse(key, "cannot be used: %s", problem.Message()).Hint = problem.Hint
		}
	}
	sound := []string{"app.log"}
	judge(holder, key, tail.Config{Paths: c.Paths})
	judge(in("encoding"), "encoding", tail.Config{Paths: sound, Encoding: c.Encoding})
	judge(multiline, "pattern", tail.Config{Paths: sound, Multiline: c.Multiline})
	return c
}

func readQueue(queue *section) Queue {
	queue.harmless(1, "poll-batch-size", "poll-batch", "cleanup-batch-size", "resurrect-batch-size")
	return Queue{
		Path:           cmp.Or(queue.trimmed("sqlite-path"), DefaultWAL),
		MaxSize:        queue.size("max-size", 1<<30, minWAL, 1<<42),
		WhenFull:       queue.choice("when-full", Block, DropNewest, DropOldest),
		AckedRetention: queue.millis("acked-retention-ms", 0, 0),
		ResurrectAfter: queue.millis("resurrect-interval-ms", 60_000, 1),
	}
}

func readRetry(retry *section) Retry {
	r := Retry{
		MaxAttempts: retry.count("max-attempts", 16),
		Backoff:     retry.millis("backoff-ms", 250, 0),
		MaxBackoff:  retry.millis("backoff-max-ms", 300_000, 0),
	}
	if r.MaxBackoff < r.Backoff {
		retry.refuse("backoff-max-ms", "is %d, which is less than retry.backoff-ms", r.MaxBackoff.Milliseconds()).
			Fix("raise it to at least %d", r.Backoff.Milliseconds())
	}
	return r
}

func readOutput(output *section) Output {
	positive := func(key string, fallback int64) time.Duration {
		return cmp.Or(max(0, output.millis(key, fallback, anyNumber)), time.Duration(fallback)*time.Millisecond)
	}
	o := Output{
		Console:        output.choice("type", "console", "transport") == "console",
		ConnectTimeout: positive("connect-timeout-ms", 5000),
		ReadTimeout:    positive("read-timeout-ms", 30_000),
		Backoff:        positive("initial-backoff-ms", 100),
		MaxBackoff:     positive("max-backoff-ms", 30_000),
	}
	output.harmless(anyNumber, "max-batch-send-attempts", "max-reconnect-cycles")
	if o.Console {
		if !output.has("type") && (output.has("endpoint") || output.has("endpoints")) {
			output.doc.problems.Add(diag.IgnoredAgentSetting.Warnf("output.type is not set, so events go to the console and not to the endpoint").
				At(output.pos).Fix("add `type: transport`"))
		}
		output.allow("endpoint", "endpoints", "token", "auth-type", "packet-mode", "compression", "encryption", "aes-secret-key-base64", "tls")
		return o
	}

	o.Endpoints = append(readEndpoints(output, "endpoint"), readEndpoints(output, "endpoints")...)
	if len(o.Endpoints) == 0 && !output.refused["endpoint"] && !output.refused["endpoints"] {
		output.missing("endpoint").Fix("give the host and port of the EdgeSocket source, as in `endpoint: collector.example.com:9876`")
	}
	output.choice("auth-type", "token")
	switch o.Token = output.secret("token"); {
	case o.Token == "":
		output.missing("token").Fix("give the token of the EdgeSocket source")
	case strings.ContainsAny(o.Token, "\r\n"):
		output.refuse("token", "holds a line break").Fix("write it on one line")
	}
	o.Packet = output.choice("packet-mode", "RAW", "PACKET") == "PACKET"
	o.Compression = wire.Compression(output.choice("compression", "gzip", "none", "zlib", "deflate"))
	o.Key = readKey(output, o.Packet)
	o.TLS = readTLS(output.section("tls"))
	return o
}

func readEndpoints(output *section, key string) (endpoints []string) {
	for _, text := range output.list(key) {
		text = strings.TrimSpace(text)
		colon := strings.LastIndexByte(text, ':')
		host := strings.Trim(text[:max(colon, 0)], "[]")
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if host == "" || strings.ContainsAny(host, "/, @") || err != nil || port == 0 {
			output.refuse(key, "must be host:port with a port from 1 to 65535, not %.60q", text).
				Fix("write it as collector.example.com:9876, and several as a list")
			continue
		}
		endpoints = append(endpoints, net.JoinHostPort(host, strconv.FormatUint(port, 10)))
	}
	return endpoints
}

func readKey(output *section, packet bool) *wire.Key {
	const name = "aes-secret-key-base64"
	text := output.secret(name)
	if output.choice("encryption", "none", "aes_gcm") == "none" {
		if text != "" {
			output.doc.problems.Add(diag.IgnoredAgentSetting.Warnf("output.%s is not used, so events are not encrypted with it", name).
				At(output.at(name)).Fix("add `encryption: aes_gcm` and `packet-mode: PACKET`"))
		}
		return nil
	}
	if !packet {
		output.refuse("encryption", "is aes_gcm, but RAW mode would send plain text").
			Fix("set output.packet-mode to PACKET, and packet_mode in the source too")
	}
	const fix = "give the secret_key of the source; `openssl rand -base64 32` makes one"
	key, err := wire.ParseKey(text)
	if text == "" {
		output.missing(name).Fix(fix)
	} else if err != nil {
		output.refuse(name, "cannot be used: %v", err).Fix(fix)
	}
	return key
}

func readTLS(s *section) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.trimmed("server-name")}
	s.allow("ca-file", "cert-file", "key-file")
	// Any setting turns TLS on: forgetting "enabled" must not send plain text.
	if enabled := s.flag("enabled"); !enabled && (s.has("enabled") || len(s.entries) == 0) {
		return nil
	}
	pem := func(key string) []byte {
		path := s.trimmed(key)
		if path == "" {
			return nil
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(s.doc.file), path)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			s.refuse(key, "cannot be read: %v", err).Fix("give a path that is absolute, or relative to this file")
		}
		return content
	}
	if authority := pem("ca-file"); authority != nil {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(authority) {
			s.refuse("ca-file", "holds no certificate").Fix("give a PEM file, which starts with -----BEGIN CERTIFICATE-----")
		}
	}
	switch cert, key := pem("cert-file"), pem("key-file"); {
	case cert != nil && key != nil:
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			s.refuse("cert-file", "and key-file are no pair: %v", err).Fix("give the agent's certificate and its unencrypted key, both as PEM")
		}
		c.Certificates = []tls.Certificate{pair}
	case cert != nil && s.trimmed("key-file") == "":
		s.missing("key-file").Fix("a client certificate needs its key")
	case key != nil && s.trimmed("cert-file") == "":
		s.missing("cert-file").Fix("a client key needs its certificate")
	}
	return c
}
