package file

import (
	"fmt"
	"net/url"
	"runtime"
	"strings"
)

// nullPartition stands for null in a directory's name, as in Hive.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// escape keeps text from changing the path that it is put into, from hiding a
// file, and from being read as a partition of its own.
func escape(text string) string { return escapeFor(text, runtime.GOOS == "windows") }

func escapeFor(text string, windows bool) string {
	var out []byte
	for i, c := range []byte(text) {
		special := c < ' ' || c == 0x7f || strings.IndexByte(`/\%=?`, c) >= 0 ||
			i == 0 && (c == '.' || text == nullPartition)
		if windows {
			special = special || strings.IndexByte(`<>:"|*`, c) >= 0 || i == len(text)-1 && (c == '.' || c == ' ')
		}
		if special {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// unescape undoes what escape does on any system. Text that escape cannot have
// made, such as "50%" or "a%20b", is left as it is.
func unescape(text string) string {
	plain, err := url.PathUnescape(text)
	if err == nil && (escapeFor(plain, false) == text || escapeFor(plain, true) == text) {
		return plain
	}
	return text
}
