package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/culvert-sync/culvert/internal/diag"
)

// writeJSON writes a value as one line.
func writeJSON(w io.Writer, value any) error {
	var text, safe strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	if err := out.Encode(value); err != nil {
		return err
	}
	for _, r := range text.String() {
		if unicode.IsControl(r) && r != '\n' { // JSON allows some that drive a terminal
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

func (a *app) printJSON(value any) error {
	if err := writeJSON(a.stdout, value); err != nil {
		return diag.PrintFailed.Errorf("the result could not be printed: %w", err)
	}
	return nil
}
