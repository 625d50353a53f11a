package wal

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// takeOver replaces the WAL of SeaTunnel's agent with one of ours that has its
// undelivered events. The old file is kept.
func takeOver(ctx context.Context, path string, log *slog.Logger) error {
	// Leaving SQLite's WAL mode puts everything in the one file, and fails if that is in use.
	old, err := connect(path, "journal_mode(DELETE)")
	if err != nil {
		return err
	}
	defer old.Close() //nolint:errcheck // only read
	var taken State
	err = build(path, func(c *change) error {
		defer func() { taken = c.State }()
		if err := importEvents(ctx, old, c, "status IN ('PENDING', 'SENDING')", 0); err != nil {
			return err
		}
		return importEvents(ctx, old, c, "status = 'DEAD'", 1)
	}, func() error {
		if err := old.Close(); err != nil {
			return err
		}
		return keepAs(path, path+importedSuffix)
	})
	if err != nil {
		// Not wrapped: salvage, which would follow damage, knows only our own format.
		return diag.WALFailed.Errorf("cannot take over SeaTunnel's WAL: %s", err.Error()).
			Fix("stop SeaTunnel's agent, or move the file away to start without it")
	}
	log.Warn("took over the events in SeaTunnel's WAL, but not its file positions: input.read-from-beginning says where reading starts",
		"events", taken.Live.Events, "dead", taken.Dead.Events, "kept_as", path+importedSuffix)
	return nil
}

func importEvents(ctx context.Context, old *sql.DB, c *change, where string, refusals int64) error {
	var lines []byte
	flush := func() error {
		if len(lines) == 0 {
			return nil
		}
		blob := wire.AppendBlob(nil, lines)
		lines = lines[:0]
		return c.put(Batch{Number: c.LastBatch + 1, FirstEvent: c.LastEvent + 1, Refusals: refusals, Blob: blob})
	}
	scan := func(rows *sql.Rows, event *[]byte) error { return columns(rows, event) }
	for event, err := range query(ctx, old, scan, "SELECT payload FROM edge_agent_wal WHERE "+where+" ORDER BY id") {
		if err != nil {
			return err
		}
		if bytes.ContainsAny(event, "\r\n") {
			return fmt.Errorf("the event %.40q is not one line", event)
		}
		if lines = append(append(lines, event...), '\n'); len(lines) >= wire.BlobTarget {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
