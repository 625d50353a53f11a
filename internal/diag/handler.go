package diag

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
)

// NewLogger writes one plain line for each record, with secrets masked:
//
//	2026-03-01 09:00:00 INFO  job started id=7
func NewLogger(out io.Writer, secrets *Secrets) *slog.Logger {
	return slog.New(&logHandler{out: out, secrets: secrets})
}

type logHandler struct {
	out     io.Writer
	secrets *Secrets
	group   string
	attrs   []string
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	parts := []string{Printable(h.secrets.Redact(r.Message), "")}
	r.Attrs(func(a slog.Attr) bool {
		parts = append(parts, h.format(a))
		return true
	})
	_, err := fmt.Fprintf(h.out, "%s %-5s %s\n", r.Time.Format(time.DateTime), r.Level, strings.Join(append(parts, h.attrs...), " "))
	return err
}

func (h *logHandler) format(a slog.Attr) string {
	value := h.secrets.Redact(a.Value.Resolve().String())
	if quoted := strconv.Quote(value); value == "" || strings.ContainsAny(quoted, ` =\`) {
		value = quoted
	}
	return h.group + a.Key + "=" + value
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = slices.Clone(h.attrs)
	for _, a := range attrs {
		with.attrs = append(with.attrs, h.format(a))
	}
	return &with
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	with := *h
	with.group += name + "."
	return &with
}
