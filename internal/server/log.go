package server

import (
	"context"
	"io"
	"log/slog"
	"sync"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Log is the server's log, as text or as JSON lines.
type Log struct {
	secrets *diag.Secrets
	level   slog.LevelVar
	format  slog.Handler

	mu  sync.Mutex
	out []io.Writer
}

// NewLog returns a log that masks the secrets.
func NewLog(out io.Writer, json bool, secrets *diag.Secrets) *Log {
	l := &Log{secrets: secrets, out: []io.Writer{out}}
	if l.format = diag.NewLogger(l, &diag.Secrets{}).Handler(); json {
		l.format = slog.NewJSONHandler(l, nil)
	}
	return l
}

// Write takes one record. It never fails: a log that cannot be written stops nothing.
func (l *Log) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, out := range l.out {
		_, _ = out.Write(record)
	}
	return len(record), nil
}

func (l *Log) alsoTo(out io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = append(l.out, out)
}

// Logger logs for the server itself.
func (l *Log) Logger() *slog.Logger { return slog.New(l.Handler(&diag.Secrets{})) }

// Handler masks a job's secrets as well as the server's.
func (l *Log) Handler(secrets *diag.Secrets) slog.Handler { return masking{l, secrets, l.format} }

// masking redacts before a record is formatted, since quoting could hide a secret from it.
type masking struct {
	log     *Log
	secrets *diag.Secrets
	next    slog.Handler
}

func (m masking) Enabled(_ context.Context, level slog.Level) bool {
	return level >= m.log.level.Level()
}

func (m masking) redact(text string) string { return m.log.secrets.Redact(m.secrets.Redact(text)) }

func (m masking) mask(a slog.Attr) slog.Attr {
	switch value := a.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup, slog.KindDuration:
		return slog.String(a.Key, m.redact(value.String()))
	}
	return a
}

func (m masking) Handle(ctx context.Context, r slog.Record) error {
	masked := slog.NewRecord(r.Time, r.Level, m.redact(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		masked.AddAttrs(m.mask(a))
		return true
	})
	return m.next.Handle(ctx, masked)
}

func (m masking) WithAttrs(attrs []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		masked[i] = m.mask(a)
	}
	m.next = m.next.WithAttrs(masked)
	return m
}

func (m masking) WithGroup(name string) slog.Handler {
	m.next = m.next.WithGroup(name)
	return m
}
