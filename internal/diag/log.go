package diag

import "log/slog"

// Log writes a problem met while a job runs, with its code and its fix.
func Log(log *slog.Logger, e *Error) {
	attrs := []any{"code", e.Code.ID}
	if e.Hint != "" {
		attrs = append(attrs, "fix", e.Hint)
	}
	if e.Warning {
		log.Warn(e.Error(), attrs...)
		return
	}
	log.Error(e.Error(), attrs...)
}
