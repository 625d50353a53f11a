package diag

import "strings"

// Nearest returns the candidate that name is most likely a slip for, or "" if
// none is close.
func Nearest(name string, candidates []string) string {
	const longest = 128 // the distance is quadratic, and no real name is this long
	if len(name) > longest {
		return ""
	}
	best, bestDistance := "", max(1, (len(name)+1)/3)+1
	for _, c := range candidates {
		if len(c) > longest {
			continue
		}
		if d := distance(fold(name), fold(c)); d < bestDistance {
			best, bestDistance = c, d
		}
	}
	return best
}

// Suggest sets the fix to the candidate nearest to name, if one is close, and returns e.
func (e *Error) Suggest(name string, candidates []string) *Error {
	if near := Nearest(name, candidates); near != "" {
		return e.Fix("did you mean %q?", near)
	}
	return e
}

var separators = strings.NewReplacer("-", "_", ".", "_", " ", "_")

func fold(name string) []rune { return []rune(separators.Replace(strings.ToLower(name))) }

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, prev, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range prev {
		prev[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := prev[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, prev[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, prev, row = prev, row, older
	}
	return prev[len(b)]
}
