package cli

import (
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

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
		words = append(words, "--engine-config", args.config)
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
