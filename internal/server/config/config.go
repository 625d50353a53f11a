// Package config reads seatunnel.yaml.
package config

import (
	"cmp"
	"crypto/tls"
	"os"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/yamlfile"
)

// Variable names the file when no flag does.
const Variable = "SEATUNNEL_CONFIG"

// Config is a checked seatunnel.yaml.
type Config struct {
	Defaults job.Defaults
	// Storage has no DefaultDir yet.
	Storage  savepoint.Config
	History  time.Duration
	KeepLogs bool
	// Slots is 0 if they are dynamic.
	Slots int
	// Reject refuses a job that would have to wait.
	Reject    bool
	NoMetrics bool
	HTTP      HTTP
	// ProgressInterval is how often a client with seatunnel.sh's flags prints its progress.
	ProgressInterval time.Duration
	// Files lists this file and those that it names. They hold secrets.
	Files []string
}

// HTTP says how the server listens. It names no host, so that a file alone never
// opens the server to a network.
type HTTP struct {
	// Plain is set unless the file asks for HTTPS only.
	Plain           bool
	Port, HTTPSPort int
	// PortRange is how many further ports are tried if one is in use.
	PortRange int
	// ContextPath is empty, or has a slash before it and none after.
	ContextPath string
	// User and Password are empty without basic authentication.
	User, Password string
	// TLS is nil without HTTPS.
	TLS *tls.Config
}

// DefaultProgressInterval applies if the file names none.
const DefaultProgressInterval = time.Minute

// DefaultPassword is SeaTunnel's, which everyone knows.
const DefaultPassword = "admin"

// Load reads the file at path, or else the one that [Variable] names, or else returns
// the defaults. The result is nil if any of the problems is an error. It adds the
// secrets that it meets to secrets.
func Load(path string, secrets *diag.Secrets) (*Config, []*diag.Error) {
	if path = cmp.Or(path, os.Getenv(Variable)); path == "" {
		return Parse("", nil, secrets)
	}
	src, err := hocon.ReadFile(path)
	if err != nil {
		return nil, []*diag.Error{diag.ServerConfigUnreadable.Errorf("%w", err).Fix("check --config and %s", Variable)}
	}
	return Parse(path, src, secrets)
}

// Parse is [Load] for a file that has been read.
func Parse(path string, src []byte, secrets *diag.Secrets) (*Config, []*diag.Error) {
	kind := yamlfile.Kind{
		Unreadable: diag.ServerConfigUnreadable, Bad: diag.BadServerSetting, Ignored: diag.IgnoredServerSetting,
		Mistaken: "start it with `seatunnel:`; a job file goes to `culvert job submit`",
	}
	return yamlfile.Read(kind, path, src, secrets, func(root *yamlfile.Section) *Config {
		c := &Config{}
		if path != "" {
			c.Files = []string{path}
		}
		c.read(root.Section("seatunnel").Section("engine"), secrets)
		return c
	})
}
