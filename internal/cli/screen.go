package cli

import (
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// screen keeps a status line at the foot of a terminal, below whatever else is
// written. It uses only carriage returns, which every console understands.
type screen struct {
	file     *os.File
	terminal bool

	mu    sync.Mutex
	shown int // the width of the status line now showing
}

func newScreen(f *os.File) *screen {
	return &screen{file: f, terminal: isTerminal(f) && os.Getenv("TERM") != "dumb"}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// width is the room for a status line. The last column stays free, since
// writing there wraps on some terminals.
func (s *screen) width() int {
	if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil && columns > 0 {
		return columns - 1
	}
	return 79
}

// show replaces the status line; an empty one removes it.
func (s *screen) show(status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(status)
}

func (s *screen) draw(status string) {
	if s.shown == 0 && status == "" {
		return
	}
	line := "\r" + status + strings.Repeat(" ", max(0, s.shown-textWidth(status)))
	if s.shown = textWidth(status); status == "" {
		line += "\r"
	}
	_, _ = io.WriteString(s.file, line) // only decoration
}

// share returns a writer to f that first clears the status line if it must.
func (s *screen) share(f *os.File) io.Writer {
	if !s.terminal || !isTerminal(f) {
		return f
	}
	return sharedScreen{s, f}
}

type sharedScreen struct {
	screen *screen
	file   *os.File
}

func (w sharedScreen) Write(p []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.draw("")
	return w.file.Write(p)
}
