package config

import (
	"cmp"
	"math"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/yamlfile"
)

func (c *Config) read(engine *yamlfile.Section, secrets *diag.Secrets) {
	const century = 100 * 365 * 24 * 60
	c.History = time.Duration(min(engine.Count("history-job-expire-minutes", 1440), century)) * time.Minute
	c.ProgressInterval = time.Duration(min(engine.Count("print-job-metrics-info-interval", int64(DefaultProgressInterval.Seconds())), century)) * time.Second
	c.readCheckpoint(engine.Section("checkpoint"), secrets)
	c.readSlots(engine)
	c.readHTTP(engine.Section("http"), secrets)

	telemetry := engine.Section("telemetry")
	c.NoMetrics = turnedOff(telemetry.Section("metric"), "enabled")
	for _, spelling := range []string{"logs", "log"} {
		c.KeepLogs = turnedOff(telemetry.Section(spelling), "scheduled-deletion-enable") || c.KeepLogs
	}

	events := engine.Section("event-report-http")
	if events.Allow("headers"); events.Trimmed("url") != "" {
		events.Refuse("url", "is not supported yet").Fix("remove it, and poll /job-info or scrape /metrics")
	}
	engine.Harmless(0, "print-execution-info-interval")
	// These tune the JVM and Hazelcast.
	engine.Allow("backup-count", "queue-type", "classloader-cache-mode", "job-metrics-backup-interval",
		"task_execution_thread_share_mode", "coordinator-service", "jar-storage")
}

// turnedOff reads a flag that is on by default.
func turnedOff(s *yamlfile.Section, key string) bool { return s.Has(key) && !s.Flag(key) }

func (c *Config) readCheckpoint(checkpoint *yamlfile.Section, secrets *diag.Secrets) {
	c.Defaults.CheckpointInterval = checkpoint.Millis("interval", 0, 10)
	c.Defaults.CheckpointTimeout = checkpoint.Millis("timeout", 0, 10)
	c.Defaults.RetainOnCancel = checkpoint.Flag("retain-after-job-cancelled")
	checkpoint.Harmless(0, "schema-change-timeout")

	storage := checkpoint.Section("storage")
	c.Storage = savepoint.Config{Type: storage.Trimmed("type"), MaxRetained: storage.Count("max-retained", 0), Plugin: map[string]string{}}
	plugin := storage.Section("plugin-config")
	for _, key := range plugin.Keys() {
		c.Storage.Plugin[key] = plugin.Trimmed(key)
	}
	trial := c.Storage
	trial.DefaultDir = "."
	if _, err := savepoint.Open(trial, secrets.Add, nil); err != nil {
		reason := strings.TrimPrefix(diag.From(err, diag.BadStorage).Message(), "checkpoint.storage: ")
		checkpoint.Refuse("storage", "cannot be used: %s", reason).Code = diag.BadStorage
	}
}

// readSlots makes jobs wait unless the file both fixes the slots and asks for REJECT.
// Dynamic slots never run out in SeaTunnel, so there it rejects nothing either.
func (c *Config) readSlots(engine *yamlfile.Section) {
	slots := engine.Section("slot-service")
	slots.Allow("slot-allocation-strategy") // chooses among workers
	count, strategy := slots.Count("slot-num", 2), engine.Choice("job-schedule-strategy", "WAIT", "REJECT")
	if turnedOff(slots, "dynamic-slot") {
		c.Slots, c.Reject = count, strategy == "REJECT"
	} else if slots.Has("slot-num") {
		slots.Warn("slot-num", "slot-num has no effect while slots are dynamic").Fix("add `dynamic-slot: false`")
	}
}

var plainPath = regexp.MustCompile(`^[\w./~-]*$`)

func (c *Config) readHTTP(http *yamlfile.Section, secrets *diag.Secrets) {
	port := func(key string, fallback int64) int {
		n := http.Number(key, fallback, 0)
		if n > math.MaxUint16 {
			http.Refuse(key, "cannot be %d", n).Fix("use a port up to 65535")
		}
		return int(n)
	}
	h := &c.HTTP
	h.Port, h.HTTPSPort = port("port", 8080), port("https-port", 8443)
	if span := port("port-range", 100); http.Flag("enable-dynamic-port") {
		h.PortRange = span
	}
	if h.ContextPath = strings.TrimSuffix(path.Clean("/"+http.Trimmed("context-path")), "/"); !plainPath.MatchString(h.ContextPath) {
		http.Refuse("context-path", "cannot be %.60q", h.ContextPath).Fix("use letters, digits and slashes, as in /seatunnel")
	}

	user, password := http.Trimmed("basic-auth-username"), http.Text("basic-auth-password")
	switch {
	case http.Flag("enable-basic-auth"):
		if h.User, h.Password = cmp.Or(user, "admin"), cmp.Or(password, DefaultPassword); h.Password != DefaultPassword {
			secrets.Add(h.Password)
		}
		if strings.Contains(user, ":") {
			http.Refuse("basic-auth-username", "cannot hold a colon").Fix("choose another name")
		}
	case password != "" && !http.Has("enable-basic-auth"):
		http.Warn("basic-auth-password", "basic-auth-password is not used, so no password is asked for").Fix("add `enable-basic-auth: true`")
	}

	http.Allow("key-store-path", "key-store-password", "key-manager-password", "trust-store-path", "trust-store-password")
	if http.Flag("enable-https") {
		c.readTLS(http)
	}
	// Culvert's own clients use HTTP too, so a server cannot do without both.
	h.Plain = http.Flag("enable-http") || h.TLS == nil
}
