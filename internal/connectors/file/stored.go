package file

import (
	"fmt"
	"net/url"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connector/stored"
)

var (
	storedState    = stored.Format[enumeration]{Name: "list of files", Version: 1}
	storedSpec     = stored.Format[splitSpec]{Name: "split", Version: 1}
	storedPosition = stored.Format[position]{Name: "position", Version: 1}
	storedToken    = stored.Format[token]{Name: "list of staged files", Version: 1}
)

// rawPath is a path that survives JSON even if it is not valid UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	valid := utf8.ValidString(string(p))
	out := make([]byte, 0, len(p))
	for _, c := range []byte(p) {
		if c == '%' || !valid && c >= utf8.RuneSelf {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return out, nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	plain, err := url.PathUnescape(string(text))
	*p = rawPath(plain)
	return err
}
