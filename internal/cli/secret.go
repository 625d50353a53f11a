package cli

import (
	"fmt"
	"os"
	"strings"
)

// readSecret returns the one line of a file, or without a file the value of a variable.
func readSecret(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	if text = strings.Trim(text, "\n"); text == "" || strings.Contains(text, "\n") {
		return "", fmt.Errorf("%q is empty, or has several lines", path)
	}
	return text, nil
}
