// Package terminal lays out text for people: aligned columns, wrapped paragraphs, counts, and a
// status line below other output.
package terminal

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Width counts the terminal columns that text takes.
func Width(text string) int {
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

// Clip shortens text to at most limit columns.
func Clip(text string, limit int) string {
	used, cut := 0, 0
	for i, r := range text {
		if used < limit {
			cut = i
		}
		if used += Width(string(r)); used > limit {
			return text[:cut] + "…"
		}
	}
	return text
}

// Grid writes rows in aligned columns. Those in right align to the right.
func Grid(w io.Writer, indent string, rows [][]string, right ...int) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			if row[i] = diag.Printable(row[i], ""); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(row[i]))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			pad := strings.Repeat(" ", widths[i]-Width(cell))
			if cells[i] = cell + pad; slices.Contains(right, i) {
				cells[i] = pad + cell
			}
		}
		fmt.Fprintln(w, strings.TrimRight(indent+strings.Join(cells, "  "), " "))
	}
}

// Wrap breaks a paragraph into indented lines of a readable length.
func Wrap(text, indent string) string {
	const limit = 100
	var out strings.Builder
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && Width(line)+Width(word) > limit {
			out.WriteString(strings.TrimRight(line, " ") + "\n")
			line = indent
		}
		line += word + " "
	}
	return out.String() + strings.TrimRight(line, " ")
}

// Grouped writes a count with commas between its thousands.
func Grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count with its noun.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Grouped(int64(n)) + " " + noun + "s"
}
