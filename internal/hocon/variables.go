package hocon

import (
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// ParseVariables reads the arguments of the repeated -i flag. Each holds
// name=value, or several such pairs with commas between. A comma belongs to the
// value unless it is outside "..." and [...] and has name= after it. Double
// quotes around a whole value are removed, and the last value of a name wins.
// No error quotes a value.
func ParseVariables(args, reserved []string) (map[string]string, error) {
	variables := map[string]string{}
	for i, arg := range args {
		for more := true; more; {
			name, rest, ok := strings.Cut(arg, "=")
			switch name = strings.TrimSpace(name); {
			case !ok || name == "":
				return nil, diag.BadVariable.Errorf("-i number %d is not of the form name=value", i+1).
					Fix("write -i name=value, with no space around the =")
			case slices.Contains(reserved, name):
				return nil, diag.BadVariable.Errorf("-i cannot set %q, which each sink fills from its table", name).
					Fix("give the variable another name")
			}
			var value string
			value, arg, more = cutValue(rest)
			variables[name] = unquote(value)
		}
	}
	return variables, nil
}

var startOfPair = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*=`)

// cutValue cuts text at the comma that starts the next pair. A quote or a
// bracket that is never closed is an ordinary character.
func cutValue(text string) (value, rest string, more bool) {
	lastBracket, depth := strings.LastIndexByte(text, ']'), 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += 1 + strings.IndexByte(text[i+1:], '"')
		case '[':
			depth++
		case ']':
			depth = max(0, depth-1)
		case ',':
			if (depth == 0 || i > lastBracket) && startOfPair.MatchString(text[i+1:]) {
				return text[:i], text[i+1:], true
			}
		}
	}
	return text, "", false
}

// unquote removes double quotes that enclose the whole of text, which those of "a","b" do not.
func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == '"' && strings.IndexByte(text[1:], '"') == n-2 {
		return text[1 : n-1]
	}
	return text
}
