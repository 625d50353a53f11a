package mysql

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/ddl"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// position is what a [cdc.Position] holds. That is these fields with tabs between:
//
//	1  server  file  offset  born  gtids  memory
//
// The GTIDs follow "=" and are absent if unknown. The memory is JSON, deflated and in base64.
type position struct {
	binlog.Position
	server string // the identity of the one whose file it names
	memory string
}

const positionVersion = 1

func (p position) encode() cdc.Position {
	gtids := ""
	if p.GTIDs != nil {
		gtids = "=" + p.GTIDs.String()
	}
	return cdc.Position(strconv.Itoa(positionVersion) + "\t" + p.server + "\t" + p.File + "\t" + strconv.FormatUint(p.Offset, 10) + "\t" +
		strconv.FormatUint(uint64(p.Born), 10) + "\t" + gtids + "\t" + p.memory)
}

func errUnreadable(cause error) error {
	return diag.StateDamaged.Errorf("the stored binlog position cannot be read: %w", cause)
}

func decodePosition(text cdc.Position) (p position, err error) {
	fields := strings.Split(string(text), "\t")
	if err := stored.CheckVersion("binlog position", int(number(fields[0])), positionVersion); err != nil {
		return p, err
	}
	if len(fields) != 7 {
		return p, stored.Damaged("binlog position")
	}
	p = position{binlog.Position{File: fields[2], Offset: number(fields[3]), Born: uint32(number(fields[4]))}, fields[1], fields[6]}
	if gtids, known := strings.CutPrefix(fields[5], "="); known {
		mariaDB := !strings.Contains(p.server, "-") // MySQL's identity is a UUID
		if p.GTIDs, err = binlog.ParseGTIDs(gtids, mariaDB); err != nil {
			return p, errUnreadable(err)
		}
	}
	return p, nil
}

func (d *database) Show(at cdc.Position) string {
	p, err := decodePosition(at)
	if err != nil {
		return ""
	}
	return show(p.Position)
}

func show(p binlog.Position) string {
	switch {
	case p.GTIDs == nil || p.GTIDs.IsEmpty():
		return p.String()
	case p.File == "":
		return p.GTIDs.String()
	}
	return p.String() + " (" + p.GTIDs.String() + ")"
}

// memory is what a job has learnt from the log besides its tables' versions.
type memory struct {
	// Job is a random number, by which the job knows its own sessions.
	Job uint32 `json:"job"`
	// Shadows are the last few other tables that were made beside captured ones, oldest
	// first. A migration may rename one into a captured table's place.
	Shadows []shadow `json:"shadows,omitempty"`
	// Gone are the captured tables that were dropped or renamed.
	Gone []table.ID `json:"gone,omitempty"`
	// Early has the tables that changed between a start in the past and the job's first run.
	Early []early `json:"early,omitempty"`
}

type shadow struct {
	ID table.ID `json:"id"`
	*ddl.Table
}

// early says how a table enters the log. Statements that define it before Place are passed
// over. From there it is Table, whose Was are the catalog's names, or else as in the catalog.
type early struct {
	ID    table.ID   `json:"id"`
	Place uint64     `json:"place"`
	Table *ddl.Table `json:"table,omitempty"`
}

func (m *memory) encode() string {
	var packed bytes.Buffer
	z, _ := flate.NewWriter(&packed, flate.BestSpeed) // none of these three can fail
	_ = json.NewEncoder(z).Encode(m)
	_ = z.Close()
	return base64.RawStdEncoding.EncodeToString(packed.Bytes())
}

func decodeMemory(text string) (m memory, err error) {
	if text == "" {
		return m, nil
	}
	if err := json.NewDecoder(flate.NewReader(base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(text)))).Decode(&m); err != nil {
		return m, errUnreadable(err)
	}
	return m, nil
}
