// Package journal is the example connector of docs/connectors.md. It is tested like any
// other, and is not part of the binary.
//
// A journal is a folder of files that only grow, with a row of JSON on each line. A line
// counts once its line feed is written.
package journal

import (
	_ "embed"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

const name, extension = "Journal", ".jsonl"

//go:embed notes.md
var notes string

var codeJournalFailed = diag.Define("JOURNAL_FAILED",
	"A journal's folder or one of its files could not be read or written.",
	"Check `path`, its permissions, and that the disk has room.")

// folder holds the options that the source and the sink share.
type folder struct{ path string }

func (f *folder) Declare(s *option.Set) {
	s.String(&f.path, "path", "The journal's folder, which must exist.").Required()
}

// failure gives an error of the file system its code.
func (f *folder) failure(err error) error {
	if err == nil {
		return nil
	}
	return codeJournalFailed.Errorf("the journal %s: %w", f.path, err)
}
