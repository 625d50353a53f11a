package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/culvert-sync/culvert/internal/diag"
)

// textWidth counts the terminal columns that text takes.
func textWidth(text string) int {
	columns := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// clip shortens text to at most limit columns.
func clip(text string, limit int) string {
	used, cut := 0, 0
	for i, r := range text {
		if used < limit {
			cut = i
		}
		if used += textWidth(string(r)); used > limit {
			return text[:cut] + "…"
		}
	}
	return text
}

// printGrid writes rows in aligned columns. Those in right align to the right.
func printGrid(w io.Writer, indent string, rows [][]string, right ...int) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			if row[i] = diag.Printable(row[i], ""); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], textWidth(row[i]))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			pad := strings.Repeat(" ", widths[i]-textWidth(cell))
			if cells[i] = cell + pad; slices.Contains(right, i) {
				cells[i] = pad + cell
			}
		}
		fmt.Fprintln(w, strings.TrimRight(indent+strings.Join(cells, "  "), " "))
	}
}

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

// wrap breaks a paragraph into indented lines of a readable length.
func wrap(text, indent string) string {
	const limit = 100
	var out strings.Builder
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && textWidth(line)+textWidth(word) > limit {
			out.WriteString(strings.TrimRight(line, " ") + "\n")
			line = indent
		}
		line += word + " "
	}
	return out.String() + strings.TrimRight(line, " ")
}

// grouped writes a count with commas between its thousands.
func grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return grouped(int64(n)) + " " + noun + "s"
}
