package file

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
)

// storeError gives a code to a failure of the file system.
func storeError(err error) error {
	if _, coded := errors.AsType[*diag.Error](err); coded || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if errors.Is(err, fs.ErrPermission) {
		return diag.FileAccess.Errorf("%w", err).Fix("give the user who runs Culvert access to it")
	}
	return diag.FileAccess.Errorf("%w", err)
}

// placed puts a file's name, and a line if it is known, on an error.
func placed(err error, file string, line int) error {
	if err == nil {
		return nil
	}
	problem := diag.From(err, diag.FileAccess)
	return problem.Code.Errorf("%w", err).At(diag.Pos{File: printable(file), Line: line}).Fix("%s", problem.Hint)
}

// printable keeps a file's name from acting on a terminal.
func printable(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) {
		return name
	}
	return strconv.Quote(name)
}

// onceEach keeps a warning that holds for many files from filling the log.
type onceEach struct{ seen sync.Map }

// log writes the first warning of each code and subject.
func (o *onceEach) log(log *slog.Logger, subject string, problem *diag.Error) {
	if _, repeat := o.seen.LoadOrStore([2]string{problem.Code.ID, subject}, true); !repeat {
		diag.Log(log, problem)
	}
}
