package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const stateDirVariable = "CULVERT_STATE_DIR"

// chosenStateDir is the folder that the user named, if any.
func chosenStateDir(flag string) string { return cmp.Or(flag, os.Getenv(stateDirVariable)) }

// stateDir returns the folder that holds the ledger.
func stateDir(flag string) (string, error) {
	if dir := chosenStateDir(flag); dir != "" {
		return dir, nil
	}
	var base string
	var err error
	switch xdg := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(xdg):
		base = xdg
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // %LocalAppData%
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir() // ~/Library/Application Support
	default:
		base, err = os.UserHomeDir()
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return "", diag.LedgerFailed.Errorf("there is no state folder: %w", err).Fix("name one with --state-dir or %s", stateDirVariable)
	}
	return filepath.Join(base, "culvert"), nil
}

// openLedger opens the ledger of a state folder as the flag gives it, and returns that folder.
func openLedger(ctx context.Context, flag string) (state *ledger.Ledger, dir string, err error) {
	if dir, err = stateDir(flag); err == nil {
		state, err = ledger.Open(ctx, dir)
	}
	return state, dir, err
}
