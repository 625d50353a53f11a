package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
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

// jobID is a flag that is always decimal: a scheduler's 0301 is not octal.
type jobID int64

func (id *jobID) Type() string   { return "id" }
func (id *jobID) String() string { return strconv.FormatInt(int64(*id), 10) }

func (id *jobID) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return errors.New("a job id is a whole number from 1 up")
	}
	*id = jobID(n)
	return nil
}

// commandLine returns a command that carries on with the same job file and the
// given id. Secrets in it are masked, for the user to fill in.
func (a *app) commandLine(command string, args *runArgs, idFlag string, id int64) string {
	program := a.program
	if strings.Contains(program, "go-build") { // `go run` deletes its binary
		program = "culvert"
	}
	words := []string{program, command, args.path}
	var hidden diag.Secrets
	for name, value := range args.variables {
		if secretName.MatchString(name) || a.secrets.Redact(value) != value {
			hidden.Add(value)
		}
	}
	for _, given := range args.given {
		words = append(words, "-i", hidden.Redact(given))
	}
	if dir := chosenStateDir(args.stateDir); dir != "" {
		words = append(words, "--state-dir", dir)
	}
	if args.config != "" {
		words = append(words, "--config", args.config)
	}
	if args.name != "" {
		words = append(words, "--name", args.name)
	}
	words = append(words, idFlag, strconv.FormatInt(id, 10))
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	return strings.Join(words, " ")
}

var (
	secretName = regexp.MustCompile(`(?i)pass(word|wd|$)|pwd?$|secret|token|credential|(access|api|private).?key`)
	shellSafe  = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
)

func shellQuote(word string) string {
	switch {
	case shellSafe.MatchString(word):
		return word
	case runtime.GOOS == "windows":
		return `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
