//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
)

const agentKey = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="

// shipTo writes an agent.yaml that reads *.log. More continues its output block.
func (d *desk) shipTo(endpoint, more string) {
	d.write("agent.yaml", fmt.Sprintf(`agent: {idle-sleep-ms: 10}
input: {paths: ['%s'], read-from-beginning: true, glob-scan-interval-ms: 20, rotate-wait-ms: 20}
output:
  type: transport
  endpoint: %s
  token: s3cret
  initial-backoff-ms: 2
  max-backoff-ms: 20
%s
`, d.path("*.log"), endpoint, more))
}

func (d *desk) runAgent(args ...string) *process { return d.command(agentBinary, args...).start() }

// sequence returns lines that start with their numbers, and compress by about half.
func sequence(count int) (lines []string) {
	for n := 1; n <= count; n++ {
		lines = append(lines, fmt.Sprintf("%06d-%x", n, sha256.Sum256([]byte(strconv.Itoa(n)))))
	}
	return lines
}

func (d *desk) logLines(name string, lines ...string) {
	d.Helper()
	f, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	d.check(err)
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	d.check(err)
	d.check(f.Close())
}

func (d *desk) expectSequence(got, want []string) {
	d.Helper()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			d.Fatalf("%d lines arrived, want %d; from number %d: %.8q, want %.8q", len(got), len(want), i+1, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

// agentReport is the output of `status --json`.
type agentReport struct {
	Running  bool
	Link     string
	WALBytes int64 `json:"walBytes"`
	Dead     int   `json:"deadEvents"`
	Dropped  int   `json:"droppedEvents"`
	Lost     int   `json:"lostEvents"`
	Backlog  struct{ Events int }
	Statuses []struct {
		Status string
		Events int
	}
	Files []struct {
		Line int
		Lag  int `json:"lagBytes"`
	}
}

func (r agentReport) events(status string) int {
	for _, s := range r.Statuses {
		if s.Status == status {
			return s.Events
		}
	}
	return 0
}

func (r agentReport) linesRead() (lines int) {
	for _, f := range r.Files {
		lines += f.Line
	}
	return lines
}

func (d *desk) askAgent() (r agentReport) {
	d.Helper()
	d.check(json.Unmarshal([]byte(d.runAgent("status", "--json").wait(0).stdout.String()), &r))
	return r
}

func (p *process) awaitReport(condition func(agentReport) bool) (r agentReport) {
	p.Helper()
	p.awaitLog("BOOTSTRAP_READY").await(func() bool {
		time.Sleep(20 * time.Millisecond)
		r = p.askAgent()
		return condition(r)
	})
	return r
}

// awaitShipped waits until a number of lines have been read, and none is waiting.
func (p *process) awaitShipped(lines int) agentReport {
	p.Helper()
	return p.awaitReport(func(r agentReport) bool { return r.linesRead() >= lines && r.Backlog.Events == 0 })
}

// acceptAll serves each connection of a new loopback port, and returns its address.
func (d *desk) acceptAll(serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	d.check(err)
	d.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// classicSource stands in for SeaTunnel's EdgeSocket source. It shares no code with the agent.
type classicSource struct {
	address string
	packets bool
	down    atomic.Bool // it hangs up at once
	logins  atomic.Int64

	mu       sync.Mutex
	script   func(id int, payload string) string // another reply than RECEIVED, or one of the below
	requests []string
	payloads []string
}

const hangUp, staySilent = "hang up", "stay silent"

func (d *desk) classicSource(packets bool) *classicSource {
	s := &classicSource{packets: packets}
	s.address = d.acceptAll(s.serve)
	return s
}

func (s *classicSource) answerWith(script func(id int, payload string) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

func (s *classicSource) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.payloads)
}

func (s *classicSource) serve(conn net.Conn) {
	s.logins.Add(1)
	lines := bufio.NewScanner(conn)
	if s.down.Load() || !lines.Scan() {
		return
	}
	if lines.Text() != "__AUTH__:s3cret" {
		fmt.Fprint(conn, "AUTH_FAILED\r\n")
		return
	}
	fmt.Fprint(conn, "ACK\r\n")
	for lines.Scan() {
		switch reply := s.answer(lines.Text()); reply {
		case hangUp:
			return
		case staySilent:
		default:
			fmt.Fprint(conn, reply+"\r\n")
		}
	}
}

func (s *classicSource) answer(line string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest, isBatch := strings.CutPrefix(line, "__BATCH__:")
	number, text, whole := strings.Cut(rest, ":")
	if !isBatch || !whole {
		return "BAD_REQUEST"
	}
	s.requests = append(s.requests, line)
	id, err := strconv.Atoi(number)
	if err != nil || id < 1 {
		return "INVALID_PARAM"
	}
	if s.packets {
		var refusal string
		if text, refusal = openClassicPacket(text); refusal != "" {
			return refusal
		}
	}
	var event struct{ Payload string }
	if json.Unmarshal([]byte(text), &event) != nil {
		return "DECODE_FAILED"
	}
	if s.script != nil {
		if reply := s.script(id, event.Payload); reply != "" {
			return reply
		}
	}
	s.payloads = append(s.payloads, event.Payload)
	return "RECEIVED"
}

func openClassicPacket(text string) (event, refusal string) {
	var packet struct {
		Version                 int
		Payload, IV             []byte
		Compression, Encryption string
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&packet)
	if err == nil && packet.Encryption == "aes_gcm" {
		key, _ := base64.StdEncoding.DecodeString(agentKey)
		block, _ := aes.NewCipher(key)
		gcm, _ := cipher.NewGCM(block)
		if packet.Payload, err = gcm.Open(nil, packet.IV, packet.Payload, nil); err != nil {
			return "", "DECRYPT_FAILED"
		}
	}
	var plain io.Reader = bytes.NewReader(packet.Payload)
	switch packet.Compression {
	case "gzip":
		plain, err = gzip.NewReader(plain)
	case "zlib":
		plain, err = zlib.NewReader(plain)
	case "deflate":
		plain = flate.NewReader(plain)
	}
	if err == nil {
		packet.Payload, err = io.ReadAll(plain)
	}
	if err != nil {
		return "", "DECODE_FAILED"
	}
	return string(packet.Payload), ""
}

// collect starts a job that writes the payloads of events to the folder "out", behind a relay.
func (d *desk) collect(relay *testkit.Relay, checkpointMillis int, options string) *process {
	d.Helper()
	if !strings.Contains(options, "schema") {
		options += "\nschema { fields { payload = string } }"
	}
	d.socketJob(fmt.Sprint("checkpoint.interval = ", checkpointMillis), options, "")
	p := d.start("run", "job.conf", "--job-id", "1")
	p.await(func() bool { return socketAddress.MatchString(p.stderr.String()) })
	relay.LeadTo(socketAddress.FindStringSubmatch(p.stderr.String())[1])
	return p
}
