package edgesocket

import (
	"encoding/binary"

	"github.com/culvert-sync/culvert/internal/connector/stored"
)

// record is one event from a classic client.
type record struct {
	client string // its IP address, since the protocol gives it no name
	id     int64
	event  []byte // decrypted, inflated and valid UTF-8
}

// A parcel is records as the inbox stores them: a version byte, and then for each
//
//	id (8) │ length of client (4) │ length of event (4) │ client │ event
//
// with big-endian numbers.
const (
	parcelVersion     = 1
	recordHeaderBytes = 16
)

func encodeParcel(records []record) []byte {
	parcel := []byte{parcelVersion}
	for _, r := range records {
		parcel = binary.BigEndian.AppendUint64(parcel, uint64(r.id))
		parcel = binary.BigEndian.AppendUint32(parcel, uint32(len(r.client)))
		parcel = binary.BigEndian.AppendUint32(parcel, uint32(len(r.event)))
		parcel = append(append(parcel, r.client...), r.event...)
	}
	return parcel
}

func parseParcel(parcel []byte) (records []record, err error) {
	if len(parcel) == 0 {
		return nil, stored.Damaged("parcel")
	}
	if err := stored.CheckVersion("parcel", int(parcel[0]), parcelVersion); err != nil {
		return nil, err
	}
	rest := parcel[1:]
	for len(rest) >= recordHeaderBytes {
		eventStart := recordHeaderBytes + int64(binary.BigEndian.Uint32(rest[8:]))
		end := eventStart + int64(binary.BigEndian.Uint32(rest[12:]))
		if end > int64(len(rest)) {
			break
		}
		records = append(records, record{id: int64(binary.BigEndian.Uint64(rest)), client: string(rest[recordHeaderBytes:eventStart]), event: rest[eventStart:end]})
		rest = rest[end:]
	}
	if len(rest) > 0 {
		return nil, stored.Damaged("parcel")
	}
	return records, nil
}
