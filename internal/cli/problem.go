package cli

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/jobs"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// jobText is a job file as it was read.
type jobText struct {
	name string
	src  []byte
}

// printProblem shows a problem as a compiler would, with its line if it is in file.
func (a *app) printProblem(p *diag.Error, file *jobText) {
	var out strings.Builder
	severity := "error"
	if p.Warning {
		severity = "warning"
	}
	if p.Pos.File != "" {
		fmt.Fprintf(&out, "%s: ", p.Pos)
	}
	fmt.Fprintf(&out, "%s[%s]: %s\n", severity, p.Code.ID, a.secrets.Redact(p.Message()))
	if file != nil && p.Pos.File == file.name {
		out.WriteString(a.excerpt(file.src, p.Pos))
	}
	if p.Hint != "" {
		fmt.Fprintf(&out, "  fix: %s\n", a.secrets.Redact(p.Hint))
	} else {
		fmt.Fprintf(&out, "  see: culvert explain %s\n", p.Code.ID)
	}
	fmt.Fprint(a.stderr, diag.Printable(out.String(), "\n\t"))
}

// maySecret matches text that may hold a secret. A file with a syntax error has
// told us none of its secrets, so such lines are never shown.
var maySecret = regexp.MustCompile(`(?i)pass|pwd|pw\b|secret|token|auth|cred|key\b|jaas|url|://|header|cookie`)

// excerpt returns the line at pos with a caret under the column, or nothing.
func (a *app) excerpt(src []byte, pos diag.Pos) string {
	const before, after = 60, 40 // characters shown around the column
	lines := bytes.SplitN(bytes.TrimPrefix(src, []byte("\ufeff")), []byte("\n"), pos.Line+1)
	if pos.Line < 1 || pos.Line > len(lines) || pos.Column < 1 || !utf8.Valid(src) || bytes.IndexByte(src, 0) >= 0 {
		return ""
	}
	line := strings.TrimRight(string(lines[pos.Line-1]), "\r")
	runes := []rune(strings.ReplaceAll(line, "\t", " "))
	at := pos.Column - 1
	if at > len(runes) || strings.TrimSpace(line) == "" || maySecret.MatchString(line) || a.secrets.Redact(line) != line {
		return ""
	}
	left, right := diag.Printable(string(runes[max(0, at-before):at]), ""), string(runes[at:min(len(runes), at+after+1)])
	if at > before {
		left = "…" + left
	}
	number := strconv.Itoa(pos.Line)
	return fmt.Sprintf("  %s | %s%s\n  %*s | %*s^\n", number, left, terminal.Clip(right, after), len(number), "", terminal.Width(left), "")
}

// report lists the errors among problems as the API does, for --json.
func (a *app) report(problems []*diag.Error) (errs []client.Problem) {
	for _, p := range problems {
		if !p.Warning {
			told := jobs.Describe(p, a.secrets)
			told.Message, told.File, told.Line, told.Column = a.secrets.Redact(p.Message()), p.Pos.File, p.Pos.Line, p.Pos.Column
			errs = append(errs, told)
		}
	}
	return errs
}
