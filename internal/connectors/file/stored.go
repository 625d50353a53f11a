package file

import (
	"encoding/json"
	"fmt"
	"net/url"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

// storedVersion is the version of all that this connector keeps in the ledger.
const storedVersion = 1

type envelope[T any] struct {
	Version int `json:"v"`
	Data    T   `json:"data"`
}

func encode[T any](data T) []byte {
	out, err := json.Marshal(envelope[T]{storedVersion, data})
	if err != nil {
		panic(err) // the stored types hold only strings and integers
	}
	return out
}

// decode reads what encode wrote. No bytes give the zero value.
func decode[T any](what string, raw []byte) (T, error) {
	var stored envelope[T]
	if len(raw) == 0 {
		return stored.Data, nil
	}
	switch err := json.Unmarshal(raw, &stored); {
	case stored.Version > storedVersion:
		return stored.Data, diag.FileStateUnreadable.Errorf("the stored %s has version %d, and this Culvert reads up to %d", what, stored.Version, storedVersion).
			Fix("restore the job with the newer Culvert that wrote it")
	case err != nil || stored.Version < 1:
		return stored.Data, damaged(what)
	}
	return stored.Data, nil
}

func damaged(what string) error {
	return diag.FileStateUnreadable.Errorf("the stored %s is damaged, or belongs to another plugin", what).
		Fix("restore with the job file that the job was started with, or run it afresh")
}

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
