package terminal

import (
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Screen keeps a status line at the foot of a terminal, below whatever else is
// written. It uses only carriage returns, which every console understands.
type Screen struct {
	file     *os.File
	terminal bool

	mu    sync.Mutex
	shown int // the width of the status line now showing
}

// NewScreen draws on f, if that is a terminal.
func NewScreen(f *os.File) *Screen {
	return &Screen{file: f, terminal: isTerminal(f) && os.Getenv("TERM") != "dumb"}
}

// Live reports whether a status line can be shown.
func (s *Screen) Live() bool { return s.terminal }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Width is the room for a status line. The last column stays free, since
// writing there wraps on some terminals.
func (s *Screen) Width() int {
	if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil && columns > 0 {
		return columns - 1
	}
	return 79
}

// Show replaces the status line; an empty one removes it.
func (s *Screen) Show(status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(status)
}

func (s *Screen) draw(status string) {
	if s.shown == 0 && status == "" {
		return
	}
	line := "\r" + status + strings.Repeat(" ", max(0, s.shown-Width(status)))
	if s.shown = Width(status); status == "" {
		line += "\r"
	}
	_, _ = io.WriteString(s.file, line) // only decoration
}

// Share returns a writer to f that first clears the status line if it must.
func (s *Screen) Share(f *os.File) io.Writer {
	if !s.terminal || !isTerminal(f) {
		return f
	}
	return sharedScreen{s, f}
}

type sharedScreen struct {
	screen *Screen
	file   *os.File
}

func (w sharedScreen) Write(p []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.draw("")
	return w.file.Write(p)
}
