//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/culvert-sync/culvert/client"
)

const (
	linesPerStep = 20
	linesPerLog  = 3000
)

// edgeLoad writes a log that is rotated, which the agent ships to a job that writes files.
type edgeLoad struct {
	*soak
	id    client.ID
	lines int
}

func (e *edgeLoad) logPath() string { return filepath.Join(e.dir, "logs", "app.log") }

// line is the text of the nth line, which can be told again.
func (e *edgeLoad) line(n int) string {
	random := rand.New(rand.NewPCG(e.seed, uint64(n)))
	return fmt.Sprintf("%08d é %s", n, strings.Repeat(fmt.Sprintf("%x", random.Uint64()), 1+random.IntN(6)))
}

func (e *edgeLoad) start(ctx context.Context) error {
	settings := fmt.Sprintf(`
agent: {idle-sleep-ms: 50}
input: {path: %q, read-from-beginning: true, glob-scan-interval-ms: 200, rotate-wait-ms: 1000}
queue: {sqlite-path: %q}
output: {type: transport, endpoint: %q, token: soak-token, max-backoff-ms: 500}
`, e.logPath(), e.walDisk.path(e.walDisk.sqlite), e.edgeRelay.Address())
	host, port, err := net.SplitHostPort(e.edgeAddress)
	err = errors.Join(err, os.Mkdir(filepath.Dir(e.logPath()), 0o755), os.WriteFile(e.logPath(), nil, 0o644),
		os.WriteFile(filepath.Join(e.dir, "agent.yaml"), []byte(settings), 0o644))
	if err != nil {
		return err
	}
	e.id, err = e.stream(ctx, "edge", fmt.Sprintf(`
source { EdgeSocket { bind_address = %q, port = %s, token = soak-token, heartbeat_interval_ms = 500, schema { fields { payload = string } } } }
sink { LocalFile { path = %q, file_format_type = text } }`, host, port, e.filesDisk.path("edge")))
	if err != nil {
		return err
	}
	return e.agent.start()
}

func (e *edgeLoad) step(context.Context) error {
	if e.lines > 0 && e.lines%linesPerLog == 0 {
		if err := os.Rename(e.logPath(), fmt.Sprintf("%s.%06d", e.logPath(), e.lines/linesPerLog)); err != nil {
			return err
		}
	}
	var text strings.Builder
	for range linesPerStep {
		text.WriteString(e.line(e.lines) + "\n")
		e.lines++
	}
	log, err := os.OpenFile(e.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = log.WriteString(text.String())
	return errors.Join(err, log.Close())
}

func (e *edgeLoad) behind(ctx context.Context) error {
	written, err := e.written(ctx, e.id)
	if err == nil && written != int64(e.lines) {
		err = fmt.Errorf("the edge job counts %d of %d lines", written, e.lines)
	}
	return err
}

func (e *edgeLoad) outputs() []output {
	return []output{filesOutput("edge: files", e.filesDisk.path("edge"), func() (lines []string, _ error) {
		for n := range e.lines {
			lines = append(lines, e.line(n))
		}
		return lines, nil
	})}
}
