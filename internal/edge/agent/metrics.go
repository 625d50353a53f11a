package agent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wal"
)

// mostFileSeries bounds the files that get a series of their own.
const mostFileSeries = 200

// serveMetrics answers scrapes by hand, since net/http and Prometheus's client would
// make the agent much larger, for one page that is asked for in one way.
func (a *Agent) serveMetrics(address string) (stop func(), _ error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, diag.AgentFailed.Errorf("cannot serve metrics: %w", err).Fix("choose another metrics.listen")
	}
	go func() {
		const mostScrapes = 16
		var scrapes errgroup.Group
		scrapes.SetLimit(mostScrapes)
		for {
			if conn, err := listener.Accept(); err == nil {
				scrapes.Go(func() error { return errors.Join(a.answerScrape(conn), conn.Close()) })
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(time.Second) // out of file descriptors, most likely
			}
		}
	}()
	a.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return func() { _ = listener.Close() }, nil
}

// answerScrape serves one HTTP request.
func (a *Agent) answerScrape(conn net.Conn) error {
	const patience, mostBytes = 10 * time.Second, 16 << 10
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	in := textproto.NewReader(bufio.NewReader(io.LimitReader(conn, mostBytes)))
	line, err := in.ReadLine()
	if err == nil {
		_, err = in.ReadMIMEHeader()
	}
	method, rest, _ := strings.Cut(line, " ")
	target, _, _ := strings.Cut(rest, " ")
	path, _, _ := strings.Cut(target, "?")

	status, page := "200 OK", &bytes.Buffer{}
	switch s := a.current.Load(); {
	case err != nil:
		status = "400 Bad Request"
	case path != "/metrics":
		status, page = "404 Not Found", bytes.NewBufferString("see /metrics\n")
	case method != "GET" && method != "HEAD":
		status = "405 Method Not Allowed"
	case s == nil:
		status, page = "503 Service Unavailable", bytes.NewBufferString("the WAL is being opened\n")
	default:
		if err := s.writeMetrics(page); err != nil {
			status, page = "503 Service Unavailable", bytes.NewBufferString(err.Error()+"\n")
		}
	}
	head := fmt.Sprintf("HTTP/1.1 %s\r\nAllow: GET, HEAD\r\nConnection: close\r\nContent-Length: %d\r\n"+
		"Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n\r\n", status, page.Len())
	if method == "HEAD" {
		page.Reset()
	}
	_, err = conn.Write(append([]byte(head), page.Bytes()...))
	return err
}

func (s *spool) writeMetrics(out io.Writer) error {
	backlog, since, err := s.wal.Backlog()
	if err != nil {
		return err
	}
	stored, err := s.wal.Positions()
	if err != nil {
		return err
	}
	files, err := tail.Status(stored)
	if err != nil {
		return err
	}
	var lag int64
	lagByPath := map[string]int64{}
	for _, f := range files {
		if lag += f.Lag; len(lagByPath) < mostFileSeries {
			lagByPath[f.Path] += f.Lag
		}
	}
	state, read := s.wal.State(), s.tailer.Stats()
	flag := map[bool]int64{true: 1}
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"read_lines_total", "Lines read.", read.Lines},
		{"read_bytes_total", "Bytes read.", read.Bytes},
		{"read_events_total", "Events made of those lines.", read.Events},
		{"read_errors_total", "Files and directories that could not be read.", read.Errors},
		{"cut_lines_total", "Lines cut at input.max-line-bytes.", read.CutLines},
		{"skipped_lines_total", "Lines skipped for their length.", read.SkippedLines},
		{"invalid_lines_total", "Lines with bytes that are not text in input.encoding.", read.InvalidLines},
		{"truncations_total", "Files that started over in place.", read.Truncations},
		{"lost_files_total", "Files that vanished with unread bytes.", read.LostFiles},
		{"lost_file_bytes_total", "Unread bytes that those files are known to have held.", read.LostBytes},
		{"files", "Files being followed.", read.Files},
		{"open_files", "Files that are open.", read.OpenFiles},
		{"lag_bytes", "Bytes of all files that are not yet in the WAL.", lag},
		{"backlog_events", "Events in the WAL that have not settled.", backlog.Events},
		{"backlog_batches", "Batches that are PENDING or SENDING.", backlog.Batches},
		{"backlog_bytes", "Compressed size of those batches.", backlog.Bytes},
		{"backlog_age_seconds", "Age of the oldest of those batches.", int64(time.Since(since).Seconds())},
		{"dead_events", "Events that the source kept refusing.", state.Dead.Events},
		{"dropped_events_total", "Events dropped for want of room, in the life of the WAL.", state.Dropped},
		{"lost_events_total", "Events lost to damage, in the life of the WAL.", state.Lost},
		{"wal_repairs_total", "Times that the WAL was found damaged, in its life.", state.Repairs},
		{"wal_bytes", "Disk space that the WAL takes.", diskUse(s.walOptions().Path)},
		{"wal_max_bytes", "The size cap of the WAL.", s.walOptions().MaxSize},
		{"wal_full", "1 while the WAL or its disk is full.", flag[s.full.Load()]},
		{"connected", "1 while the agent is logged in to a source.", flag[s.shipped.Connected.Load()]},
		{"connection_failures_total", "Connections that could not be made, or broke.", s.shipped.Failures.Load()},
		{"sent_events_total", "Events sent, with resends.", s.shipped.SentEvents.Load()},
		{"sent_bytes_total", "Bytes sent for them.", s.shipped.SentBytes.Load()},
		{"queue_full_total", "QUEUE_FULL replies.", s.shipped.QueueFull.Load()},
		{"refusals_total", "Times that the source refused a batch.", s.shipped.Refusals.Load()},
		{"goroutines", "Goroutines in the process.", int64(runtime.NumGoroutine())},
	} {
		fmt.Fprintf(out, "%s %d\n", family(m.name, m.help), m.value)
	}

	series := family("file_lag_bytes", "Bytes of one file that are not yet in the WAL.")
	for _, f := range files {
		if lag, ok := lagByPath[f.Path]; ok {
			fmt.Fprintf(out, "%s{path=\"%s\"} %d\n", series, labelEscapes.Replace(strings.ToValidUTF8(f.Path, "\ufffd")), lag)
			series = metricPrefix + "file_lag_bytes"
			delete(lagByPath, f.Path)
		}
	}
	return nil
}

const metricPrefix = "culvert_agent_"

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// family returns the comments that introduce a metric, and the name that begins its first sample.
func family(name, help string) string {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	return fmt.Sprintf("# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s", metricPrefix+name, help, kind)
}

func diskUse(walPath string) int64 {
	if walPath == "" {
		return 0
	}
	return fileSize(walPath) + fileSize(walPath+wal.JournalSuffix)
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
