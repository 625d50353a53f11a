package yamlfile

import "strings"

// Inside braces the library takes some colons for the end of a key, as in {a: [host:1]}. In YAML
// such a colon needs a space or a bracket after it, or a quoted key before it. The others are
// hidden from the library behind a noncharacter, which keeps every place as it is.
const hiddenColon = "\uFDD0"

func hideColons(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if text[i] == ':' && i > 0 && i+1 < len(text) &&
			!strings.ContainsAny(text[i-1:i], " \t\r\n\"']}") && !strings.ContainsAny(text[i+1:i+2], " \t\r\n\"',[]{}") {
			out.WriteString(hiddenColon)
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

func showColons(text string) string { return strings.ReplaceAll(text, hiddenColon, ":") }
