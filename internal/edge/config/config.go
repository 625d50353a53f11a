// Package config reads agent.yaml: SeaTunnel's keys, and those that Culvert adds.
package config

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/yamlfile"
)

// DefaultWAL is where the WAL lies, below the agent's home, unless queue.sqlite-path is set.
const DefaultWAL = "data/wal.db"

// Config is a checked agent.yaml.
type Config struct {
	// The ids are empty unless the file sets them.
	AgentID, InputID, OutputID string

	Input         tail.Config
	Queue         Queue
	Retry         Retry
	Output        Output
	MetricsListen string // host:port, or empty for none
}

// Queue holds the settings of the WAL.
type Queue struct {
	InMemory       bool
	Path           string // as written, so perhaps relative
	MaxSize        int64
	WhenFull       string // Block, DropNewest or DropOldest
	AckedRetention time.Duration
	ResurrectAfter time.Duration
}

// What the agent does when the WAL or its disk is full.
const (
	Block      = "block"
	DropNewest = "drop-newest"
	DropOldest = "drop-oldest"
)

// Retry says how a batch that the source refuses is tried again.
type Retry struct {
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
}

// Output says where events go.
type Output struct {
	Console   bool
	Endpoints []string
	Token     string
	TLS       *tls.Config // nil for plain TCP

	Packet      bool
	Compression wire.Compression
	Key         *wire.Key // nil for no encryption

	ConnectTimeout, ReadTimeout time.Duration
	Backoff, MaxBackoff         time.Duration
}

// Load reads a file and returns its settings, which are nil if any of the
// problems is an error. It adds the secrets that it meets to secrets.
func Load(path string, secrets *diag.Secrets) (*Config, []*diag.Error) {
	src, err := hocon.ReadFile(path)
	if err != nil {
		problem := diag.AgentConfigUnreadable.Errorf("%w", err)
		if errors.Is(err, fs.ErrNotExist) {
			problem.Fix("name the agent's settings with -c")
		}
		return nil, []*diag.Error{problem}
	}
	return Parse(path, src, secrets)
}

// Parse is [Load] for a file that has been read.
func Parse(path string, src []byte, secrets *diag.Secrets) (*Config, []*diag.Error) {
	kind := yamlfile.Kind{
		Unreadable: diag.AgentConfigUnreadable, Bad: diag.BadAgentSetting, Ignored: diag.IgnoredAgentSetting,
		Mistaken: "start it with `input:`; a job file goes to culvert, not to the agent",
	}
	return yamlfile.Read(kind, path, src, secrets, read)
}

// Find returns the settings file that is used when none is named.
func Find() string {
	if path := os.Getenv("EDGE_AGENT_CONFIG"); path != "" {
		return path
	}
	installed := filepath.Join("config", "agent.yaml")
	if _, err := os.Stat(installed); err == nil {
		return installed
	}
	return "agent.yaml"
}

// Home returns the folder in which the agent of a settings file keeps its state,
// wherever it is started from: the file's own, or in SeaTunnel's layout the one
// above "config".
func Home(path string) string {
	abs, _ := filepath.Abs(path) // fails only without a working directory
	dir := filepath.Dir(abs)
	if filepath.Base(dir) == "config" {
		return filepath.Dir(dir)
	}
	return dir
}
