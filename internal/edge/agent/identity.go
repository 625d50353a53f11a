package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/culvert-sync/culvert/internal/edge/wal"
)

// identityFile is where SeaTunnel keeps the ids, and where scripts look for them.
const identityFile = "edge-agent.id"

// identify takes each id from the settings, else the WAL, else the identity file, else makes one.
func (a *Agent) identify(w *wal.WAL) error {
	path := filepath.Join(a.Home, identityFile)
	before, _ := os.ReadFile(path) // absent at the first start
	filed := map[string]string{}
	for line := range strings.Lines(string(before)) {
		key, value, _ := strings.Cut(line, "=")
		filed[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	stored := w.State().Identity
	ids := wal.Identity{
		Agent:  cmp.Or(a.Config.AgentID, stored.Agent, filed["agent.id"], uuid.NewString()),
		Input:  cmp.Or(a.Config.InputID, stored.Input, filed["input.id"], uuid.NewString()),
		Output: cmp.Or(a.Config.OutputID, stored.Output, filed["output.id"], uuid.NewString()),
	}
	if stored.Input != "" && stored.Input != ids.Input {
		a.Log.Warn("input.id has changed, so the saved file positions no longer apply", "was", stored.Input, "is", ids.Input)
	}
	if err := w.Identify(ids); err != nil {
		return fmt.Errorf("store the ids: %w", err)
	}
	if text := fmt.Sprintf("agent.id=%s\ninput.id=%s\noutput.id=%s\n", ids.Agent, ids.Input, ids.Output); text != string(before) {
		_ = os.WriteFile(path, []byte(text), 0o644) // only a copy, in a folder that may be read-only
	}
	return nil
}
