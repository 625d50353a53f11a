package socket

import "github.com/culvert-sync/culvert/internal/connector/stored"

// A parcel, in the inbox, is the version, one of these marks, and lines that each end in LF.
const (
	parcelVersion = 1
	moreFollows   = '+'
	lastParcel    = '.' // of a batch job
	headerSize    = 2
)

func parseParcel(parcel []byte) (lines []byte, last bool, err error) {
	if len(parcel) == 0 {
		return nil, false, stored.Damaged("parcel")
	}
	if err := stored.CheckVersion("parcel", int(parcel[0]), parcelVersion); err != nil {
		return nil, false, err
	}
	if len(parcel) < headerSize || len(parcel) > headerSize && parcel[len(parcel)-1] != '\n' {
		return nil, false, stored.Damaged("parcel")
	}
	return parcel[headerSize:], parcel[1] == lastParcel, nil
}

type position struct {
	Parcel int64 `json:"parcel"` // the last that the lane has all of
	Offset int   `json:"offset"` // into the lines of the next
	Ended  bool  `json:"ended"`
}

var storedPosition = stored.Format[position]{Name: "position", Version: 1, Sound: func(p position) bool { return p.Offset >= 0 }}
